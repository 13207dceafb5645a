package io.tutti.internal.worker.engine;

import static io.tutti.internal.worker.engine.Ensemble.broadcast;

import io.tutti.internal.proto.Membership;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.worker.engine.Ensemble.Member;
import io.tutti.internal.worker.link.SimulatedNetwork;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;

/** Two linked workers of one host, with a rank each, which move only when they are stepped. */
final class SteppedPair implements AutoCloseable {
  private static final long SEED_WITH_TRAYS = 1;

  final SimulatedWorker first;
  final SimulatedWorker second;
  final List<Member> members = new ArrayList<>();

  private final SimulatedNetwork network =
      new SimulatedNetwork(new SplittableRandom(SEED_WITH_TRAYS));

  /** Rank 1 starts with both trays. */
  SteppedPair() throws IOException {
    first = new SimulatedWorker("w0", "host", false, "", network, () -> 1);
    second = new SimulatedWorker("w1", "host", false, "", network, () -> 1);
    Membership.Builder membership = Membership.newBuilder();
    for (SimulatedWorker worker : List.of(first, second)) {
      int rank = members.size();
      RankBackend backend = worker.engine.attach("test", rank, rank + 1);
      members.add(new Member(rank, backend, backend.openGroup()));
      membership.addWorkers(worker.info);
      membership
          .addMembersBuilder()
          .setWorker(rank)
          .setWorldRank(rank)
          .setMailbox(members.getLast().group().mailbox());
    }
    members.forEach(member -> member.group().bind(membership.build(), member.rank()));
    finish(members.stream().map(it -> it.submit(broadcast(it.ints(100, 0), 0))).toList());
  }

  Member rank(int rank) {
    return members.get(rank);
  }

  /** Steps both until the calls have ended, and throws if one has failed. */
  void finish(List<? extends CompletableFuture<?>> calls) {
    while (!calls.stream().allMatch(CompletableFuture::isDone)) {
      network.step();
      first.step();
      second.step();
    }
    calls.forEach(CompletableFuture::join);
  }

  @Override
  public void close() {
    second.close();
    first.close();
  }
}
