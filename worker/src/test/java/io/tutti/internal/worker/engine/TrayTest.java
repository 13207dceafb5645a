package io.tutti.internal.worker.engine;

import static io.tutti.internal.proto.Failure.Kind.KIND_RANK_FAILED;
import static io.tutti.internal.worker.engine.Ensemble.allReduce;
import static io.tutti.internal.worker.engine.Ensemble.broadcast;
import static io.tutti.internal.worker.engine.Ensemble.distinct;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.transport.Medium;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Calls on one host, whose pieces go on their links' trays. */
class TrayTest {
  /** Around the ring's limit, an answer's block, one segment and two. */
  private static final int[] COUNTS = {
    1025, 16_384, 16_385, 34_815, 131_071, 131_072, 131_073, 262_145, 1_000_003
  };

  @Test
  void neighboursSwapArraysOfEveryLength() throws IOException {
    try (Ensemble pair = new Ensemble(2, Medium.SHARED_MEMORY)) {
      pair.each(
          member -> {
            int peer = 1 - member.rank();
            for (int count : new int[] {4097, 8193, 16_385, 65_536, 65_537, 1_000_003}) {
              for (int step = 1; step <= 6; step++) {
                int[] halo = new int[count];
                Span edge = wrapped(ramp(count, step + member.rank()));
                member.run(Call.sendRecv(edge, peer, wrapped(halo), peer, 0));
                assertThat(Arrays.mismatch(halo, ramp(count, step + peer))).isNegative();
              }
            }
          });
    }
  }

  private static Span wrapped(int[] values) {
    return new Span(CallerMemory.ofArray(values), DType.INT32, 0, values.length);
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void everySizeIsRightWhoeverHoldsTheTrays(int size) throws IOException {
    int sum = size * (size + 1) / 2;
    try (Ensemble all = new Ensemble(size, Medium.SHARED_MEMORY)) {
      all.each(
          member -> {
            Span small = member.ints(100, 0);
            for (int count : COUNTS) {
              Span span = member.ints(count, 0);
              for (int holder = 0; holder < 3; holder++) {
                span.buffer()
                    .writeArray(0, ramp(count, (holder + 1) * (member.rank() + 1)), 0, count);
                // Two frames one way leave both trays with their receiver.
                for (int frame = 0; holder < 2 && frame < 2; frame++) {
                  member.run(broadcast(small, 1 - holder));
                }
                member.run(allReduce(span));
                int[] values = new int[count];
                span.buffer().readArray(0, values, 0, count);
                assertThat(Arrays.mismatch(values, ramp(count, (holder + 1) * sum)))
                    .as("of %d", count)
                    .isNegative();
              }
            }
          });
    }
  }

  @Test
  void anArrayIsRightBesideSendsThatTakeTheTrays() throws IOException {
    try (Ensemble two = new Ensemble(2, Medium.SHARED_MEMORY)) {
      two.each(
          member -> {
            int other = 1 - member.rank();
            Span sent = member.ints(1000, member.rank() + 7);
            Span received = member.ints(1000, 0);
            var chatter =
                CompletableFuture.runAsync(
                    () -> {
                      for (int time = 0; time < 2000; time++) {
                        member.run(Ensemble.send(sent, other, 0));
                        member.run(Ensemble.recv(received, other, 0));
                        assertThat(distinct(received)).containsExactly(other + 7);
                      }
                    },
                    Ensemble::newThread);
            for (int time = 0; time < 10 * COUNTS.length; time++) {
              int count = COUNTS[time % COUNTS.length];
              int[] values = ramp(count, (time + 1) * (member.rank() + 1));
              member.run(allReduce(new Span(CallerMemory.ofArray(values), DType.INT32, 0, count)));
              assertThat(Arrays.mismatch(values, ramp(count, (time + 1) * 3)))
                  .as("of %d", count)
                  .isNegative();
            }
            chatter.join();
          });
    }
  }

  @Test
  void memoryThatIsReachedInPiecesLeavesNoAnswerForTheNextCall() throws IOException {
    try (Ensemble two = new Ensemble(2, Medium.SHARED_MEMORY)) {
      two.each(
          member -> {
            for (int count : COUNTS) {
              boolean[] flags = new boolean[count];
              boolean[] either = new boolean[count];
              for (int index = 0; index < count; index++) {
                flags[index] = index % 3 == member.rank();
                either[index] = index % 3 < 2;
              }
              Span span = new Span(CallerMemory.ofArray(flags), DType.BOOL, 0, count);
              member.run(new Call(Kind.ALL_REDUCE, null, span, ReduceOp.MAX, 0, 0));
              assertThat(Arrays.mismatch(flags, either)).as("of %d", count).isNegative();

              Span next = member.ints(100_000, member.rank() + 1);
              member.run(allReduce(next));
              assertThat(distinct(next)).containsExactly(3);
            }
          });
    }
  }

  @Test
  void anAbortFreesTheTrayOfAnAnswerThatHasNotLeft() throws IOException {
    try (var pair = new SteppedPair()) {
      Link link = pair.first.engine.links().existing(pair.second.info.getId());

      // Rank 0 has no tray, so it offers its piece in place, and cannot answer until that is read.
      var sums =
          pair.members.stream()
              .map(member -> member.submit(allReduce(member.ints(100_000, 1))))
              .toList();
      pair.first.step();
      assertThat(link.reserveTray(1)).isFalse();
      pair.rank(0).group().abort(Failures.of(KIND_RANK_FAILED, "aborted", List.of(0)));
      assertThat(sums.getFirst()).isCompletedExceptionally();
      assertThat(link.reserveTray(1)).isTrue();
    }
  }

  @ParameterizedTest
  @CsvSource({"3000, 0", "10, 2"})
  void aPieceWaitsForATrayButNotForEver(int polls, int ticks) throws IOException {
    try (var pair = new SteppedPair()) {
      int count = 100_000;
      int[][] halos = new int[2][count];
      var sent = pair.rank(0).submit(Ensemble.send(wrapped(ramp(count, 2)), 1, 0));
      var others =
          List.of(
              pair.rank(1).submit(Ensemble.send(wrapped(ramp(count, 3)), 0, 0)),
              pair.rank(1).submit(Ensemble.recv(wrapped(halos[1]), 0, 0)),
              pair.rank(0).submit(Ensemble.recv(wrapped(halos[0]), 1, 0)));

      // The second worker asks for the data, and then stands still with its own unsent.
      pair.second.step();
      IntStream.range(0, 100).forEach(_ -> pair.first.step());
      assertThat(sent).isNotDone();
      Executor executor = pair.first.engine.executor();
      IntStream.range(0, ticks).forEach(_ -> executor.locked(() -> executor.tick(1)));
      IntStream.range(0, polls).forEach(_ -> pair.first.step());
      assertThat(sent).isCompleted();

      pair.finish(others);
      assertThat(Arrays.mismatch(halos[0], ramp(count, 3))).isNegative();
      assertThat(Arrays.mismatch(halos[1], ramp(count, 2))).isNegative();

      // With nothing more to come, no tray is waited for.
      var last = pair.rank(0).submit(Ensemble.send(wrapped(ramp(10 * count, 1)), 1, 0));
      var received = pair.rank(1).submit(Ensemble.recv(wrapped(new int[10 * count]), 0, 0));
      for (int step = 0; step < 100; step++) {
        pair.first.step();
        pair.second.step();
      }
      assertThat(last).isCompleted();
      assertThat(received).isCompleted();
    }
  }

  private static int[] ramp(int count, int step) {
    return IntStream.range(0, count).map(index -> index * step).toArray();
  }
}
