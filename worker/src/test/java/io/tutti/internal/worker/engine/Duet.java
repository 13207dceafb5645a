package io.tutti.internal.worker.engine;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.MismatchException;
import io.tutti.TuttiException;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.link.LinkSettings;
import io.tutti.internal.worker.link.ScriptedPeer;
import io.tutti.internal.worker.link.SimulatedNetwork;
import io.tutti.internal.worker.link.frame.Frame;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/**
 * A group of two: a real rank 0, and a rank 1 whose frames the test makes up. One worker and one
 * set of tensors serve any number of such groups in turn.
 */
final class Duet implements AutoCloseable {
  static final int MOST_COUNT = 70_000;

  private static final long PEER_ID = 7;
  private static final int GUARD = 0x7e7e7e7e;
  private static final int MOST_CALLS = 16;

  private final SimulatedNetwork network = new SimulatedNetwork(new SplittableRandom(0));
  private final SimulatedWorker worker;
  private final RankBackend rank;
  private final List<Buffer> buffers = new ArrayList<>();
  private final List<Span> spans = new ArrayList<>();
  private final List<CompletableFuture<?>> calls = new ArrayList<>();
  private ScriptedPeer peer;
  private GroupBackend group;
  private long nowNanos = 1;
  private boolean bound;

  Duet() throws IOException {
    worker = new SimulatedWorker("real", "host", true, "", network, () -> nowNanos);
    // Once its link has ended, dialing the peer fails.
    network.add(new LinkSettings(PEER_ID, "scripted", null, true, null, null)).die();
    rank = worker.engine.attach("duet", 0, 1);
    for (int call = 0; call < MOST_CALLS; call++) {
      buffers.add(rank.allocate(Device.cpu(), 4L * (MOST_COUNT + 2)));
    }
  }

  /** Starts a new group, on a new link. It must be finished before the next. */
  void begin() {
    group = rank.openGroup();
    peer = worker.host.admit(PEER_ID);
    bound = false;
    spans.clear();
    calls.clear();
  }

  /** As {@link ScriptedPeer#listen}. */
  List<Long> listen() throws IOException {
    return peer.listen();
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
    if (spans.size() == MOST_CALLS) {
      return;
    }
    Span span = new Span(buffers.get(spans.size()), DType.INT32, 4, count);
    spans.add(span);
    span.buffer().fill(0, 1, Integer.BYTES, GUARD);
    span.buffer().fill(4L * (count + 1), 1, Integer.BYTES, GUARD);
    try {
      calls.add(group.submit(List.of(call.apply(span)), Ensemble.TIMEOUT));
    } catch (TuttiException | IllegalArgumentException | IllegalStateException e) {
      assertTrue(group.failure().isDone(), "only a failed group refuses a call");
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
    for (int step = 0; !hasEnded(); step++) {
      assertTrue(step < 2 * MOST_CALLS, "every call ends");
      network.step();
      worker.step();
      nowNanos += Ensemble.TIMEOUT / MOST_CALLS * 2;
    }
    for (Span span : spans) {
      assertGuarded(span.buffer(), 0);
      assertGuarded(span.buffer(), 4 * (span.count() + 1));
    }
    Failure failure = group.failure().getNow(null);
    peer.close();
    try {
      group.close();
    } catch (MismatchException e) {
      assertEquals(Failure.Kind.KIND_MISMATCH, failure.getKind());
    }
    return failure == null ? List.of() : List.of(failure.getMessage());
  }

  private boolean hasEnded() {
    return worker.engine.links().existing(PEER_ID) == null
        && calls.stream().allMatch(CompletableFuture::isDone);
  }

  private static void assertGuarded(Buffer buffer, long offset) {
    int[] word = new int[1];
    buffer.readArray(offset, word, 0, 1);
    assertEquals(GUARD, word[0]);
  }

  @Override
  public void close() {
    worker.close();
  }
}
