package io.tutti.internal.worker.schedule;

import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Space;

/**
 * Every rank reads every tensor, and folds them all.
 *
 * <p>Restrictions: S bytes of scratch, unless the offers are snapshots or the input is apart. Cost:
 * 1 round, and then a local copy if there is scratch; a rank sends S(P-1) bytes.
 */
final class AllReduceExchange {
  private AllReduceExchange() {}

  static void write(Builder builder) {
    Range tensor = builder.tensor();
    Range input = builder.input(tensor);
    builder.offerToAll(peer -> input);
    if (tensor.bytes() <= Schedule.SNAPSHOT_BYTES || builder.size() == 1 || !input.equals(tensor)) {
      builder.foldOffers(tensor, input);
    } else {
      // Peers may still be reading the tensor, so the result waits for the round to end.
      Range result = builder.blocks(Space.SCRATCH, 0, 1);
      builder.foldOffers(result, tensor);
      builder.endRound();
      builder.copy(tensor, result);
    }
  }
}
