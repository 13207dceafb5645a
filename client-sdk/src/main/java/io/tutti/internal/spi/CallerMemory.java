package io.tutti.internal.spi;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.tutti.Device;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The whole of a program's own array or byte buffer, of which a {@link Span} picks a range. Two are
 * equal if their bases are the same object. It belongs to no rank, and closing it does nothing.
 */
public final class CallerMemory implements Buffer {
  /** A fill repeats a block that stays in the fastest cache. */
  private static final int FILL_BLOCK_BYTES = 16 << 10;

  private final Object base;
  private final long bytes;

  /** A buffer's whole capacity, since the program may move the base's limit at any time. */
  private final @Nullable ByteBuffer whole;

  private CallerMemory(Object base, long bytes, @Nullable ByteBuffer whole) {
    this.base = base;
    this.bytes = bytes;
    this.whole = whole;
  }

  /** Returns the memory of a primitive array. */
  public static CallerMemory ofArray(Object array) {
    long bytes = (long) Array.getLength(array) * PrimitiveArrays.width(array);
    return new CallerMemory(array, bytes, null);
  }

  /** Returns the memory behind a buffer, whose position lies at {@link #offsetOf} in it. */
  @SuppressWarnings("ByteBufferBackingArray") // offsetOf adds the array's offset.
  public static CallerMemory of(ByteBuffer buffer) {
    return buffer.hasArray()
        ? ofArray(buffer.array())
        : new CallerMemory(buffer, buffer.capacity(), buffer.duplicate().clear());
  }

  public static long offsetOf(ByteBuffer buffer) {
    return buffer.position() + (buffer.hasArray() ? buffer.arrayOffset() : 0L);
  }

  /**
   * Returns a primitive array, or a byte buffer that is direct or shows no array. Index 0 of either
   * is byte 0. A buffer's position and limit are the program's: reach its bytes by {@link #view}.
   */
  public Object base() {
    return base;
  }

  @Override
  public long bytes() {
    return bytes;
  }

  @Override
  public Device device() {
    return Device.cpu();
  }

  @Override
  public Optional<Location> location() {
    return Optional.empty();
  }

  @Override
  public boolean isReadOnly() {
    return whole != null && whole.isReadOnly();
  }

  @Override
  public boolean needsAlignment() {
    return !isBytes();
  }

  @Override
  public ByteBuffer view(long offset, int length) {
    checkRange(offset, length);
    if (!isBytes()) {
      throw new IllegalStateException(
          "no ByteBuffer can show a %s: use the array itself, or wrap a ByteBuffer"
              .formatted(base.getClass().getSimpleName()));
    }
    ByteBuffer all = whole != null ? whole : ByteBuffer.wrap((byte[]) base);
    return all.slice((int) offset, length).order(LITTLE_ENDIAN);
  }

  @Override
  public void write(long offset, ByteBuffer source) {
    checkWritable(offset, source.remaining());
    if (whole != null) {
      view(offset, source.remaining()).put(source);
    } else {
      PrimitiveArrays.copy(source, base, offset, true);
    }
  }

  @Override
  public void read(long offset, ByteBuffer target) {
    checkRange(offset, target.remaining());
    if (whole != null) {
      target.put(view(offset, target.remaining()));
    } else {
      PrimitiveArrays.copy(target, base, offset, false);
    }
  }

  @Override
  public void writeArray(long offset, Object array, int from, int count) {
    int width = PrimitiveArrays.checkedWidth(array, from, count);
    checkWritable(offset, (long) count * width);
    if (isBytes()) {
      PrimitiveArrays.put(view(offset, count * width), array, from);
    } else if (array instanceof byte[] raw) {
      write(offset, ByteBuffer.wrap(raw, from, count));
    } else {
      System.arraycopy(array, from, base, (int) (offset / width), count);
    }
  }

  @Override
  public void readArray(long offset, Object array, int from, int count) {
    int width = PrimitiveArrays.checkedWidth(array, from, count);
    checkRange(offset, (long) count * width);
    if (isBytes()) {
      PrimitiveArrays.get(view(offset, count * width), array, from);
    } else if (array instanceof byte[] raw) {
      read(offset, ByteBuffer.wrap(raw, from, count));
    } else {
      System.arraycopy(base, (int) (offset / width), array, from, count);
    }
  }

  @Override
  public void fill(long offset, long count, int width, long pattern) {
    long length = count * width;
    checkWritable(offset, length);
    byte[] block = new byte[(int) Math.min(length, FILL_BLOCK_BYTES)];
    for (int i = 0; i < block.length; i++) {
      block[i] = (byte) (pattern >>> (Byte.SIZE * (i & (width - 1))));
    }
    for (long done = 0; done < length; done += block.length) {
      write(offset + done, ByteBuffer.wrap(block, 0, (int) Math.min(length - done, block.length)));
    }
  }

  @Override
  public void close() {}

  @Override
  @SuppressWarnings("ReferenceEquality") // Equal buffers may be different memory.
  public boolean equals(@Nullable Object other) {
    return other instanceof CallerMemory memory && base == memory.base;
  }

  @Override
  public int hashCode() {
    return System.identityHashCode(base);
  }

  private boolean isBytes() {
    return whole != null || base instanceof byte[];
  }

  private void checkWritable(long offset, long length) {
    checkRange(offset, length);
    if (isReadOnly()) {
      throw new IllegalArgumentException("the tensor wraps a read-only buffer");
    }
  }

  private void checkRange(long offset, long length) {
    if (offset < 0 || length < 0 || length > bytes - offset) {
      throw new IllegalArgumentException(
          "%s bytes at offset %s do not fit in %s".formatted(length, offset, bytes));
    }
  }
}
