package io.tutti.internal.worker.schedule;

import com.google.common.math.IntMath;
import io.tutti.internal.spi.Kind;
import java.math.RoundingMode;

/**
 * Estimates how many microseconds each algorithm takes for a problem. It reads only what all ranks
 * agree on, and its figures are constants, so every rank gets the same estimates.
 */
final class CostModel {
  /**
   * What a message costs.
   *
   * @param overhead the time that it takes its sender, and again its receiver
   */
  record Way(double latency, double overhead, double bytesPerMicro) {
    double hop() {
      return latency + 2 * overhead;
    }
  }

  static final Way WITHIN = new Way(2, 0.4, 8000);

  /** The rate is a card's, which all ranks of a host share. */
  static final Way BETWEEN = new Way(25, 4, 600);

  /** Borrowing scratch, and the general path that goes with it. */
  private static final double SCRATCH_MICROS = 3;

  /** One more take within a rank, apart from its bytes. */
  private static final double TAKE_MICROS = 0.1;

  /** A worker's one engine keeps up with about this many ranks. More wait for each other. */
  private static final double RANKS_AN_ENGINE = 8;

  /** The most that a choice may collect on one rank. */
  private static final long MOST_COLLECTED_BYTES = 32 << 20;

  private static final double NEVER = Double.POSITIVE_INFINITY;

  private final Problem problem;
  private final Placement where;
  private final int size;

  /** Of a tensor, or of an average block. */
  private final double bytes;

  /** The most peers that a rank has on its own host, and elsewhere. */
  private final int near;

  private final int far;
  private final double crowding;

  CostModel(Problem problem, Placement where) {
    this.problem = problem;
    this.where = where;
    size = problem.size();
    bytes = problem.isEven() ? problem.bytes() : problem.totalBytes() / (double) size;
    near = where.mostOnAHost() - 1;
    far = size - where.fewestOnAHost();
    crowding = Math.max(1, where.crowd() / RANKS_AN_ENGINE);
  }

  /** Takes an algorithm that supports the problem. */
  double micros(Algorithm algorithm) {
    return switch (algorithm) {
      case BARRIER_DIRECT -> exchange(0);
      case BARRIER_DISSEMINATION -> doubling();
      case BARRIER_BY_HOST -> byHost(2 * fanWithin(0) + log(where.hosts()) * BETWEEN.hop());
      case BROADCAST_DIRECT -> Math.max(spreadWithin(bytes), fanBetween(bytes));
      case BROADCAST_TREE -> tree(bytes);
      case BROADCAST_SCATTER_ALL_GATHER -> fan(share(size - 1)) + exchange(share(size - 1));
      case BROADCAST_RELAY -> relay();
      case REDUCE_DIRECT, GATHER_DIRECT, SCATTER_DIRECT -> fan(bytes);
      case REDUCE_TREE, GATHER_TREE, SCATTER_TREE -> collectingTree();
      case REDUCE_SHARED -> sharedReduce();
      case REDUCE_CHAIN, REDUCE_SCATTER_CHAIN -> reduceChain();
      case ALL_REDUCE_EXCHANGE -> collecting(bytes, exchange(bytes) + resultAside());
      case ALL_REDUCE_TREE -> collectingTree() + tree(bytes);
      case ALL_REDUCE_SCATTER_GATHER -> 2 * exchange(share(size));
      case ALL_REDUCE_CHAIN -> allReduceChain();
      case ALL_GATHER_DIRECT, REDUCE_SCATTER_DIRECT, ALL_TO_ALL_DIRECT -> exchange(bytes);
      case ALL_GATHER_BRUCK -> bruck();
      case REDUCE_SCATTER_BANDS -> reduceScatterBands();
      case ALL_TO_ALL_BANDS -> allToAllBands();
      case ALL_GATHER_BY_HOST -> allGatherByHost();
      case SCAN_DIRECT, EXCLUSIVE_SCAN_DIRECT -> exchange(bytes) + (size > 2 ? resultAside() : 0);
      case SCAN_CHAIN, EXCLUSIVE_SCAN_CHAIN -> size > 2 ? scanChain() : NEVER;
    };
  }

