package io.tutti.internal.worker.operation;

import static java.util.Objects.requireNonNull;

import io.tutti.Receipt;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.group.Extent;
import io.tutti.internal.worker.group.History;
import io.tutti.internal.worker.group.Inbox;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.group.Message;
import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.kernel.Reducer;
import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.meter.Meters;
import io.tutti.internal.worker.schedule.Schedule;
import org.jspecify.annotations.Nullable;

/**
 * The short path: runs a small call with none of a task's bookkeeping, which would take longer than
 * the call. It reads straight from the rings of shared memory, once it has used what the general
 * path has queued.
 *
 * <p>It decides nothing. It takes a message only if that is exactly the one expected, and at any
 * surprise or delay it leaves the rest of the call to the general path. It holds the lock
 * throughout, so no buffer closes and no frame is delivered meanwhile.
 */
public final class InlineRunner {
  private static final int SPINS = 32;
  private static final int YIELDS = 200;

  /** A reader that keeps up with a stream takes each cache line from under the writer's hands. */
  private static final int PAUSES_BEHIND_STREAM = 64;

  private final Members members;
  private final History history;
  private final Inbox inbox;
  private final Matcher matcher;
  private final ScheduleRunner general;
  private final Executor executor;
  private final Reducer reducer;
  private final Meters meters;
  private long startNanos;
  private boolean mayWait;

  /** Whether no message was queued when the current collective began. */
  private boolean quiet;

  /** Serves again while messages are alike, so that they leave no garbage. */
  private Receipt received = new Receipt(0, 0, 0);

  /** How many parts it had completed of the call that it last gave up. */
  private int partsDone;

  InlineRunner(
      Members members,
      History history,
      Inbox inbox,
      Matcher matcher,
      ScheduleRunner general,
      Executor executor,
      Reducer reducer,
      Meters meters) {
    this.members = members;
    this.history = history;
    this.inbox = inbox;
    this.matcher = matcher;
    this.general = general;
    this.executor = executor;
    this.reducer = reducer;
    this.meters = meters;
  }

  /**
   * Returns whether it has completed a call, which is admissible and has its turn. If not, the
   * general path must take the call before the lock is released.
   *
   * @param alone whether the worker has nothing else to do, so that waiting here holds nobody up
   */
  public boolean run(BoundCall bound, boolean alone) {
    if (!members.isIntact()) {
      return false;
    } else if (bound.kind.hasParts()) {
      return runParts(bound.parts, alone);
    }
    startNanos = 0;
    mayWait = alone;
    CompiledSchedule schedule = bound.schedule;
    boolean done;
    if (schedule != null) {
      done = collective(bound, schedule);
    } else {
      done = bound.kind == Kind.SEND ? send(bound) : receive(bound);
    }
    if (done) {
      bound.note(members, history.started());
      bound.totals.add(bound.bytes, startNanos == 0 ? 0 : executor.now() - startNanos);
    }
    return done;
  }

  private boolean runParts(BoundCall[][] parts, boolean alone) {
    for (int done = 0; done < parts.length; done++) {
      if (!run(parts[done][0], alone)) {
        partsDone = done;
        return false;
      }
    }
    return true;
  }

  /** Returns with which part the general path goes on, in a call that has parts. */
  public int takePartsDone() {
    int done = partsDone;
    partsDone = 0;
    return done;
  }

  /** Returns the result of the call that it has just completed. */
  public @Nullable Receipt receipt(BoundCall bound) {
    if (bound.kind == Kind.RECV || (bound.kind == Kind.SEND_RECV && bound.call.out() != null)) {
      return received;
    }
    return bound.receiptAfter(null);
  }

  private boolean collective(BoundCall bound, CompiledSchedule schedule) {
    quiet = inbox.isEmpty();
    if (!quiet && inbox.findDisagreeing(history.started(), schedule.fingerprint) != null) {
      return false;
    }
    InlineStep[] steps = bound.steps;
    if (steps == null) {
      var placed =
          new InlineStep.Placed(bound.call, bound.inBase, bound.in, bound.outBase, bound.out);
      steps = bound.steps = InlineStep.of(placed, schedule.planned, members, reducer);
    }
    for (InlineStep step : steps) {
      if (!take(step, schedule)) {
        general.resumeAt(step.round, step.offersMade);
        return false;
      }
    }
    history.add(schedule.signature, schedule.extent);
    return true;
  }

  private boolean take(InlineStep step, CompiledSchedule schedule) {
    Peer peer = step.peer;
    if (peer == null) {
      step.write();
      return true;
    } else if (step.action == InlineStep.CONSUME) {
      if (queued(peer) != null) {
        inbox.remove(peer).finish();
      } else {
        consume(peer, false, step.bytes);
      }
      return true;
    } else if (step.action == InlineStep.OFFER) {
      Frame frame =
          peer.frame(FrameType.SHARE, history.started(), schedule.signature, schedule.extent);
      return peer.trySend(frame, step.base, step.address, step.bytes);
    }
    Message message = queued(peer);
    return message != null ? useQueued(step, message, schedule) : awaitFrame(step, peer, schedule);
  }

