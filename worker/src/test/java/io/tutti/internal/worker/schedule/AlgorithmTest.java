package io.tutti.internal.worker.schedule;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.math.IntMath;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.schedule.Schedule.Round;
import io.tutti.internal.worker.schedule.Schedule.Take;
import io.tutti.internal.worker.schedule.Simulation.Traffic;
import java.math.RoundingMode;
import java.util.List;
import java.util.Set;
import java.util.function.IntFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Holds every algorithm to the symbolic check, and to the cost that it claims. */
class AlgorithmTest {
  private static final IntFunction<Placement> ONE_HOST = Placements::oneHost;
  private static final IntFunction<Placement> MANY_HOSTS = Placements::apart;

  /** These claim a cost for each card, which {@link AcrossHostsTest} checks. */
  private static final Set<Algorithm> BY_HOST =
      Set.of(
          Algorithm.BARRIER_BY_HOST,
          Algorithm.BROADCAST_RELAY,
          Algorithm.REDUCE_CHAIN,
          Algorithm.ALL_REDUCE_CHAIN,
          Algorithm.ALL_GATHER_BY_HOST,
          Algorithm.REDUCE_SCATTER_CHAIN);

  @ParameterizedTest
  @EnumSource
  void isRightForSmallGroupsAndEveryRoot(Algorithm algorithm) {
    Kind kind = algorithm.kind();
    int checked = 0;
    for (int size = 1; size <= 17; size++) {
      for (int root = 0; root < (Collective.isRooted(kind) ? size : 1); root++) {
        // Round the rank count, and round the largest snapshot.
        for (long count : new long[] {0, 1, size - 1, size + 1, 1024, 1025}) {
          Collective even = Collective.even(kind, size, root, 4, count);
          checked += check(algorithm, even, ONE_HOST);
          if (kind == Kind.REDUCE || kind == Kind.ALL_REDUCE) {
            checked += check(algorithm, even.apartEvery(1), ONE_HOST);
            checked += check(algorithm, even.apartEvery(2), ONE_HOST);
          }
          if (even.dividesIn() || even.dividesOut()) {
            checked +=
                check(algorithm, new Collective(kind, size, root, 4, count, false, true), ONE_HOST);
            checked +=
                check(algorithm, new Collective(kind, size, root, 4, count, true, false), ONE_HOST);
            checked +=
                check(algorithm, new Collective(kind, size, root, 4, count, true, true), ONE_HOST);
          }
        }
      }
    }
    assertThat(checked).isGreaterThan(100);
  }

  @ParameterizedTest
  @EnumSource
  void isRightOverSeveralSegments(Algorithm algorithm) {
    for (int size : new int[] {2, 3, 4, 7}) {
      int root = Collective.isRooted(algorithm.kind()) ? size / 2 : 0;
      for (IntFunction<Placement> where : List.of(ONE_HOST, MANY_HOSTS)) {
        for (int width : new int[] {1, 2, 8}) {
          Collective call = Collective.even(algorithm.kind(), size, root, width, 1_000_003);
          int supported = width == 2 && algorithm.name().endsWith("SCAN_CHAIN") ? 0 : 1;
          assertThat(check(algorithm, call, where)).isEqualTo(supported);
          assertThat(check(algorithm, call.apartEvery(2), where)).isEqualTo(supported);
        }
      }
    }
  }

  @ParameterizedTest
  @EnumSource(
      mode = EnumSource.Mode.MATCH_NONE,
      names = {".*REDUCE_TREE", "GATHER_TREE", "SCATTER_TREE", ".*BRUCK", ".*BANDS", ".*EXCHANGE"})
  void isRightPastTwoGibibytes(Algorithm algorithm) {
    Collective call = Collective.even(algorithm.kind(), 3, 0, 1, (1L << 31) + 5);
    assertThat(check(algorithm, call, ONE_HOST) + check(algorithm, call, MANY_HOSTS)).isEqualTo(2);
  }

  @ParameterizedTest
  @EnumSource
  void isRightForLargeGroups(Algorithm algorithm) {
    for (int size : new int[] {64, 100, 333, 1024}) {
      int root = Collective.isRooted(algorithm.kind()) ? size * 2 / 3 : 0;
      Collective call =
          new Collective(algorithm.kind(), size, root, 4, 1500, false, size % 64 == 0);
      assertThat(
              check(
                  algorithm,
                  call,
                  BY_HOST.contains(algorithm)
                      ? ranks -> Placements.inBlocks(ranks, 8)
                      : MANY_HOSTS))
          .isOne();
    }
  }

