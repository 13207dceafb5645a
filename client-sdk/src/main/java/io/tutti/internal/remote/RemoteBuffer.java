package io.tutti.internal.remote;

import io.tutti.Device;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.PrimitiveArrays;
import io.tutti.internal.wire.Transfers;
import java.io.IOException;
import java.lang.ref.PhantomReference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.StampedLock;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One allocation on a worker daemon. */
final class RemoteBuffer implements Buffer {
  private final RemoteRank rank;
  private final long handle;
  private final Device device;
  private final long bytes;

  /** Copies share it and close takes it alone, since the worker reuses the memory afterwards. */
  private final StampedLock access = new StampedLock();

  /** Null once closed, which lets go of the mapping. */
  private volatile @Nullable Contents contents;

  // Guarded by this. Views have mappings of their own, so that the collector tells when they end.
  private final List<PhantomReference<ByteBuffer>> mappings = new ArrayList<>(0);
  private @Nullable ByteBuffer shown;
  private long shownOffset;

  RemoteBuffer(RemoteRank rank, long handle, Device device, long bytes, Contents contents) {
    this.rank = rank;
    this.handle = handle;
    this.device = device;
    this.bytes = bytes;
    this.contents = contents;
  }

  boolean belongsTo(RemoteRank owner) {
    return rank.equals(owner);
  }

  /** Returns the worker's name for this buffer, which must be open. */
  long handle() {
    if (contents == null) {
      throw closed();
    }
    return handle;
  }

  /** Returns null unless it is open, and in this host's shared memory. */
  @Nullable MappedContents mapped() {
    return contents instanceof MappedContents mapped ? mapped : null;
  }

  @Override
  public synchronized ByteBuffer view(long offset, int length) {
    Transfers.checkRange(offset, length, Byte.BYTES, bytes);
    rank.stream().checkOpen();
    Contents open = contents;
    if (open == null) {
      throw closed();
    }
    if (!(open instanceof MappedContents mapped)) {
      return Buffer.super.view(offset, length);
    }
    if (shown == null || offset < shownOffset || offset + length > shownOffset + shown.capacity()) {
      long start = bytes <= Integer.MAX_VALUE ? 0 : offset;
      int size = (int) Math.min(bytes - start, Integer.MAX_VALUE);
      try {
        shown = mapped.file().mapAgain(mapped.start() + start, size);
      } catch (IOException e) {
        throw new IllegalStateException("cannot map the tensor, so wrap your own memory: " + e, e);
      }
      shownOffset = start;
      mappings.removeIf(mapping -> mapping.refersTo(null));
      mappings.add(new PhantomReference<>(shown, null));
    }
    return shown.slice((int) (offset - shownOffset), length).order(ByteOrder.LITTLE_ENDIAN);
  }

  @Override
  public long bytes() {
    return bytes;
  }

  @Override
  public Device device() {
    return device;
  }

  /** Returns nothing: only the worker that owns the memory lets others map it. */
  @Override
  public Optional<Location> location() {
    return Optional.empty();
  }

  @Override
  public void write(long offset, ByteBuffer source) {
    int start = source.position();
    int length = source.remaining();
    Transfers.checkRange(offset, length, Byte.BYTES, bytes);
    Contents.Copier copier =
        (piece, before) -> piece.put(0, source, start + (int) before, piece.remaining());
    use(open -> open.write(offset, length, copier));
    source.position(start + length);
  }

  @Override
  public void read(long offset, ByteBuffer target) {
    int length = target.remaining();
    Transfers.checkRange(offset, length, Byte.BYTES, bytes);
    if (target.isReadOnly()) {
      throw new IllegalArgumentException("cannot read a tensor into a read-only buffer");
    }
    use(open -> open.read(offset, length, (piece, before) -> target.put(piece)));
  }

  @Override
  public void writeArray(long offset, Object array, int from, int count) {
    int width = PrimitiveArrays.checkedWidth(array, from, count);
    Transfers.checkRange(offset, count, width, bytes);
    Contents.Copier copier =
        (piece, before) -> PrimitiveArrays.put(piece, array, from + (int) (before / width));
    use(open -> open.write(offset, (long) count * width, copier));
  }

  @Override
  public void readArray(long offset, Object array, int from, int count) {
    int width = PrimitiveArrays.checkedWidth(array, from, count);
    Transfers.checkRange(offset, count, width, bytes);
    Contents.Copier copier =
        (piece, before) -> PrimitiveArrays.get(piece, array, from + (int) (before / width));
    use(open -> open.read(offset, (long) count * width, copier));
  }

  @Override
  public void fill(long offset, long count, int width, long pattern) {
    Transfers.checkRange(offset, count, width, bytes);
    use(open -> open.fill(offset, count, width, pattern));
  }

  private void use(Consumer<Contents> copy) {
    long stamp = access.readLock();
    try {
      Contents open = contents;
      if (open == null) {
        throw closed();
      }
      // A worker that was given up may yet wake and write here, so a lost rank's bytes are void.
      rank.stream().checkOpen();
      copy.accept(open);
    } finally {
      access.unlockRead(stamp);
    }
  }

  @Override
  public synchronized void close() {
    contents = null;
    shown = null;
    access.unlockWrite(access.writeLock());
    rank.free(this, handle, mappings);
  }

  private static IllegalStateException closed() {
    return new IllegalStateException("the tensor is closed");
  }
}
