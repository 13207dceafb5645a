package io.tutti.internal.worker.engine;

import io.tutti.internal.worker.executor.Executor;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A group's unfinished calls, oldest first. They link to each other, so none allocates. */
final class CallList {
  private final Executor executor;

  /** Those with collectives. Only the first runs. */
  private final ArrayDeque<PendingCall> turns = new ArrayDeque<>(2);

  /** The first of those, three loads nearer. */
  private @Nullable PendingCall holderOfTurn;

  private @Nullable PendingCall oldest;
  private @Nullable PendingCall newest;

  CallList(Executor executor) {
    this.executor = executor;
  }

  void add(PendingCall call, boolean ordered) {
    if (ordered) {
      addTurn(call, true);
    }
    call.earlier = newest;
    call.later = null;
    if (newest == null) {
      oldest = call;
    } else {
      newest.later = call;
    }
    newest = call;
  }

  /** Adds a part of a call, as the older of the two: it stands for their wait, and fails first. */
  void addPart(PendingCall part, PendingCall whole) {
    PendingCall earlier = whole.earlier;
    part.earlier = earlier;
    part.later = whole;
    whole.earlier = part;
    if (earlier == null) {
      oldest = part;
    } else {
      earlier.later = part;
    }
  }

  /** Has a call take the last turn, or else the very next. */
  void addTurn(PendingCall call, boolean last) {
    if (last) {
      turns.addLast(call);
    } else {
      turns.addFirst(call);
    }
    holderOfTurn = turns.element();
  }

  void remove(PendingCall call, boolean ordered) {
    if (ordered && turns.remove(call)) {
      holderOfTurn = turns.peek();
      if (holderOfTurn != null) {
        holderOfTurn.wake();
      }
    }
    PendingCall earlier = call.earlier;
    PendingCall later = call.later;
    if (later == null) {
      newest = earlier;
    } else {
      later.earlier = earlier;
    }
    if (earlier != null) {
      earlier.later = later;
    } else {
      oldest = later;
      if (later != null) {
        executor.remind(later);
      }
    }
  }

  /** Returns the one whose collectives may run. */
  @Nullable PendingCall holderOfTurn() {
    return holderOfTurn;
  }

  /** Returns whether a call stands for its group's wait, and so is watched throughout. */
  boolean isLeading(PendingCall call) {
    return call.equals(oldest) || call.equals(holderOfTurn);
  }

  Stream<PendingCall> stream() {
    return Stream.iterate(oldest, Objects::nonNull, call -> call.later);
  }
}
