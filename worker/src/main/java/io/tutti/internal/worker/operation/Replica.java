package io.tutti.internal.worker.operation;

import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.Memory;
import io.tutti.internal.worker.memory.Mover;
import io.tutti.internal.worker.memory.Storage;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A copy of a range on its own device, in memory that other workers can open. All offers of the
 * range share one, since it cannot change while any of them stands.
 */
final class Replica {
  private record Range(Memory memory, long address, long bytes) {}

  /** A worker's replicas. */
  static final class Shelf {
    private final Map<Range, Replica> inUse = new HashMap<>();
    private final Executor executor;

    Shelf(Executor executor) {
      this.executor = executor;
    }

    /** Returns one for the caller to {@link #release}, or null if the device has none to give. */
    @Nullable Replica take(Memory memory, long address, long bytes) {
      Mover mover = memory.newMover();
      if (mover == null || !(memory instanceof Storage storage) || !storage.exports()) {
        return null;
      }
      Replica replica =
          inUse.computeIfAbsent(
              new Range(memory, address, bytes), range -> new Replica(this, range, storage, mover));
      replica.users++;
      return replica;
    }
  }

  private final Shelf shelf;
  private final Range range;
  private final Storage storage;
  private final Mover mover;
  private final CompletableFuture<Block> space;
  private long copiedBytes;
  private int users;

  private Replica(Shelf shelf, Range range, Storage storage, Mover mover) {
    this.shelf = shelf;
    this.range = range;
    this.storage = storage;
    this.mover = mover;
    space = storage.borrow(range.bytes);
  }

  /** Copies on, and returns whether {@link #block} has its answer. */
  boolean advance() {
    Block block = block();
    if (block == null) {
      return space.isDone() && block() == null;
    } else if (copiedBytes < range.bytes) {
      copiedBytes +=
          mover.copy(
              range.memory,
              block.address() + copiedBytes,
              range.memory,
              range.address + copiedBytes,
              range.bytes - copiedBytes);
    }
    // Nothing announces the end of the copy, so this keeps the executor polling.
    shelf.executor.step(0);
    return mover.isIdle() && copiedBytes == range.bytes;
  }

  /** Returns null if the device is full. */
  @Nullable Block block() {
    return space.state() == CompletableFuture.State.SUCCESS ? space.resultNow() : null;
  }

  void release() {
    if (--users == 0) {
      shelf.inUse.remove(range);
      mover.close();
      var _ = space.thenAccept(storage::free);
    }
  }
}
