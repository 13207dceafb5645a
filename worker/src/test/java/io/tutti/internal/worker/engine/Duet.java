package io.tutti.internal.worker.engine;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.TuttiException;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.link.ScriptedPeer;
import io.tutti.internal.worker.link.SimulatedNetwork;
import io.tutti.internal.worker.link.frame.Frame;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** A group of two: a real rank 0, and a rank 1 whose frames the test makes up. */
final class Duet implements AutoCloseable {
  private static final long PEER_ID = 7;
  private static final int GUARD = 0x7e7e7e7e;
  private static final int MOST_CALLS = 16;

  final ScriptedPeer peer;

  private final SimulatedWorker worker;
  private final RankBackend rank;
  private final GroupBackend group;
  private final List<Span> guards = new ArrayList<>();
  private final List<CompletableFuture<?>> calls = new ArrayList<>();
  private long nowNanos = 1;
  private boolean bound;

  Duet() throws IOException {
    var network = new SimulatedNetwork(new SplittableRandom(0));
    worker = new SimulatedWorker("real", true, "", network, () -> nowNanos);
    rank = worker.engine.attach("duet", 0, 1);
    group = rank.openGroup();
    peer = worker.host.admit(PEER_ID);
  }

  long mailbox() {
    return group.mailbox();
  }

  void bind() {
    if (!bound) {
      bound = true;
      var members = Membership.newBuilder().addWorkers(worker.info);
      members.addWorkers(WorkerInfo.newBuilder().setId(PEER_ID).setName("scripted"));
      members.addMembersBuilder().setMailbox(mailbox());
      members.addMembersBuilder().setWorker(1).setWorldRank(1);
      group.bind(members.build(), 0);
    }
  }

  /** Starts a call on a span that lies between two guard words. */
  void submit(int count, Function<Span, Call> call) {
    bind();
    if (calls.size() == MOST_CALLS) {
      return;
    }
    var buffer = rank.allocate(Device.cpu(), 4L * (count + 2));
    for (long offset : new long[] {0, 4L * (count + 1)}) {
      buffer.fill(offset, 1, Integer.BYTES, GUARD);
      guards.add(new Span(buffer, DType.INT32, offset, 1));
    }
    try {
      calls.add(
          group.submit(
              List.of(call.apply(new Span(buffer, DType.INT32, 4, count))), Ensemble.TIMEOUT));
    } catch (TuttiException | IllegalArgumentException | IllegalStateException e) {
      assertThat(group.failure()).as("only a failed group refuses a call").isDone();
    }
  }

  void send(Frame header, byte[] payload) {
    peer.send(header, payload);
    worker.step();
    worker.step();
  }

  /** Ends the link, checks that every call ends with its guards intact, and returns the failure. */
  List<String> finish() {
    bind();
    peer.hangUp();
    for (int step = 0; step < 2 * MOST_CALLS; step++) {
      worker.step();
      nowNanos += Ensemble.TIMEOUT / MOST_CALLS * 2;
    }
    assertThat(calls).allMatch(CompletableFuture::isDone);
    guards.forEach(guard -> assertThat(Ensemble.distinct(guard)).containsExactly(GUARD));
    return group.failure().isDone() ? List.of(group.failure().join().getMessage()) : List.of();
  }

  @Override
  public void close() {
    peer.close();
    worker.close();
  }
}
