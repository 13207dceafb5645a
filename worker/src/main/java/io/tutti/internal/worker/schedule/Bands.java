package io.tutti.internal.worker.schedule;

import com.google.common.math.IntMath;
import java.math.RoundingMode;

/**
 * A group of P ranks, cut into about √P nearly equal bands of consecutive ranks. No band has fewer
 * ranks than there are bands.
 */
record Bands(int size, int count) {
  static Bands of(int size) {
    return new Bands(size, IntMath.sqrt(size, RoundingMode.FLOOR));
  }

  int first(int band) {
    return (int) Math.ceilDiv((long) band * size, count);
  }

  int width(int band) {
    return first(band + 1) - first(band);
  }

  int widest() {
    return Math.ceilDiv(size, count);
  }

  int bandOf(int rank) {
    return (int) ((long) rank * count / size);
  }

  /** Returns a band's blocks, in a space that has one for each rank. */
  Schedule.Range blocks(Builder builder, Schedule.Space space, int band) {
    return builder.blocks(space, first(band), width(band));
  }

  /** Returns the rank of one band that looks after its blocks for another. */
  int agent(int from, int to) {
    return first(from) + to;
  }
}
