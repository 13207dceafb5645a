package io.tutti.internal.worker.engine;

import static java.util.Objects.requireNonNull;

import io.tutti.DType;
import io.tutti.Receipt;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.link.Frame;
import io.tutti.internal.worker.link.FrameType;
import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.Medium;
import io.tutti.internal.worker.memory.Raw;
import org.jspecify.annotations.Nullable;

/**
 * Runs a small call with no task, whose bookkeeping would take longer than the call. It reads
 * straight from the rings of shared memory, once it has used what the general path has queued.
 *
 * <p>It decides nothing. It takes a message only if that is exactly the one expected, and at any
 * surprise or delay it leaves the rest of the call to the general path. It holds the lock
 * throughout, so no buffer closes and no frame is delivered meanwhile.
 */
final class Express {
  private static final int SPINS = 32;
  private static final int YIELDS = 200;

  /** A reader that keeps up with a stream takes each cache line from under the writer's hands. */
  private static final int PAUSES_BEHIND_STREAM = 64;

  private final Group group;
  private final Machinery machinery;
  private final Meters meters;
  private long[] operands = new long[2];
  private long startNanos;
  private boolean mayWait;

  /** Whether no message was queued when the current collective began. */
  private boolean quiet;

  private int receivedTag;
  private long receivedCount;

  Express(Group group, Machinery machinery) {
    this.group = group;
    this.machinery = machinery;
    meters = machinery.meters;
  }

  /**
   * Returns whether it has completed a call, which is admissible and has its turn. If not, the
   * general path must take the call before the lock is released.
   *
   * @param alone whether the worker has nothing else to do, so that waiting here holds nobody up
   */
  boolean run(ReadyCall ready, boolean alone) {
    if (!group.isIntact()) {
      return false;
    }
    startNanos = 0;
    mayWait = alone;
    Routine routine = ready.routine;
    boolean done;
    if (routine != null) {
      done = collective(ready, routine);
    } else {
      done = ready.kind == Kind.SEND ? send(ready) : receive(ready);
    }
    if (done) {
      long nanos = startNanos == 0 ? 0 : machinery.clock.getAsLong() - startNanos;
      ready.totals.add(ready.bytes, nanos);
    }
    return done;
  }

  /** Returns what the last call matched, if it was a receive. */
  @Nullable Receipt receipt(ReadyCall ready) {
    return ready.kind == Kind.RECV
        ? new Receipt(ready.call.peer(), receivedTag, receivedCount)
        : null;
  }

  private boolean collective(ReadyCall ready, Routine routine) {
    quiet = group.collective.isQuiet();
    if (!quiet && group.collective.findDisagreeing(group.history.started(), routine) != null) {
      return false;
    }
    Step[] steps = routine.steps;
    if (steps == null) {
      steps = routine.steps = Step.of(routine, group);
    }
    ArrayWindow window = ready.window;
    if (window != null) {
      window.enter(0);
    }
    for (Step step : steps) {
      if (!take(step, ready, routine)) {
        group.collective.resumeAt(step.round, step.offersMade);
        return false;
      }
    }
    if (window != null) {
      window.enter(routine.rounds.length);
    }
    group.history.add(routine.signature, routine.count);
    return true;
  }

  private boolean take(Step step, ReadyCall ready, Routine routine) {
    Peer peer = step.peer;
    if (peer == null) {
      if (step.action == Step.FOLD) {
        fold(step, ready);
      } else {
        Raw.copy(step.sources[0].address(ready), step.address(ready), step.bytes);
      }
      return true;
    } else if (step.action == Step.CONSUME) {
      if (hasQueued(peer)) {
        group.collective.claimFirst(peer).finish();
      } else {
        consume(peer, false, step.bytes);
      }
      return true;
    }
    return step.action == Step.OFFER
        ? offer(step, peer, ready, routine)
        : awaitShare(step, peer, routine);
  }

  private boolean offer(Step step, Peer peer, ReadyCall ready, Routine routine) {
    long sequence = group.history.started();
    Frame frame = peer.frame(FrameType.SHARE, sequence, routine.signature, routine.count);
    return peer.trySend(frame, step.address(ready), step.bytes);
  }

