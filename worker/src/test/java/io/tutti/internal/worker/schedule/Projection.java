package io.tutti.internal.worker.schedule;

import static io.tutti.internal.worker.schedule.CostModel.BETWEEN;
import static io.tutti.internal.worker.schedule.CostModel.WITHIN;

import io.tutti.internal.spi.Kind;
import java.util.Locale;

/**
 * Prints what the cost model expects of a float allreduce on hosts of 8 ranks, beside a ring. It
 * takes the bytes of an element, 4 by default.
 */
final class Projection {
  private static final int RANKS_A_HOST = 8;

  private Projection() {}

  public static void main(String[] args) {
    int width = args.length == 0 ? Float.BYTES : Integer.parseInt(args[0]);
    System.out.println("hosts      bytes  algorithm        Tutti ms    ring ms  ratio");
    for (int hosts = 2; hosts <= 1024; hosts *= 2) {
      Placement where = Placements.inBlocks(hosts * RANKS_A_HOST, RANKS_A_HOST);
      for (long bytes = 1 << 10; bytes <= 1 << 30; bytes *= 4) {
        Problem problem =
            Collective.even(Kind.ALL_REDUCE, hosts * RANKS_A_HOST, 0, width, bytes / width)
                .problem(0);
        Algorithm chosen = Selection.parse("").choose(problem, where);
        double tutti = new CostModel(problem, where).micros(chosen) / 1000;
        double ring = hierarchicalRingMicros(hosts, bytes) / 1000;
        System.out.printf(
            Locale.ROOT,
            "%5d %10d  %-14s %10.3f %10.3f %6.2f%n",
            hosts,
            bytes,
            chosen.label(),
            tutti,
            ring,
            tutti / ring);
      }
    }
  }

  /** A reduce-scatter in each host, a ring between hosts, and an allgather in each host. */
  private static double hierarchicalRingMicros(int hosts, long bytes) {
    double piece = (double) bytes / RANKS_A_HOST;
    double within =
        WITHIN.latency()
            + (RANKS_A_HOST - 1) * (2 * WITHIN.overhead() + piece / WITHIN.bytesPerMicro());
    return 2 * within
        + 2.0 * (hosts - 1) * (BETWEEN.hop() + bytes / BETWEEN.bytesPerMicro() / hosts);
  }
}
