package io.tutti.internal.worker.memory;

import io.tutti.DType;
import io.tutti.ReduceOp;
import org.jspecify.annotations.Nullable;

/**
 * Copies and folds, step by step and without waiting. An operand is a memory and an address.
 *
 * <p>Each method starts a step if there is room, and returns how much that covers, which may be
 * nothing. Sources on the host have been read by then, unless they lie in its windows. The other
 * operands belong to the step until {@link #isIdle}.
 */
public interface Mover {
  int WINDOW_BYTES = 4 << 20;

  /** Returns the device that does its work. */
  Importer device();

  /** Returns host memory that it reads with no copy, and keeps until closing, or else 0. */
  long takeWindow();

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

  /** Returns how many bytes of each source the steps that were not done at the last look cover. */
  long unreadBytes();

  /** Drops any steps, without waiting. Nothing more reaches a target on the host. */
  void close();
}
