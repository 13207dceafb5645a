package io.tutti.internal.worker.schedule;

import static io.tutti.internal.worker.schedule.CostModel.BETWEEN;
import static io.tutti.internal.worker.schedule.CostModel.WITHIN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.tutti.internal.spi.Kind;
import java.util.Arrays;
import java.util.List;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Holds the model's formulas to a playback of the real schedules. */
class CostModelTest {
  private static final List<Placement> PLACEMENTS =
      List.of(
          Placements.oneHost(2),
          Placements.oneHost(8),
          Placements.oneHost(40),
          Placements.apart(2),
          Placements.apart(3),
          Placements.apart(16),
          Placements.inBlocks(8, 4),
          Placements.inBlocks(8, 2),
          Placements.inBlocks(9, 3),
          Placements.inBlocks(64, 8),
          Placements.withSizes(4, 1, 2),
          Placements.roundRobin(8, 2));

  @Test
  void aBroadcastToOneIsPlayedAsOneMessage() {
    Collective call = Collective.even(Kind.BROADCAST, 2, 0, 1, 6000);

    assertThat(Playback.micros(Algorithm.BROADCAST_DIRECT, call, Placements.apart(2)))
        .isCloseTo(
            BETWEEN.hop() + 6000 / BETWEEN.bytesPerMicro() + 6000 / WITHIN.bytesPerMicro(),
            within(1e-9));
  }

  @ParameterizedTest
  @EnumSource(
      names = {
        "BARRIER",
        "BROADCAST",
        "REDUCE",
        "ALL_REDUCE",
        "GATHER",
        "SCATTER",
        "ALL_GATHER",
        "REDUCE_SCATTER",
        "ALL_TO_ALL",
        "SCAN"
      })
  void picksNearlyTheQuickestAlgorithm(Kind kind) {
    SoftAssertions softly = new SoftAssertions();
    for (Placement where : PLACEMENTS) {
      for (long count = 4; count <= (kind == Kind.BARRIER ? 4 : 1 << 20); count *= 4) {
        Collective call =
            Collective.even(kind, Placements.size(where), 0, 4, kind == Kind.BARRIER ? 0 : count);
        double quickest =
            Arrays.stream(Algorithm.values())
                .filter(algorithm -> algorithm.supports(call.problem(0)))
                .mapToDouble(algorithm -> Playback.micros(algorithm, call, where))
                .min()
                .orElseThrow();
        Algorithm chosen = Selection.parse("").choose(call.problem(0), where);

        softly
            .assertThat(Playback.micros(chosen, call, where) / quickest)
            .as(
                "%s of %d bytes on %d hosts, %d runs, %d ranks",
                chosen, count * 4, where.hosts(), where.runs(), call.size())
            .isLessThan(1.5);
      }
    }
    softly.assertAll();
  }
}