  /**
   * The general path queues what it finds on every link. If only it could use that, a rank with one
   * slow peer would never get back here.
   */
  private boolean hasQueued(Peer peer) {
    return !quiet && !peer.inbox.isEmpty();
  }

  private boolean awaitShare(Step step, Peer peer, Routine routine) {
    return hasQueued(peer)
        ? useQueued(step, peer.inbox.element(), routine)
        : awaitFrame(step, peer, routine);
  }

  private boolean useQueued(Step step, Message message, Routine routine) {
    if (message.isOffer()
        || !message.isFor(group.history.started(), routine.signature, routine.count)
        || message.bytes != step.bytes) {
      return false;
    }
    step.payload = message.address(0);
    return true;
  }

  private boolean awaitFrame(Step step, Peer peer, Routine routine) {
    Frame frame = await(peer, FrameType.SHARE);
    if (frame == null
        || frame.sequence != group.history.started()
        || frame.signature != routine.signature
        || frame.count != routine.count
        || frame.payloadBytes != step.bytes) {
      return false;
    }
    step.payload = frame.payload;
    return true;
  }

  private void fold(Step step, ReadyCall ready) {
    int sources = step.sources.length;
    if (operands.length < sources) {
      operands = new long[sources];
    }
    for (int index = 0; index != sources; index++) {
      operands[index] = step.sources[index].address(ready);
    }
    DType type = requireNonNull(ready.call.out()).type();
    ReduceOp reduction = requireNonNull(ready.call.reduction());
    long count = step.bytes >> Integer.numberOfTrailingZeros(type.bytes());
    machinery.folder.fold(type, reduction, step.address(ready), operands, sources, count);
  }

  private boolean send(ReadyCall ready) {
    Call call = ready.call;
    Span span = requireNonNull(call.in());
    Peer peer = ready.peer();
    Frame frame = peer.frame(FrameType.SEND, call.tag(), span.type().ordinal(), span.count());
    return peer.waitingSends.isEmpty() && peer.trySend(frame, ready.in, ready.bytes);
  }

  private boolean receive(ReadyCall ready) {
    Call call = ready.call;
    if (call.peer() == Call.ANY || !group.matcher.isEmpty()) {
      return false;
    }
    Span span = requireNonNull(call.out());
    Peer peer = ready.peer();
    Frame frame = await(peer, FrameType.SEND);
    if (frame == null
        || (call.tag() != Call.ANY && frame.sequence != call.tag())
        || !Receive.fits(span, frame.signature, frame.count, frame.payloadBytes)) {
      return false;
    }
    receivedTag = (int) frame.sequence;
    receivedCount = frame.count;
    Raw.copy(frame.payload, ready.out, frame.payloadBytes);
    consume(peer, true, frame.payloadBytes);
    return true;
  }

  /** Returns the next frame on a peer's link, if it comes soon and is the peer's, of this type. */
  private @Nullable Frame await(Peer peer, FrameType type) {
    Link link = peer.link();
    Frame frame = link.peek();
    if (frame == null && mayWait && link.medium() == Medium.SHARED_MEMORY) {
      frame = awaitAny(link);
    }
    boolean expected =
        frame != null
            && frame.type == type
            && frame.mailbox == group.mailbox
            && frame.source == peer.rank;
    return expected ? frame : null;
  }

  private @Nullable Frame awaitAny(Link link) {
    Executor executor = machinery.executor();
    Frame frame = null;
    int pauses = link.isStreamingIn() ? PAUSES_BEHIND_STREAM : 1;
    for (int tries = SPINS - group.spins(SPINS);
        frame == null && tries < SPINS + YIELDS && !executor.hasWaiters();
        tries++) {
      if (tries < SPINS) {
        for (int pause = 0; pause < pauses; pause++) {
          Thread.onSpinWait();
        }
      } else {
        startNanos = startNanos == 0 ? machinery.clock.getAsLong() : startNanos;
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
