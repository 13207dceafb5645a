package io.tutti.internal.worker.schedule;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.schedule.Schedule.From;
import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Space;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;

/** Shows that the symbolic check catches each kind of broken schedule. */
class SimulationTest {
  private static final Collective SMALL_SUM = Collective.even(Kind.ALL_REDUCE, 3, 0, 4, 8);

  @Test
  void catchesAFoldOutOfRankOrder() {
    assertCaught(
        SMALL_SUM,
        "wrong result",
        builder -> {
          builder.offerToAll(peer -> builder.tensor());
          builder.fold(
              builder.tensor(), i -> i == 0 ? builder.tensor() : new From(builder.ahead(i)));
        });
  }

  @Test
  void catchesAWriteToAnUnreleasedRange() {
    assertCaught(
        Collective.even(Kind.ALL_REDUCE, 3, 0, 1, Schedule.SNAPSHOT_BYTES + 1),
        "unreleased",
        builder -> {
          builder.offerToAll(peer -> builder.tensor());
          builder.foldOffers(builder.tensor(), builder.tensor());
        });
  }

  @Test
  void catchesAWriteToARangeThatLingers() {
    assertCaught(
        Collective.even(Kind.ALL_REDUCE, 2, 0, 4, 8),
        "unreleased",
        builder -> {
          builder.offer(builder.ahead(1), builder.tensor(), 1);
          builder.endRound();
          builder.foldOffers(builder.tensor(), builder.tensor());
        });
  }

  @Test
  void catchesAFoldThatGoesOnFromARoundedResult() {
    Consumer<Builder> inTwoParts =
        builder -> {
          if (builder.isRoot()) {
            builder.fold(builder.tensor(), List.of(builder.tensor(), new From(1)));
            builder.endRound();
            builder.fold(builder.tensor(), List.of(builder.tensor(), new From(2)));
          } else {
            builder.offer(0, builder.tensor());
          }
        };
    check(Collective.even(Kind.REDUCE, 3, 0, 4, 8), inTwoParts);
    assertCaught(Collective.even(Kind.REDUCE, 3, 0, 2, 8), "wrong result", inTwoParts);
  }

  @Test
  void catchesAScheduleThatNeedsBuffering() {
    assertCaught(
        SMALL_SUM,
        "deadlocked",
        builder -> {
          builder.offerToAll(peer -> builder.tensor());
          builder.endRound();
          builder.foldOffers(builder.tensor(), builder.tensor());
        });
  }

  @Test
  void catchesTwoOffersToOnePeer() {
    assertCaught(
        SMALL_SUM,
        "offers twice",
        builder -> {
          builder.offerToAll(peer -> builder.tensor());
          AllReduceExchange.write(builder);
        });
  }

  @Test
  void catchesUnequalLengths() {
    assertCaught(
        SMALL_SUM,
        "offer of another length",
        builder -> {
          builder.offerToAll(peer -> new Range(Space.OUT, 0, 4));
          builder.foldOffers(builder.tensor(), builder.tensor());
        });
  }

  @Test
  void catchesAMissingEndOfRound() {
    assertCaught(
        SMALL_SUM,
        "writes what its round reads",
        builder -> {
          Range result = builder.blocks(Space.SCRATCH, 0, 1);
          builder.offerToAll(peer -> builder.tensor());
          builder.foldOffers(result, builder.tensor());
          builder.copy(builder.tensor(), result);
        });
  }

  @Test
  void catchesAReductionThatChangesOtherRanks() {
    assertCaught(
        Collective.even(Kind.REDUCE, 3, 0, 4, 8), "writes an input", AllReduceExchange::write);
  }

  @Test
  void catchesTheUseOfAnAbsentTensor() {
    assertCaught(
        Collective.even(Kind.GATHER, 3, 0, 4, 8), "outside its memory", AllGatherDirect::write);
  }

  @Test
  void catchesAFaultThatOnlyAliasingShows() {
    Consumer<Builder> scribbling =
        builder -> {
          builder.copy(builder.wholeOut(), builder.inBlock(builder.ahead(1)));
          builder.endRound();
          ReduceScatterDirect.write(builder);
        };
    check(Collective.even(Kind.REDUCE_SCATTER, 3, 0, 4, 8), scribbling);
    assertCaught(
        new Collective(Kind.REDUCE_SCATTER, 3, 0, 4, 8, false, true), "wrong result", scribbling);
  }

  @Test
  void catchesABarrierThatEndsEarly() {
    assertCaught(
        Collective.even(Kind.BARRIER, 3, 0, 1, 0),
        "before all have come",
        builder -> {
          Range nothing = new Range(Space.SCRATCH, 0, 0);
          builder.offer(builder.ahead(1), nothing);
          builder.receive(nothing, builder.ahead(-1));
        });
  }

  @Test
  void catchesAnEmptyCallThatSendsNothing() {
    assertCaught(Collective.even(Kind.BROADCAST, 3, 0, 4, 0), "meets no other rank", builder -> {});
  }

  private static void assertCaught(Collective call, String fault, Consumer<Builder> algorithm) {
    assertThatThrownBy(() -> check(call, algorithm))
        .isInstanceOf(AssertionError.class)
        .hasMessageContaining(fault);
  }

  private static void check(Collective call, Consumer<Builder> algorithm) {
    Placement where = Placements.oneHost(call.size());
    Simulation.check(
        call,
        where,
        rank -> {
          Builder builder = new Builder(call.problem(rank), where, Pieces.CACHED_BYTES);
          algorithm.accept(builder);
          return builder.build();
        });
  }
}
