package io.tutti.internal.worker.operation;

import static java.util.Objects.requireNonNull;

import io.tutti.DType;
import io.tutti.Receipt;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.executor.Waker;
import io.tutti.internal.worker.group.Extent;
import io.tutti.internal.worker.group.Fingerprint;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.group.Message;
import io.tutti.internal.worker.schedule.Schedule;
import io.tutti.internal.worker.tensor.Claims;
import io.tutti.internal.worker.tensor.Operand;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A receive: it waits to be matched with a message, and then copies it. */
public final class Receive implements Operation, Matcher.Taker {
  private static final DType[] TYPES = DType.values();

  private final Members members;
  private final Matcher matcher;
  private final Waker waker;
  private final Executor executor;
  private final Transfer transfer;
  private @Nullable BoundCall bound;
  private boolean matched;

  /** Its message, while an earlier receive may be writing to the same range. */
  private @Nullable Message held;

  private int source;
  private int tag;
  private long count;

  Receive(Members members, Matcher matcher, Waker waker, Executor executor, Transfer transfer) {
    this.members = members;
    this.matcher = matcher;
    this.waker = waker;
    this.executor = executor;
    this.transfer = transfer;
  }

  public void begin(BoundCall next) {
    bound = next;
    matched = false;
    source = next.call.peer();
    tag = next.call.tag();
    if (source != Call.ANY) {
      // Waiting makes the link, whose end shows a death.
      next.peer(members).link();
    }
    matcher.post(this);
  }

  @Override
  public int source() {
    return source;
  }

  @Override
  public int tag() {
    return tag;
  }

  @Override
  public void take(Message message, boolean justArrived) {
    Call call = requireNonNull(bound).call;
    if (!fits(requireNonNull(call.out()), message.signature, message.extent, message.bytes)) {
      FailureException mismatch =
          members.mismatch(
              "rank %d called %s, but rank %d called send(%s x %s, to rank %d, tag %d)"
                  .formatted(
                      members.rank(),
                      Fingerprint.describe(call),
                      message.from().rank,
                      TYPES[Math.floorMod(message.signature, TYPES.length)],
                      Extent.describe(message.extent),
                      members.rank(),
                      message.sequence));
      message.discard();
      throw mismatch;
    }
    matched = true;
    source = message.from().rank;
    tag = (int) message.sequence;
    count = Extent.count(message.extent);
    if (claims().mayLand()) {
      land(message);
    } else {
      held = message;
      claims().queueToLand(waker);
    }
    if (justArrived && (!message.isOffer() || executor.hasBudget())) {
      waker.advanceAtOnce();
    } else if (justArrived) {
      waker.wake();
    }
  }

  /** Returns whether a message can be received into the span, which may be longer. */
  static boolean fits(Span span, long type, long extent, long bytes) {
    return type == span.type().ordinal()
        && Extent.fits(extent, Extent.of(span))
        && bytes == Extent.count(extent) * span.type().bytes();
  }

  private Claims claims() {
    return requireNonNull(bound).operand(Schedule.Space.OUT).claims();
  }

  private void land(Message message) {
    Span span = requireNonNull(requireNonNull(bound).call.out());
    held = null;
    claims().beginLanding();
    Operand target = bound.operand(Schedule.Space.OUT);
    transfer.begin(target.block, target.offset, message.bytes, 1, span.type(), null);
    transfer.add(message);
  }

  public boolean isMatched() {
    return matched;
  }

  @Override
  public boolean advance() {
    if (held != null && claims().takeTurnToLand(waker)) {
      land(held);
    }
    if (matched) {
      boolean done = held == null && transfer.advance();
      if (done) {
        claims().endLanding(waker, true);
        bound = null;
      }
      return done;
    } else if (source == Call.ANY) {
      members.requireAnyOther();
    } else {
      members.require(members.peer(source));
    }
    return false;
  }

  @Override
  public boolean awaitsEvent() {
    return !matched || held != null;
  }

  @Override
  public Receipt receipt() {
    return new Receipt(source, tag, count);
  }

  @Override
  public void cancel() {
    if (!matched) {
      matcher.withdraw(this);
      return;
    }
    claims().endLanding(waker, held == null);
    if (held != null) {
      held.discard();
      held = null;
    }
    transfer.cancel();
  }

  @Override
  public List<Integer> awaited() {
    return source == Call.ANY ? members.others() : List.of(source);
  }

  /** A receive from any of several ranks blames none of them. */
  @Override
  public List<Integer> late() {
    return source == Call.ANY && members.size() > 2 ? List.of() : awaited();
  }
}
