package io.tutti.internal.worker.schedule;

/**
 * The root folds every rank's tensor.
 *
 * <p>Restrictions: none. Cost: 1 round; the root receives S(P-1) bytes.
 */
final class ReduceDirect {
  private ReduceDirect() {}

  static void write(Builder builder) {
    if (builder.isRoot()) {
      builder.foldOffers(builder.tensor(), builder.input(builder.tensor()));
    } else {
      builder.offer(builder.root(), builder.tensor());
    }
  }
}
