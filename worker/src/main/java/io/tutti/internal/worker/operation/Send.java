package io.tutti.internal.worker.operation;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.executor.Waker;
import io.tutti.internal.worker.group.Extent;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.schedule.Schedule;
import io.tutti.internal.worker.tensor.Operand;
import java.util.List;

/** A send: a small one leaves at once against credit, and any other is offered until received. */
public final class Send implements Operation {
  private final Members members;
  private final Waker waker;
  private final Route route;
  private final Parcel parcel;
  private boolean queued;
  private boolean left;

  Send(Members members, Waker waker, Route route, Parcel parcel) {
    this.members = members;
    this.waker = waker;
    this.route = route;
    this.parcel = parcel;
    parcel.inlineBytes = Schedule.BUFFERED_SEND_BYTES;
  }

  public void begin(BoundCall bound) {
    Span span = requireNonNull(bound.call.in());
    parcel.label(
        bound.peer(members), true, bound.call.tag(), span.type().ordinal(), Extent.of(span));
    Operand source = bound.operand(Schedule.Space.IN);
    parcel.fill(source.block, source.offset, span.bytes());
    queued = false;
    left = false;
  }

  @Override
  public boolean advance() {
    if (left && parcel.isReleased()) {
      return true;
    }
    Peer peer = parcel.peer();
    members.require(peer);
    if (!left) {
      // Sends that complete at once read nothing, so credit may be waiting on the link.
      parcel.waitsForCredit = !queued;
      left = isNext() && route.send(parcel) == Route.Outcome.SENT;
      if (left && queued) {
        peer.removeWaitingSend(waker);
      } else if (!left && !queued) {
        peer.addWaitingSend(waker);
      }
      queued = !left;
    }
    return left && parcel.isReleased();
  }

  private boolean isNext() {
    Waker first = parcel.peer().firstWaitingSend();
    return first == null || first.equals(waker);
  }

  @Override
  public boolean awaitsEvent() {
    return left || !isNext();
  }

  @Override
  public void cancel() {
    if (queued) {
      parcel.peer().removeWaitingSend(waker);
    }
    parcel.cancel();
  }

  @Override
  public List<Integer> awaited() {
    return List.of(parcel.peer().rank);
  }
}
