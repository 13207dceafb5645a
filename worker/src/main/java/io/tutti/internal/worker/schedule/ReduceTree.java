package io.tutti.internal.worker.schedule;

import io.tutti.internal.worker.schedule.Schedule.Space;

/**
 * The tensors are gathered up a binomial tree, and the root folds them. Folding on the way up would
 * break the rank order.
 *
 * <p>Restrictions: SP bytes of scratch. Cost: log P hops; the root receives S(P-1) bytes.
 */
final class ReduceTree {
  private ReduceTree() {}

  static void write(Builder builder) {
    new Tree(builder).gather(builder.input(builder.tensor()), Space.SCRATCH);
    if (builder.isRoot()) {
      builder.fold(builder.tensor(), rank -> builder.blocks(Space.SCRATCH, rank, 1));
      builder.endRound();
    }
  }
}
