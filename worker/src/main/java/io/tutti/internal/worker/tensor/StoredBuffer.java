package io.tutti.internal.worker.tensor;

import static com.google.common.base.Preconditions.checkArgument;

import io.tutti.Device;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.memory.Segments;
import io.tutti.internal.worker.memory.Storage;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;

/** A buffer whose owner reads and writes it through its device's {@link Storage}. */
abstract class StoredBuffer implements Buffer {
  final Storage storage;

  StoredBuffer(Storage storage) {
    this.storage = storage;
  }

  /** Checks a range, keeps the memory until {@link #release}, and returns the range's address. */
  abstract long acquire(long offset, long length);

  abstract void release();

  @Override
  public final Device device() {
    return storage.device();
  }

  @Override
  public final void write(long offset, ByteBuffer source) {
    write(offset, MemorySegment.ofBuffer(source));
    source.position(source.limit());
  }

  @Override
  public final void read(long offset, ByteBuffer target) {
    read(offset, MemorySegment.ofBuffer(target));
    target.position(target.limit());
  }

  @Override
  public final void writeArray(long offset, Object array, int from, int count) {
    write(offset, Segments.ofArray(array, from, count));
  }

  @Override
  public final void readArray(long offset, Object array, int from, int count) {
    read(offset, Segments.ofArray(array, from, count));
  }

  private void write(long offset, MemorySegment source) {
    long address = acquire(offset, source.byteSize());
    try {
      storage.write(
          address,
          source.byteSize(),
          (host, at, length) -> MemorySegment.copy(source, at, Raw.ALL, host, length));
    } finally {
      release();
    }
  }

  private void read(long offset, MemorySegment target) {
    long address = acquire(offset, target.byteSize());
    try {
      storage.read(
          address,
          target.byteSize(),
          (host, at, length) -> MemorySegment.copy(Raw.ALL, host, target, at, length));
    } finally {
      release();
    }
  }

  @Override
  public final void fill(long offset, long count, int width, long pattern) {
    checkArgument(Integer.bitCount(width) == 1 && width <= Long.BYTES, "bad width %s", width);
    checkArgument(count >= 0 && count <= bytes(), "cannot fill %s elements", count);
    long address = acquire(offset, count * width);
    try {
      storage.fill(address, count, width, pattern);
    } finally {
      release();
    }
  }
}
