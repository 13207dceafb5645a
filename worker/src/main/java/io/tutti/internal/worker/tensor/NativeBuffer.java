package io.tutti.internal.worker.tensor;

import io.tutti.Device;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.memory.Segments;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Optional;

/** Native memory of the caller's, who vouches for it. */
record NativeBuffer(long address, long bytes) implements Buffer {
  @Override
  public Device device() {
    return Device.cpu();
  }

  @Override
  public Optional<Location> location() {
    return Optional.empty();
  }

  private MemorySegment range(long offset, long length) {
    Allocation.checkRange(offset, length, bytes);
    return Raw.ALL.asSlice(address + offset, length);
  }

  @Override
  public ByteBuffer view(long offset, int length) {
    return range(offset, length).asByteBuffer().order(ByteOrder.LITTLE_ENDIAN);
  }

  @Override
  public void write(long offset, ByteBuffer source) {
    view(offset, source.remaining()).put(source);
  }

  @Override
  public void read(long offset, ByteBuffer target) {
    target.put(view(offset, target.remaining()));
  }

  @Override
  public void writeArray(long offset, Object array, int from, int count) {
    MemorySegment source = Segments.ofArray(array, from, count);
    range(offset, source.byteSize()).copyFrom(source);
  }

  @Override
  public void readArray(long offset, Object array, int from, int count) {
    MemorySegment target = Segments.ofArray(array, from, count);
    target.copyFrom(range(offset, target.byteSize()));
  }

  @Override
  public void fill(long offset, long count, int width, long pattern) {
    HostStorage.fillNative(range(offset, count * width).address(), count, width, pattern);
  }

  @Override
  public void close() {}
}
