package io.tutti.internal.worker.schedule;

import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Space;

/**
 * All that one of the {@link Bands} has for another goes to an agent, which sorts it by receiver
 * and passes it on.
 *
 * <p>Restrictions: even blocks; scratch for about 2P of them. Cost: 2 hops; a rank sends about 2P
 * blocks in 2√P messages, and copies P blocks one by one.
 */
final class AllToAllBands {
  private final Builder builder;
  private final Bands bands;
  private final int rank;
  private final int own;

  private AllToAllBands(Builder builder) {
    this.builder = builder;
    bands = Bands.of(builder.size());
    rank = builder.rank();
    own = bands.bandOf(rank);
  }

  static long scratchBlocks(int size) {
    long widest = Bands.of(size).widest();
    return 2 * widest * widest;
  }

  static void write(Builder builder) {
    new AllToAllBands(builder).write();
  }

  private void write() {
    for (int band = 0; band < bands.count(); band++) {
      if (bands.agent(own, band) != rank) {
        builder.offer(bands.agent(own, band), bands.blocks(builder, Space.IN, band));
      }
    }
    int served = rank - bands.first(own);
    if (served < bands.count()) {
      serve(served);
    } else {
      builder.endRound();
    }
    for (int band = 0; band < bands.count(); band++) {
      if (bands.agent(band, own) != rank) {
        builder.receive(bands.blocks(builder, Space.OUT, band), bands.agent(band, own));
      }
    }
  }

  /** Scratch holds a row from each sender, and after those a column for each receiver. */
  private void serve(int band) {
    int senders = bands.width(own);
    int receivers = bands.width(band);
    int columns = senders * receivers;
    for (int row = 0; row < senders; row++) {
      int sender = bands.first(own) + row;
      builder.copy(
          scratch(row * receivers, receivers),
          sender == rank ? bands.blocks(builder, Space.IN, band) : new Schedule.From(sender));
    }
    builder.endRound();
    for (int column = 0; column < receivers; column++) {
      for (int row = 0; row < senders; row++) {
        builder.copy(
            scratch(columns + column * senders + row, 1), scratch(row * receivers + column, 1));
      }
      // A round's takes are all under way at once, and each needs memory for that.
      builder.endRound();
    }
    for (int column = 0; column < receivers; column++) {
      int receiver = bands.first(band) + column;
      Range sorted = scratch(columns + column * senders, senders);
      if (receiver == rank) {
        builder.copy(bands.blocks(builder, Space.OUT, own), sorted);
      } else {
        builder.offer(receiver, sorted);
      }
    }
  }

  private Range scratch(int first, int count) {
    return builder.blocks(Space.SCRATCH, first, count);
  }
}