  private double share(int ranks) {
    return bytes / Math.max(1, ranks);
  }

  /** Every rank sends so much to every other. */
  private double exchange(double each) {
    double sending = crowding * overheadToAll();
    double receiving = Math.max(sending, slowest().latency + slowest().overhead);
    double copying = crowding * near * each / WITHIN.bytesPerMicro;
    return sending + receiving + copying + pairs() * each / BETWEEN.bytesPerMicro;
  }

  /** Returns how many pairs of ranks have the busiest card between them. */
  private double pairs() {
    int crowded = Math.min(near + 1, size / 2);
    return where.oneHost() ? 0 : Math.max(far, (double) crowded * (size - crowded));
  }

  private double reduceScatterBands() {
    Bands bands = Bands.of(size);
    double band = bands.widest() * bytes;
    double sending = crowding * bands.count() * meanOverhead();
    double folding = size * (meanOverhead() + band / WITHIN.bytesPerMicro);
    double card = Math.max(far * band, pairs() * bytes) / BETWEEN.bytesPerMicro;
    double micros = sending + slowest().latency + folding + card + withinBands(bands, bytes);
    return collecting(band, micros + SCRATCH_MICROS);
  }

  private double allToAllBands() {
    Bands bands = Bands.of(size);
    double sorting = crowding * size * (TAKE_MICROS + 3 * bytes / WITHIN.bytesPerMicro);
    double passing = slowest().latency + crowding * 2 * bands.widest() * meanOverhead();
    double card = (fitHosts(bands) ? 1 : 2) * pairs() * bytes / BETWEEN.bytesPerMicro;
    double micros = 2 * withinBands(bands, bands.widest() * bytes) + sorting + passing + card;
    // Nearly every rank needs the scratch, so the limit is for all of a worker's.
    double scratch = AllToAllBands.scratchBlocks(size) * bytes * where.crowd();
    return collecting(scratch, micros + SCRATCH_MICROS);
  }

  /** One rank sends so much to each of its band, which may reach beyond its host. */
  private double withinBands(Bands bands, double each) {
    Way way = fitHosts(bands) ? WITHIN : BETWEEN;
    return way.latency + bands.widest() * (way.overhead + each / way.bytesPerMicro);
  }

  private boolean fitHosts(Bands bands) {
    return where.shortestRun() >= bands.widest();
  }

  private double overheadToAll() {
    return near * WITHIN.overhead + far * BETWEEN.overhead;
  }

  private double meanOverhead() {
    return overheadToAll() / Math.max(1, near + far);
  }

  /** The root sends so much to every other, or gets it from each. */
  private double fan(double each) {
    return Math.max(fanWithin(each), fanBetween(each));
  }

  private double fanWithin(double each) {
    return WITHIN.latency + near * (WITHIN.overhead + each / WITHIN.bytesPerMicro);
  }

  private double fanBetween(double each) {
    int away = size - where.ranksOn(where.hostOf(problem.root())).length();
    return away == 0
        ? 0
        : BETWEEN.latency + away * (BETWEEN.overhead + each / BETWEEN.bytesPerMicro);
  }

  /** A host's ranks all read the same range at once. */
  private double spreadWithin(double range) {
    return near == 0 ? 0 : fanWithin(0) + range / WITHIN.bytesPerMicro;
  }

  /** Every rank sends one message in each of log P rounds. */
  private double doubling() {
    return log(size) * (slowest().latency + crowding * 2 * slowest().overhead);
  }

  private double tree(double each) {
    return log(where.runs()) * (BETWEEN.hop() + each / BETWEEN.bytesPerMicro)
        + log(near + 1) * (WITHIN.hop() + each / WITHIN.bytesPerMicro);
  }

  /** Each level waits for all that the one below has collected, so the bytes count twice. */
  private double collectingTree() {
    double crossing = bytes * far * (where.runs() > 2 ? 2 : 1) / BETWEEN.bytesPerMicro;
    double copying = 2 * bytes * size / WITHIN.bytesPerMicro;
    return collecting(bytes * size, tree(0) + SCRATCH_MICROS + crossing + copying);
  }

