package io.tutti.internal.worker.memory;

import io.tutti.DType;
import io.tutti.ReduceOp;
import org.jspecify.annotations.Nullable;

/**
 * Copies and folds, step by step and without waiting. An operand is a memory and an address.
 *
 * <p>Each method starts a step if there is room, and returns how much that covers, which may be
 * nothing. Sources on the host have been read by then. The other operands belong to the step until
 * {@link #isIdle}. Reusable.
 */
public interface Mover {
  /** Returns whether it can use operands in this memory. */
  boolean reaches(Memory memory);

  /** Copies bytes. */
  long copy(@Nullable Memory to, long target, @Nullable Memory from, long source, long bytes);

  /** Writes the left fold of the first {@code sourceCount} sources. The target may be one. */
  long fold(
      DType type,
      ReduceOp op,
      @Nullable Memory to,
      long target,
      @Nullable Memory[] from,
      long[] sources,
      int sourceCount,
      long count);

  /** Writes {@code source / divisor} in another type. */
  long convert(
      DType from,
      DType to,
      @Nullable Memory into,
      long target,
      @Nullable Memory outOf,
      long source,
      long count,
      int divisor);

  /** Completes the steps that are done, and returns whether none is left. */
  boolean isIdle();

  /** Drops all steps. Nothing more reaches a target on the host. */
  void cancel();
}
