package io.tutti.internal.coordinator.state;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.WorkerReport;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

final class StragglersTest {
  private static final int SIZE = 5;

  private long nowMillis;
  private final Stragglers stragglers = new Stragglers(SIZE, () -> nowMillis);

  @Test
  void aSlowLeafIsBlamedAndNotTheRootThatAllWaitFor() {
    for (int second = 0; second < 60; second++) {
      nowMillis += 1000;
      waits(0, 4, 500);
      List.of(1, 2, 3).forEach(rank -> waits(rank, 0, 500));
    }

    List<ClusterStatus.Rank> ranks = rated();
    assertThat(ranks.get(0).getAwaitedMillis()).isEqualTo(90_000);
    assertThat(ranks.get(4).getAwaitedMillis()).isEqualTo(30_000);
    assertThat(ranks.get(4).getStraggling()).isBetween(0.45, 0.55);
    assertThat(ranks.subList(0, 4)).allMatch(rank -> rank.getStraggling() == 0);
  }

  @Test
  void ranksThatWaitForEachOtherAreNotBlamed() {
    waits(0, 1, 900);
    waits(1, 0, 900);

    assertThat(rated()).allMatch(rank -> rank.getStraggling() == 0);
  }

  @Test
  void blameFadesButTheTotalStays() {
    waits(0, 1, 30_000);
    assertThat(rated().get(1).getStraggling()).isEqualTo(1);

    nowMillis += 60_000;

    assertThat(rated().get(1).getStraggling()).isLessThan(0.01);
    assertThat(rated().get(1).getAwaitedMillis()).isEqualTo(30_000);
  }

  @Test
  void oneThatHasCaughtUpIsToldApartWithinSeconds() {
    for (int second = 0; second < 30; second++) {
      nowMillis += 1000;
      waits(0, 1, 800);
    }
    nowMillis += 999;
    assertThat(rated())
        .map(ClusterStatus.Rank::getStraggles)
        .containsExactly("", "now", "", "", "");
    nowMillis += 3000;
    assertThat(rated().get(1).getStraggles()).isEqualTo("earlier");
    nowMillis += 30_000;
    assertThat(rated().get(1).getStraggles()).isEmpty();
  }

  private void waits(int waiter, int awaited, long millis) {
    long nanos = Duration.ofMillis(millis).toNanos();
    stragglers.add(
        waiter,
        WorkerReport.Wait.newBuilder()
            .setNanos(nanos)
            .putNanosByAwaitedRank(awaited, nanos)
            .build());
  }

  private List<ClusterStatus.Rank> rated() {
    return stragglers.rate(
        IntStream.range(0, SIZE)
            .mapToObj(
                rank -> ClusterStatus.Rank.newBuilder().setRank(rank).setState("running").build())
            .toList());
  }
}
