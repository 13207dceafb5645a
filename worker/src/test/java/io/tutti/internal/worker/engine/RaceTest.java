package io.tutti.internal.worker.engine;

import static io.tutti.internal.worker.engine.Ensemble.allReduce;
import static io.tutti.internal.worker.engine.Ensemble.broadcast;
import static io.tutti.internal.worker.engine.Ensemble.distinct;
import static io.tutti.internal.worker.engine.Ensemble.recv;
import static io.tutti.internal.worker.engine.Ensemble.send;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.RankFailedException;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.engine.Ensemble.Member;
import io.tutti.internal.worker.link.transport.Medium;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Calls that share a tensor, with no order between them. */
class RaceTest {
  @Test
  void aSecondGroupMayNotWriteWhatTheFirstStillDoes() throws IOException {
    try (Ensemble two = new Ensemble(2, Medium.SHARED_MEMORY)) {
      List<Member> second = two.duplicate();
      Span shared = two.rank(0).ints(100, 1);
      var first = two.rank(0).submit(allReduce(shared));
      var peersSecond = second.get(1).submit(allReduce(two.rank(1).ints(10, 1)));

      assertThatThrownBy(() -> second.get(0).run(allReduce(part(shared, 90, 10))))
          .isInstanceOf(IllegalStateException.class)
          .hasMessageContaining("shares a tensor with an unfinished call");
      assertThatThrownBy(peersSecond::join).hasCauseInstanceOf(RankFailedException.class);

      two.rank(1).run(allReduce(two.rank(1).ints(100, 2)));
      first.join();
      assertThat(distinct(shared)).containsExactly(3);
    }
  }

  @Test
  void aMessageMayNotReadWhatACollectiveWrites() throws IOException {
    try (Ensemble two = new Ensemble(2, Medium.SHARED_MEMORY)) {
      Span shared = two.rank(0).ints(4, 1);
      var _ = two.rank(0).submit(allReduce(shared));
      assertThatThrownBy(() -> two.rank(0).run(send(shared, 1, 0)))
          .isInstanceOf(IllegalStateException.class);
    }
  }

  @Test
  void callsMayShareWhatTheyOnlyReadOrTakeTurnsAtOrDoNotOverlapIn() throws IOException {
    try (Ensemble two = new Ensemble(2, Medium.SHARED_MEMORY)) {
      List<List<Member>> groups = List.of(two.members, two.duplicate());
      List<CompletableFuture<?>> calls = new ArrayList<>();
      List<Span> tensors = new ArrayList<>();
      for (int rank = 0; rank < 2; rank++) {
        Span tensor = two.rank(rank).ints(20_000, 1);
        tensors.add(tensor);
        Span read = two.rank(rank).ints(10_000, 7);
        for (int group = 0; group < 2; group++) {
          Member member = groups.get(group).get(rank);
          calls.add(member.submit(broadcast(rank == 0 ? read : member.ints(10_000, 0), 0)));
          calls.add(member.submit(allReduce(part(tensor, group * 10_000L, 10_000))));
          calls.add(member.submit(allReduce(part(tensor, group * 10_000L, 10_000))));
        }
      }
      calls.forEach(CompletableFuture::join);
      tensors.forEach(tensor -> assertThat(distinct(tensor)).containsExactly(4));
    }
  }

  @ParameterizedTest
  @EnumSource(Medium.class)
  void receivesIntoOneTensorLandOneAfterTheOther(Medium medium) throws IOException {
    int count = 1_500_000;
    try (Ensemble two = new Ensemble(2, medium)) {
      Span target = two.rank(1).ints(count, 0);
      List<Call> sends =
          List.of(
              send(two.rank(0).ints(count, 1), 1, 0),
              send(two.rank(0).ints(count, 2), 1, 0),
              send(two.rank(0).ints(1, 3), 1, 0));
      List<CompletableFuture<?>> calls = new ArrayList<>();
      sends.forEach(_ -> calls.add(two.rank(1).submit(recv(target, 0, 0))));
      sends.forEach(call -> calls.add(two.rank(0).submit(call)));
      calls.forEach(CompletableFuture::join);
      assertThat(distinct(target)).containsExactly(3, 2);
      assertThat(distinct(part(target, 1, count - 1))).containsExactly(2);
    }
  }

  private static Span part(Span span, long offset, long count) {
    return new Span(span.buffer(), span.type(), 4 * offset, count);
  }
}
