package io.tutti.internal.worker.tensor;

import io.tutti.Device;
import io.tutti.internal.worker.kernel.Reducer;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.Heap;
import io.tutti.internal.worker.memory.Storage;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;

/** A rank's main memory, which needs no staging. */
record HostStorage(Heap heap) implements Storage {
  private static final ThreadLocal<Reducer> FILLER = ThreadLocal.withInitial(Reducer::new);

  @Override
  public Device device() {
    return Device.cpu();
  }

  @Override
  public Block allocate(long bytes) {
    return heap.allocate(bytes);
  }

  @Override
  public CompletableFuture<Block> borrow(long bytes) {
    return CompletableFuture.completedFuture(heap.allocate(bytes));
  }

  @Override
  public void free(Block block) {
    heap.free(block);
  }

  @Override
  public void fill(long target, long count, int width, long pattern) {
    fillNative(target, count, width, pattern);
  }

  static void fillNative(long target, long count, int width, long pattern) {
    FILLER.get().fill(target, count, width, pattern);
  }

  @Override
  public MemorySegment view(Block block) {
    return heap.view(block);
  }

  @Override
  public void write(long target, long bytes, Copier source) {
    source.copy(target, 0, bytes);
  }

  @Override
  public void read(long source, long bytes, Copier target) {
    target.copy(source, 0, bytes);
  }
}