  /**
   * The general path queues what it finds on every link. If only it could use that, a rank with one
   * slow peer would never get back here.
   */
  private @Nullable Message queued(Peer peer) {
    return quiet ? null : inbox.peek(peer);
  }

  private boolean useQueued(InlineStep step, Message message, CompiledSchedule schedule) {
    if (message.isOffer()
        || message.sequence != history.started()
        || message.signature != schedule.signature
        || message.extent != schedule.extent
        || message.bytes != step.bytes) {
      return false;
    }
    step.arrivedAt(message.address(0));
    return true;
  }

  private boolean awaitFrame(InlineStep step, Peer peer, CompiledSchedule schedule) {
    Frame frame = await(peer, FrameType.SHARE);
    if (frame == null
        || frame.sequence != history.started()
        || frame.signature != schedule.signature
        || frame.count != schedule.extent
        || frame.payloadBytes != step.bytes) {
      return false;
    }
    step.arrivedAt(frame.payload);
    return true;
  }

  private boolean send(BoundCall bound) {
    Call call = bound.call;
    Span span = requireNonNull(call.in());
    Peer peer = bound.peer(members);
    Frame frame = peer.frame(FrameType.SEND, call.tag(), span.type().ordinal(), Extent.of(span));
    return peer.firstWaitingSend() == null
        && (bound.bytes <= Schedule.BUFFERED_SEND_BYTES || hasRoom(peer.link(), bound.bytes))
        && peer.trySend(frame, bound.inBase, bound.in, bound.bytes);
  }

  /** A tray is at hand while messages go both ways, as between neighbours that swap their edges. */
  private static boolean hasRoom(Link link, long bytes) {
    return link.medium() == Medium.SHARED_MEMORY
        && (link.reserveTray(bytes) || bytes <= Medium.SHARED_MEMORY.maxPayloadBytes());
  }

  private boolean receive(BoundCall bound) {
    Call call = bound.call;
    if (call.peer() == Call.ANY
        || !matcher.isEmpty()
        || !(bound.isFree() || bound.operand(Schedule.Space.OUT).claims().mayLand())) {
      return false;
    }
    Span span = requireNonNull(call.out());
    Peer peer = bound.peer(members);
    Frame frame = await(peer, FrameType.SEND);
    if (frame == null
        || (call.tag() != Call.ANY && frame.sequence != call.tag())
        || !Receive.fits(span, frame.signature, frame.count, frame.payloadBytes)) {
      return false;
    }
    long count = Extent.count(frame.count);
    if (received.source() != peer.rank
        || received.tag() != frame.sequence
        || received.count() != count) {
      received = new Receipt(peer.rank, (int) frame.sequence, count);
    }
    Raw.copy(null, frame.payload, bound.outBase, bound.out, frame.payloadBytes);
    consume(peer, true, frame.payloadBytes);
    return true;
  }

  /** Returns a peer's next message, if it comes soon, is of this type and is first on its link. */
  private @Nullable Frame await(Peer peer, FrameType type) {
    while (true) {
      Frame frame = nextFrom(peer);
      if (frame == null || frame.type == type) {
        return frame;
      } else if (!peer.returnsCredit(frame, type == FrameType.SEND)) {
        return null;
      }
      // Nobody needs waking: a send that lacks credit polls, and no other collective has the turn.
      peer.takeCredit(frame);
      peer.link().skip();
    }
  }

  private @Nullable Frame nextFrom(Peer peer) {
    Link link = peer.link();
    Frame frame = link.peek();
    if (frame == null && mayWait && link.medium() == Medium.SHARED_MEMORY) {
      frame = awaitAny(link);
    }
    boolean expected =
        frame != null && frame.mailbox == members.mailbox() && frame.source == peer.rank;
    return expected ? frame : null;
  }

  private @Nullable Frame awaitAny(Link link) {
    Frame frame = null;
    int pauses = link.isStreamingIn() ? PAUSES_BEHIND_STREAM : 1;
    for (int tries = SPINS - members.spins(SPINS);
        frame == null && tries < SPINS + YIELDS && !executor.hasWaiters();
        tries++) {
      if (tries < SPINS) {
        for (int pause = 0; pause < pauses; pause++) {
          Thread.onSpinWait();
        }
      } else {
        startNanos = startNanos == 0 ? executor.now() : startNanos;
        Thread.yield();
      }
      frame = link.peek();
    }
    return frame;
  }

  private void consume(Peer peer, boolean isSend, long bytes) {
    peer.link().skip();
    meters.received(Medium.SHARED_MEMORY, bytes);
    peer.returnCredit(isSend, bytes);
  }
}
