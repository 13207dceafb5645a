package io.tutti.internal.worker.schedule;

/**
 * The blocks are handed down a binomial tree.
 *
 * <p>Restrictions: even blocks; scratch for a subtree's. Cost: log P hops; the root sends P-1
 * blocks in log P messages.
 */
final class ScatterTree {
  private ScatterTree() {}

  static void write(Builder builder) {
    new Tree(builder).scatter(builder.wholeOut());
  }
}
