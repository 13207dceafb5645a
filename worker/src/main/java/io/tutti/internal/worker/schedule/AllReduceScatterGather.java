package io.tutti.internal.worker.schedule;

import io.tutti.internal.worker.schedule.Schedule.Range;
import java.util.function.IntFunction;

/**
 * Every rank folds one piece, and then copies the others' results. On one host this goes segment by
 * segment, so that a result is copied while it is still in cache. The two halves take turns,
 * because each needs a round's one offer to every peer.
 *
 * <p>Restrictions: none. Cost: 2 rounds for each segment; a rank sends 2S(P-1)/P bytes, as in a
 * ring.
 */
final class AllReduceScatterGather {
  private AllReduceScatterGather() {}

  static void write(Builder builder) {
    int size = builder.size();
    long segments =
        builder.where().oneHost()
            ? Pieces.segments(builder.tensor().bytes(), size, builder.pieceBytes())
            : 1;
    Pieces pieces = builder.cutTensor(segments * size);
    for (long segment = 0; segment < segments; segment++) {
      long first = segment * size;
      IntFunction<Range> pieceOf = rank -> pieces.get(first + rank);
      Range own = pieceOf.apply(builder.rank());
      builder.offerToAll(peer -> builder.input(pieceOf.apply(peer)));
      builder.foldOffers(own, builder.input(own));
      builder.endRound();
      builder.offerToAll(peer -> own);
      builder.receiveFromAll(pieceOf);
      builder.endRound();
    }
  }
}