  private double bruck() {
    double crossing = where.oneHost() ? 0 : (near + 1) * bytes * size / BETWEEN.bytesPerMicro;
    double copying = crowding * 2 * bytes * size / WITHIN.bytesPerMicro;
    return collecting(bytes * size, doubling() + SCRATCH_MICROS + crossing + copying);
  }

  private static double collecting(double collected, double micros) {
    return collected > MOST_COLLECTED_BYTES ? NEVER : micros;
  }

  /** A result waits in scratch while peers read the tensor, unless they got snapshots. */
  private double resultAside() {
    boolean waits = size > 1 && bytes > Schedule.SNAPSHOT_BYTES;
    return waits ? SCRATCH_MICROS + bytes / WITHIN.bytesPerMicro : 0;
  }

  private double sharedReduce() {
    return exchange(share(size - 1)) + fan(share(size - 1)) + SCRATCH_MICROS + 2 * WITHIN.hop();
  }

  private double scanChain() {
    double piece = bytes / ScanChain.segments(problem);
    double within = (size - where.runs()) * (WITHIN.hop() + 2 * piece / WITHIN.bytesPerMicro);
    double between = (where.runs() - 1) * (BETWEEN.hop() + piece / BETWEEN.bytesPerMicro);
    return within + between + (bytes - piece) * where.mostRunsOnAHost() / slowest().bytesPerMicro;
  }

  private double allGatherByHost() {
    double within = size * (2 * WITHIN.overhead + bytes / WITHIN.bytesPerMicro);
    double between = (where.hosts() - 1) * 2 * BETWEEN.overhead;
    double card = Math.max(far, (near + 1.0) * (where.hosts() - 1)) * bytes / BETWEEN.bytesPerMicro;
    double waits =
        Math.ceilDiv((where.hosts() - 2) * AllGatherByHost.turns(where) + 1, Timeline.HOP_STEPS);
    return byHost(waits * BETWEEN.latency + WITHIN.latency + crowding * (within + between) + card);
  }

  private double relay() {
    return pipeline(BroadcastRelay.slabs(problem, where), where.hosts() - 1, 1);
  }

  private double reduceChain() {
    double load = where.mostRunsOnAHost() * problem.widening() + (where.runs() > 2 ? 0.25 : 0);
    return pipeline(ReduceChain.slabs(problem, where), where.runs(), load) + SCRATCH_MICROS;
  }

  private double allReduceChain() {
    double load = where.mostRunsOnAHost() * problem.widening() + (where.runs() > 2 ? 1 : 0);
    int hops = where.runs() + where.hosts() - 2;
    return pipeline(AllReduceChain.slabs(problem, where), hops, load) + SCRATCH_MICROS;
  }

  /** The first slab takes every hop, and the rest follow at the pace of the busiest card. */
  private double pipeline(Slabs slabs, int hops, double cardLoad) {
    int leastPieces = problem.kind() == Kind.REDUCE_SCATTER ? size : 1;
    double steps =
        Math.max(slabs.count(problem.totalBytes()), Math.ceilDiv(leastPieces, slabs.lanes()));
    double slab = problem.totalBytes() / steps;
    double within = near == 0 ? 0 : crowding * fanWithin(slab / slabs.lanes());
    double hop = BETWEEN.hop() + slab * problem.widening() / BETWEEN.bytesPerMicro;
    double pace = Math.max(within + 2 * BETWEEN.overhead, cardLoad * slab / BETWEEN.bytesPerMicro);
    return byHost(hops * (hop + within / 2) + within + (steps - 1) * pace);
  }

  private double byHost(double micros) {
    return where.oneHost() ? NEVER : micros;
  }

  private Way slowest() {
    return where.oneHost() ? WITHIN : BETWEEN;
  }

  private static int log(int count) {
    return IntMath.log2(count, RoundingMode.CEILING);
  }
}
