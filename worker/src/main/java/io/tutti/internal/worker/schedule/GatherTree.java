package io.tutti.internal.worker.schedule;

import io.tutti.internal.worker.schedule.Schedule.Space;

/**
 * The blocks are collected up a binomial tree.
 *
 * <p>Restrictions: even blocks; scratch for a subtree's. Cost: log P hops; the root receives P-1
 * blocks in log P messages.
 */
final class GatherTree {
  private GatherTree() {}

  static void write(Builder builder) {
    new Tree(builder).gather(builder.wholeIn(), Space.OUT);
  }
}
