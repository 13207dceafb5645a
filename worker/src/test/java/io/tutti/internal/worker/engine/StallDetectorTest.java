package io.tutti.internal.worker.engine;

import static io.tutti.internal.worker.engine.Ensemble.broadcast;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.proto.Membership;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.worker.engine.Ensemble.Member;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.link.SimulatedNetwork;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class StallDetectorTest {
  private long nowNanos = 1;

  @Test
  void aCallThatGetsItsTurnJustBeforeATickIsStillWatched() throws IOException {
    var network = new SimulatedNetwork(new SplittableRandom(0));
    try (var worker = new SimulatedWorker("w0", "host", false, "", network, () -> nowNanos)) {
      List<CompletableFuture<?>> disputed = new ArrayList<>();
      for (Member member : twoRanksOn(worker)) {
        // The first takes several passes. In the second, both ranks only wait.
        var _ = member.submit(broadcast(member.ints(200_000, 1), 0));
        disputed.add(member.submit(broadcast(member.ints(1, 1), 1 - member.rank())));
      }
      while (nowNanos < Ensemble.TIMEOUT / 2) {
        nowNanos += Executor.TICK_NANOS;
        worker.step();
      }
      assertThat(disputed).allMatch(CompletableFuture::isCompletedExceptionally);
      assertThat(disputed.getFirst().exceptionNow()).hasMessageContaining("ranks disagree");
    }
  }

  private static List<Member> twoRanksOn(SimulatedWorker worker) {
    List<Member> members = new ArrayList<>();
    Membership.Builder membership = Membership.newBuilder().addWorkers(worker.info);
    for (int rank = 0; rank < 2; rank++) {
      RankBackend backend = worker.engine.attach("test", rank, rank + 1);
      members.add(new Member(rank, backend, backend.openGroup()));
      membership
          .addMembersBuilder()
          .setWorldRank(rank)
          .setMailbox(members.getLast().group().mailbox());
    }
    members.forEach(member -> member.group().bind(membership.build(), member.rank()));
    return members;
  }
}