  @Test
  void piecesStartOnCacheLinesAndFitTheCache() {
    Problem problem = Collective.even(Kind.ALL_REDUCE, 3, 0, 4, 1_000_003).problem(1);
    assertThat(Algorithm.ALL_REDUCE_SCATTER_GATHER.schedule(problem, ONE_HOST.apply(3)).rounds())
        .flatMap(Round::takes)
        .map(Take::target)
        .allMatch(range -> range.offset() % 64 == 0 && range.bytes() <= 256 << 10);
    assertThat(Algorithm.ALL_REDUCE_SCATTER_GATHER.schedule(problem, MANY_HOSTS.apply(3)).rounds())
        .hasSize(2);
  }

  @Test
  void refusesAProblemThatItDoesNotSupport() {
    Problem uneven = new Collective(Kind.GATHER, 3, 0, 4, 5, true, false).problem(0);
    assertThatThrownBy(() -> Algorithm.GATHER_TREE.schedule(uneven, ONE_HOST.apply(3)))
        .isInstanceOf(IllegalArgumentException.class);
    assertThat(Algorithm.SCATTER_DIRECT.supports(uneven)).isFalse();
  }

  /** Returns how many calls it checked: none if the algorithm does not support this one. */
  private static int check(Algorithm algorithm, Collective call, IntFunction<Placement> placing) {
    if (!algorithm.supports(call.problem(0))) {
      return 0;
    }
    Placement where = placing.apply(call.size());
    List<Traffic> traffic =
        Simulation.check(call, where, rank -> algorithm.schedule(call.problem(rank), where));
    if (!call.uneven() && !BY_HOST.contains(algorithm)) {
      checkCost(algorithm, call, traffic);
    }
    return 1;
  }

  private static void checkCost(Algorithm algorithm, Collective call, List<Traffic> traffic) {
    long bytes = call.count() * call.elementBytes();
    long peers = call.size() - 1L;
    int log = IntMath.log2(call.size(), RoundingMode.CEILING);
    // Pieces differ by up to a cache line, in each of their segments.
    long slack = 128 * peers + bytes / 1000;
    long band = Bands.of(call.size()).widest();
    long mostSent =
        switch (algorithm) {
          case BARRIER_DIRECT, BARRIER_DISSEMINATION -> 0;
          case REDUCE_DIRECT, GATHER_DIRECT, BROADCAST_SCATTER_ALL_GATHER ->
              bytes + (algorithm.kind() == Kind.BROADCAST ? slack : 0);
          case REDUCE_SHARED, SCAN_CHAIN, EXCLUSIVE_SCAN_CHAIN -> bytes;
          case BROADCAST_TREE -> bytes * log;
          case REDUCE_TREE, GATHER_TREE -> bytes * ((call.size() + 1) / 2);
          case ALL_REDUCE_TREE -> bytes * (call.size() / 2 + log);
          case ALL_REDUCE_SCATTER_GATHER -> 2 * bytes * peers / call.size() + slack;
          case REDUCE_SCATTER_BANDS -> bytes * call.size();
          case ALL_TO_ALL_BANDS -> bytes * (call.size() + band * band);
          default -> bytes * peers;
        };
    long mostReceived =
        switch (algorithm.kind()) {
          case BROADCAST -> bytes;
          default ->
              switch (algorithm) {
                case SCATTER_DIRECT, SCAN_CHAIN, EXCLUSIVE_SCAN_CHAIN -> bytes;
                case REDUCE_SHARED -> bytes + slack;
                case ALL_REDUCE_SCATTER_GATHER, ALL_TO_ALL_BANDS -> mostSent;
                case REDUCE_SCATTER_BANDS -> bytes * peers * band;
                default -> bytes * peers;
              };
        };
    int mostHops =
        switch (algorithm) {
          case BARRIER_DISSEMINATION,
              BROADCAST_TREE,
              REDUCE_TREE,
              GATHER_TREE,
              SCATTER_TREE,
              ALL_GATHER_BRUCK ->
              log;
          case ALL_REDUCE_TREE -> 2 * log;
          case BROADCAST_SCATTER_ALL_GATHER, REDUCE_SCATTER_BANDS, ALL_TO_ALL_BANDS -> 2;
          case REDUCE_SHARED, ALL_REDUCE_SCATTER_GATHER ->
              2 * (int) (1 + bytes / Pieces.CACHED_BYTES / Math.max(1, peers));
          case SCAN_CHAIN, EXCLUSIVE_SCAN_CHAIN -> (int) peers;
          // A later segment counts the hops of those before it.
          case SCAN_DIRECT, EXCLUSIVE_SCAN_DIRECT ->
              (int) Math.min(peers, 1 + bytes / Pieces.CACHED_BYTES);
          default -> 1;
        };
    assertThat(traffic)
        .as("%s", call)
        .allMatch(
            rank ->
                rank.sentBytes() <= mostSent
                    && rank.receivedBytes() <= mostReceived
                    && rank.hops() <= mostHops);
  }
}
