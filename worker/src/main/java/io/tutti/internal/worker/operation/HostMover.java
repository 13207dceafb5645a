package io.tutti.internal.worker.operation;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.kernel.Reducer;
import io.tutti.internal.worker.memory.Memory;
import io.tutti.internal.worker.memory.Mover;
import io.tutti.internal.worker.memory.Raw;
import org.jspecify.annotations.Nullable;

/** Moves the host's own memory, a chunk at a time and at once. */
record HostMover(Reducer reducer) implements Mover {
  /** A fold of more sources than this takes shorter chunks. */
  private static final int FEW_SOURCES = 4;

  private static final long SHORTEST_CHUNK_BYTES = 1 << 10;

  /** Returns how much of each source one step reads. */
  static long chunkBytes(int sources) {
    long share = Long.highestOneBit(FEW_SOURCES * Executor.BUDGET_BYTES / sources);
    return Math.clamp(share, SHORTEST_CHUNK_BYTES, Executor.BUDGET_BYTES);
  }

  @Override
  public long copy(
      @Nullable Memory to, long target, @Nullable Memory from, long source, long bytes) {
    long length = Math.min(bytes, Executor.BUDGET_BYTES);
    Raw.copy(source, target, length);
    return length;
  }

  @Override
  public long fold(
      DType type,
      ReduceOp op,
      @Nullable Memory to,
      long target,
      @Nullable Memory[] from,
      long[] sources,
      int sourceCount,
      long count) {
    long length = Math.min(count, chunkBytes(sourceCount) / type.bytes());
    reducer.fold(type, op, target, sources, sourceCount, length);
    return length;
  }

  @Override
  public long convert(
      DType from,
      DType to,
      @Nullable Memory memory,
      long target,
      long source,
      long count,
      int divisor) {
    long length = Math.min(count, Executor.BUDGET_BYTES / to.bytes());
    reducer.convert(from, to, target, source, length, divisor);
    return length;
  }

  @Override
  public boolean isIdle() {
    return true;
  }

  @Override
  public void cancel() {}
}
