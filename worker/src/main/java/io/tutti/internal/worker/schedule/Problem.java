package io.tutti.internal.worker.schedule;

import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Kind;
import org.jspecify.annotations.Nullable;

/**
 * A collective as one rank sees it, without its data.
 *
 * @param root 0 where the operation has none
 * @param count the elements of the whole tensor in broadcast, reduce, allreduce and scans, and of
 *     one rank's block in the others; 0 where there are {@code inBlocks} or {@code outBlocks}
 * @param inBlocks as in {@link io.tutti.internal.spi.Call}
 * @param outBlocks likewise
 * @param outOfPlace whether this rank's reduce or allreduce has an input apart from its output. Its
 *     messages are the same either way, since other ranks may work in place.
 */
public record Problem(
    Kind kind,
    int rank,
    int size,
    int root,
    int elementBytes,
    long count,
    @Nullable Blocks inBlocks,
    @Nullable Blocks outBlocks,
    boolean outOfPlace) {

  /** Returns the size of {@link #count} elements. */
  long bytes() {
    return count * elementBytes;
  }

  boolean isEven() {
    return inBlocks == null && outBlocks == null;
  }
}
