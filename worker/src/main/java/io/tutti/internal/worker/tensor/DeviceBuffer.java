package io.tutti.internal.worker.tensor;

import io.tutti.internal.worker.cuda.Gpu;
import io.tutti.internal.worker.cuda.Gpus;
import io.tutti.internal.worker.memory.Block;
import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.function.BooleanSupplier;

/**
 * All of the caller's memory on one GPU, with addresses as offsets. It is one buffer, so that races
 * show however the memory was wrapped.
 */
final class DeviceBuffer extends StoredBuffer {
  final Block block;
  private final Gpus gpus;

  DeviceBuffer(Gpu gpu, Gpus gpus) {
    super(gpu);
    this.gpus = gpus;
    block = new Block(gpu, 0, Long.MAX_VALUE);
  }

  /** Returns what says when the work that is queued now can no longer touch it. */
  BooleanSupplier fence() {
    return gpus.fence();
  }

  @Override
  long acquire(long offset, long length) {
    Allocation.checkRange(offset, length, bytes());
    return offset;
  }

  @Override
  void release() {}

  @Override
  public long bytes() {
    return block.bytes();
  }

  @Override
  public Optional<Location> location() {
    return Optional.empty();
  }

  @Override
  public ByteBuffer view(long offset, int length) {
    return storage.view(block).asSlice(offset, length).asByteBuffer();
  }

  @Override
  public void close() {}
}
