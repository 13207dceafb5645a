package io.tutti.internal.worker.kernel;

import io.tutti.internal.worker.memory.Raw;
import java.lang.foreign.MemorySegment;

/**
 * Where a loop's operands lie. A segment's class says whether it is native memory or an array, and
 * of which type.
 *
 * <p>The compiler vectorises a loop only if it can tell that no write changes a later read. It
 * takes all native memory for one place, and all arrays of a type for another. So a source must be
 * in another such place than the output, or be named by the very same variables.
 */
record Shape(
    Class<? extends MemorySegment> target,
    Class<? extends MemorySegment> left,
    Class<? extends MemorySegment> right,
    boolean leftIsTarget,
    boolean rightIsTarget) {

  static final Class<? extends MemorySegment> NATIVE = Raw.ALL.getClass();

  /** Tells the compiler a segment's class, whatever the profiles of the JDK's own code say. */
  static MemorySegment exact(Class<? extends MemorySegment> kind, MemorySegment base) {
    return kind == NATIVE ? Raw.ALL : kind.cast(base);
  }

  /** Returns whether a loop that writes straight to the target can be vectorised. */
  boolean writesApart() {
    return (leftIsTarget || left != target) && (rightIsTarget || right != target);
  }
}
