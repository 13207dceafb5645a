package io.tutti.internal.worker.schedule;

import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Space;

/**
 * One rank of each of the {@link Bands} folds that band's blocks of every input, and hands them
 * out.
 *
 * <p>Restrictions: even blocks; scratch for a band's. Cost: 2 hops; a rank sends P blocks in √P
 * messages, and one that folds receives P√P blocks in P messages.
 */
final class ReduceScatterBands {
  private ReduceScatterBands() {}

  static void write(Builder builder) {
    Bands bands = Bands.of(builder.size());
    int rank = builder.rank();
    int own = bands.bandOf(rank);
    for (int ahead = 0; ahead < bands.count(); ahead++) {
      int band = (own + ahead) % bands.count();
      if (bands.agent(band, band) != rank) {
        builder.offer(bands.agent(band, band), bands.blocks(builder, Space.IN, band));
      }
    }
    if (bands.agent(own, own) == rank) {
      foldAndHandOut(builder, bands, own);
    } else {
      builder.endRound();
      builder.receive(builder.wholeOut(), bands.agent(own, own));
    }
  }

  private static void foldAndHandOut(Builder builder, Bands bands, int own) {
    int first = bands.first(own);
    int width = bands.width(own);
    builder.foldOffers(
        builder.blocks(Space.SCRATCH, 0, width), bands.blocks(builder, Space.IN, own));
    builder.endRound();
    for (int place = 0; place < width; place++) {
      Range result = builder.blocks(Space.SCRATCH, place, 1);
      if (first + place == builder.rank()) {
        builder.copy(builder.wholeOut(), result);
      } else {
        builder.offer(first + place, result);
      }
    }
  }
}
