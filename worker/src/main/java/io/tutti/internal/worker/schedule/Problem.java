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
 * @param partial how its reduction may be interrupted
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
    boolean outOfPlace,
    Partial partial) {

  /** Returns the size of {@link #count} elements. */
  long bytes() {
    return count * elementBytes;
  }

  /** Returns the size of the tensor, or of all blocks. Only an uneven all-to-all's ranks differ. */
  long totalBytes() {
    Blocks uneven = inBlocks != null ? inBlocks : outBlocks;
    if (uneven != null) {
      return uneven.total() * elementBytes;
    }
    return switch (kind) {
      case GATHER, SCATTER, ALL_GATHER, REDUCE_SCATTER, ALL_TO_ALL -> bytes() * size;
      default -> bytes();
    };
  }

  /** Returns how many times wider a partial result's elements are than the tensor's. */
  int widening() {
    return Math.max(1, partial.elementBytes() / elementBytes);
  }

  boolean isEven() {
    return inBlocks == null && outBlocks == null;
  }
}
