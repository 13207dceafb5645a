package io.tutti.internal.worker.schedule;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.schedule.Simulation.Traffic;
import java.util.List;
import java.util.Random;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Holds every algorithm to the symbolic check on several hosts, and bounds each card's bytes. */
class AcrossHostsTest {
  private static final List<Partial> PARTIALS_OF_TWO_BYTES =
      List.of(
          new Partial(2, false), new Partial(2, true), new Partial(4, true), new Partial(8, true));

  private static final List<Placement> PLACEMENTS =
      Stream.of(
              "ab",
              "aaaabbbb",
              "aaabbbccc",
              "aabbccdd",
              "abbbbcc",
              "aaaaab",
              "abababab",
              "aabbaacc")
          .map(Placements::spelt)
          .toList();

  @ParameterizedTest
  @EnumSource
  void isRightAndSparesTheCardsInCommonPlacements(Algorithm algorithm) {
    int checked = 0;
    for (Placement where : PLACEMENTS) {
      int size = Placements.size(where);
      for (int root = 0; root < (Collective.isRooted(algorithm.kind()) ? size : 1); root++) {
        for (long count : new long[] {0, 3, 20_000, 1_000_003}) {
          for (Partial partial : PARTIALS_OF_TWO_BYTES) {
            Collective call = Collective.even(algorithm.kind(), size, root, 2, count);
            checked += check(algorithm, call.with(partial), where);
          }
          checked +=
              check(algorithm, Collective.even(algorithm.kind(), size, root, 4, count), where);
        }
      }
    }
    assertThat(checked).isGreaterThanOrEqualTo(32);
  }

  @ParameterizedTest
  @EnumSource
  void isRightInAnyPlacement(Algorithm algorithm) {
    Random random = new Random(algorithm.name().hashCode());
    Kind kind = algorithm.kind();
    int checked = 0;
    for (int trial = 0; trial < 300; trial++) {
      StringBuilder hosts = new StringBuilder();
      for (int run = random.nextInt(1, 6); run > 0; run--) {
        hosts.repeat('a' + random.nextInt(4), random.nextInt(1, 5));
      }
      int size = hosts.length();
      int root = Collective.isRooted(kind) ? random.nextInt(size) : 0;
      int width = 1 << random.nextInt(4);
      long count = random.nextInt(1 << random.nextInt(20));
      Collective call = Collective.even(kind, size, root, width, count);
      if (call.dividesIn() || call.dividesOut()) {
        call =
            new Collective(
                kind, size, root, width, count, random.nextBoolean(), random.nextBoolean());
      }
      checked +=
          check(algorithm, call.apartEvery(random.nextInt(3)), Placements.spelt(hosts.toString()));
    }
    assertThat(checked).isGreaterThan(100);
  }

  private static int check(Algorithm algorithm, Collective call, Placement where) {
    if (!algorithm.supports(call.problem(0))) {
      return 0;
    }
    List<Traffic> traffic =
        Simulation.check(call, where, rank -> algorithm.schedule(call.problem(rank), where));
    for (int host = 0; !call.uneven() && host < where.hosts(); host++) {
      assertThat(
              Math.max(
                  sum(traffic, where, host, Traffic::sentOffHostBytes),
                  sum(traffic, where, host, Traffic::receivedOffHostBytes)))
          .as("card %d in %s, on %s", host, call, where)
          .isLessThanOrEqualTo(mostThroughCard(algorithm, call, where, host));
    }
    return 1;
  }

  private static long sum(
      List<Traffic> traffic, Placement where, int host, ToLongFunction<Traffic> bytes) {
    return where.ranksOn(host).stream().mapToObj(traffic::get).mapToLong(bytes).sum();
  }

  /** Returns the most bytes that may pass a host's card in either direction. */
  private static long mostThroughCard(
      Algorithm algorithm, Collective call, Placement where, int host) {
    long bytes = call.count() * call.elementBytes();
    long size = call.size();
    long here = where.ranksOn(host).length();
    long away = size - here;
    long runs = where.ranksOn(host).stream().map(where::runOf).distinct().count();
    long partials = runs * call.problem(0).widening() * call.problem(0).totalBytes();
    // Pieces differ by up to a cache line, in each of their segments.
    long slack = 128 * size * size + bytes / 1000;
    long treeBroadcast = runs * bytes * (32 - Integer.numberOfLeadingZeros(where.runs() - 1));
    long treeGather = runs * bytes * (size - 1);
    return switch (algorithm) {
      case BARRIER_DIRECT, BARRIER_DISSEMINATION, BARRIER_BY_HOST -> 0;
      case BROADCAST_RELAY -> bytes;
      case ALL_REDUCE_CHAIN, REDUCE_CHAIN -> partials + (where.runs() > 2 ? bytes : 0);
      case REDUCE_SCATTER_CHAIN -> partials + (where.runs() > 2 ? bytes * here : 0);
      case ALL_GATHER_BY_HOST -> bytes * Math.max(away, here * (where.hosts() - 1));
      case SCAN_CHAIN, EXCLUSIVE_SCAN_CHAIN -> runs * bytes;
      case BROADCAST_TREE -> treeBroadcast;
      case REDUCE_TREE, GATHER_TREE, SCATTER_TREE -> treeGather;
      case ALL_REDUCE_TREE -> treeGather + treeBroadcast;
      case BROADCAST_DIRECT, REDUCE_DIRECT, GATHER_DIRECT, SCATTER_DIRECT ->
          bytes * (where.hostOf(call.root()) == host ? away : here);
      case BROADCAST_SCATTER_ALL_GATHER, REDUCE_SHARED -> bytes * Math.min(size - 1, here) + slack;
      case ALL_REDUCE_SCATTER_GATHER -> 2 * bytes * here * away / size + slack;
      case REDUCE_SCATTER_BANDS, ALL_TO_ALL_BANDS -> {
        // Each rank's own blocks, and all that the agents of this host collect or pass on.
        Bands bands = Bands.of(call.size());
        long each = algorithm.kind() == Kind.ALL_TO_ALL ? bands.widest() : size;
        long agents = algorithm.kind() == Kind.ALL_TO_ALL ? here : Math.min(here, bands.count());
        yield bytes * (here * size + agents * bands.widest() * each);
      }
      case ALL_GATHER_BRUCK -> bytes * here * (size - 1);
      case ALL_REDUCE_EXCHANGE,
          ALL_GATHER_DIRECT,
          REDUCE_SCATTER_DIRECT,
          ALL_TO_ALL_DIRECT,
          SCAN_DIRECT,
          EXCLUSIVE_SCAN_DIRECT ->
          bytes * here * away;
    };
  }
}
