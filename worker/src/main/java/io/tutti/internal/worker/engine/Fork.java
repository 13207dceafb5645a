package io.tutti.internal.worker.engine;

import io.tutti.Receipt;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.operation.BoundCall;
import io.tutti.internal.worker.operation.Operation;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Runs the parts of a call side by side, each as a task of its own, with its own timeout. The call
 * that it belongs to holds their memory, and waits for them. Reusable.
 */
final class Fork implements Operation {
  /** A pending call that can serve as a part. */
  abstract static class Part extends PendingCall {
    Part(Mailbox mailbox) {
      super(mailbox.turns);
    }

    /** Takes calls to run once, and what to tell if they succeed. */
    abstract void assign(BoundCall[] calls, boolean ordered, long timeoutNanos, Runnable onSuccess);

    /** Takes its place in the order of messages. */
    abstract void start();

    abstract @Nullable Receipt receipt();
  }

  private final PendingCall whole;
  private final Mailbox mailbox;
  private final Executor executor;
  private final Supplier<Part> newPart;
  private final Runnable onSuccess = this::noteSuccess;

  /** The first ones are in use. */
  private final List<Part> parts = new ArrayList<>();

  private int used;
  private int unfinished;
  private boolean started;
  private @Nullable BoundCall call;
  private @Nullable Receipt receipt;

  Fork(PendingCall whole, Mailbox mailbox, Executor executor, Supplier<Part> newPart) {
    this.whole = whole;
    this.mailbox = mailbox;
    this.executor = executor;
    this.newPart = newPart;
  }

  /**
   * Enlists a call's parts from the given one on.
   *
   * @param hasTurn whether the whole holds the turn among collectives, and lends it to its parts
   */
  void begin(BoundCall next, int first, boolean hasTurn, long timeoutNanos) {
    call = next;
    started = false;
    used = 0;
    for (int index = first; index < next.parts.length; index++) {
      if (parts.size() == used) {
        parts.add(newPart.get());
      }
      Part part = parts.get(used);
      part.assign(next.parts[index], Script.isOrdered(next.parts[index]), timeoutNanos, onSuccess);
      executor.addPart(part, whole);
      mailbox.calls.addPart(part, whole);
      used++;
    }
    for (int turn = 0; turn < used; turn++) {
      int index = hasTurn ? used - 1 - turn : turn;
      if (Script.isOrdered(next.parts[first + index])) {
        mailbox.calls.addTurn(parts.get(index), !hasTurn);
      }
    }
    unfinished = used;
  }

  @Override
  public boolean advance() {
    for (int index = 0; !started && index < used && call != null; index++) {
      parts.get(index).start();
    }
    started = true;
    BoundCall running = call;
    if (running == null || unfinished > 0) {
      return false;
    }
    receipt = running.receiptAfter(used == 0 ? null : parts.get(used - 1).receipt());
    call = null;
    return true;
  }

  private void noteSuccess() {
    if (--unfinished == 0 && started) {
      whole.advanceAtOnce();
    }
  }

  @Override
  public @Nullable Receipt receipt() {
    return receipt;
  }

  @Override
  public boolean awaitsEvent() {
    return unfinished > 0;
  }

  boolean isOnlyListening() {
    return running().allMatch(Part::isOnlyListening);
  }

  /** The whole reports the real cause. */
  @Override
  public void cancel() {
    call = null;
    running().toList().forEach(part -> part.fail(Failure.getDefaultInstance()));
  }

  @Override
  public List<Integer> awaited() {
    return running()
        .flatMap(part -> Stream.ofNullable(part.operation()))
        .flatMap(operation -> operation.awaited().stream())
        .distinct()
        .toList();
  }

  private Stream<Part> running() {
    return parts.subList(0, used).stream().filter(part -> !part.isDone());
  }
}
