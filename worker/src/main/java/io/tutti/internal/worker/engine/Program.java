package io.tutti.internal.worker.engine;

import static java.util.Objects.requireNonNull;

import io.tutti.Receipt;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.Kind;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A list of calls being run, some number of times. A blocking call is a program of one. Reusable.
 */
final class Program extends Task {
  /** A clock costs as much as a tenth of a smaller call, so it is read only if that waits. */
  private static final long TIMED_BYTES = 16 << 10;

  private static final int SMALL_CALLS_PER_STEP = 256;

  /** Between steps, frames are copied aside for the calls to come, which slows a stream. */
  private static final int SMALL_CALLS_PER_LONE_STEP = 2048;

  private ReadyCall[] script = {};
  private long timesLeft;
  private long timeoutNanos;
  private @Nullable CompletableFuture<@Nullable Receipt> future;
  private boolean ordered;

  private int index;
  private @Nullable Operation operation;
  private @Nullable Send send;
  private @Nullable Receive receive;
  private @Nullable Local local;
  private boolean received;

  /** When the current call began, or 0 if the clock has not been read since. */
  private long startNanos;

  private @Nullable Failure failure;

  Program(Group group) {
    super(group);
  }

  /** Runs calls on this thread, and then gives itself back to the group. Needs the lock. */
  @Nullable Receipt run(ReadyCall[] calls, long times, long timeout) {
    admit(calls, times, timeout, null);
    group.machinery.executor().run(this);
    group.recycle(this);
    return result();
  }

  /** Readies it for the executor, or throws and leaves everything as it was. */
  void admit(
      ReadyCall[] next,
      long times,
      long timeout,
      @Nullable CompletableFuture<@Nullable Receipt> completion) {
    group.checkUsable();
    group.owner.admit(next);
    script = next;
    timesLeft = times;
    timeoutNanos = timeout;
    future = completion;
    index = 0;
    received = false;
    failure = null;
    startNanos = completion == null ? 0 : now();
    ordered = hasCollective(next);
    if (ordered) {
      group.turns.add(this);
    }
  }

  private static boolean hasCollective(ReadyCall[] calls) {
    for (ReadyCall call : calls) {
      if (call.routine != null) {
        return true;
      }
    }
    return false;
  }

  @Override
  void advance() {
    boolean alone = group.machinery.executor().hasOnly(1);
    advance(alone ? SMALL_CALLS_PER_LONE_STEP : SMALL_CALLS_PER_STEP);
  }

  /** Advances the current call, if it has begun, while a link is delivering a frame for it. */
  void advanceCall() {
    advance(operation == null ? 0 : 1);
    if (operation == null && !isDone()) {
      group.machinery.executor().stopDelivering();
    }
  }

  private void advance(int mostCalls) {
    if (!isDone() && hasTurn()) {
      runCalls(mostCalls);
    }
    if (!attended && !isDone()) {
      if (!hasTurn() || (operation != null && operation.awaitsEvent())) {
        group.machinery.executor().rest(this);
      } else {
        wake();
      }
    }
  }

  private boolean hasTurn() {
    return !ordered || equals(group.turns.peek());
  }

  void wake() {
    group.machinery.executor().wake(this);
  }

  private void runCalls(int mostCalls) {
    try {
      for (int calls = 0; calls < mostCalls && completeCall() && next(); calls++) {
        // Small calls follow each other without another pass.
      }
    } catch (FailureException e) {
      group.fail(e.failure(), Group.Spread.TO_ALL);
    } catch (RuntimeException | OutOfMemoryError | InternalError e) {
      failAlone(Failures.from(e).getMessage());
    }
  }

  private boolean completeCall() {
    ReadyCall call = script[index];
    // The last time round takes the general path, which keeps the receipt.
    if (operation == null
        && timesLeft > 1
        && call.express
        && group.express.run(call, group.machinery.executor().hasOnly(1))) {
      startNanos = 0;
      return true;
    }
    Operation running = operation != null ? operation : begin(call);
    if (!running.advance()) {
      return false;
    }
    operation = null;
    long nanos = startNanos == 0 ? 0 : now() - startNanos;
    startNanos = 0;
    call.totals.add(call.bytes, nanos);
    return true;
  }

  /** Moves on, and returns whether the next call can start at once. */
  private boolean next() {
    boolean wasSmall = script[index].bytes <= TIMED_BYTES;
    if (++index == script.length) {
      index = 0;
      if (--timesLeft == 0) {
        end();
        return false;
      }
    }
    Executor executor = group.machinery.executor();
    executor.step();
    return wasSmall && !executor.hasWaiters();
  }

  private Operation begin(ReadyCall ready) {
    Call call = ready.call;
    if (ready.bytes > TIMED_BYTES) {
      noteTime(now());
    }
    Routine routine = ready.routine;
    // Each is noted before it begins, so that it is cancelled if beginning fails.
    if (routine != null) {
      operation = group.collective;
      return group.collective.begin(call, routine, ready.window);
    } else if (call.kind() == Kind.SEND) {
      operation = send = send != null ? send : new Send(this);
      return send.begin(call);
    } else if (call.kind() == Kind.RECV) {
      operation = receive = receive != null ? receive : new Receive(this);
      received = true;
      return receive.begin(call);
    }
    operation = local = local != null ? local : new Local(group.machinery);
    return local.begin(call);
  }

  private long now() {
    return group.machinery.clock.getAsLong();
  }

  Call call() {
    return script[index].call;
  }

  /** Returns null while it waits for its turn among the group's collectives. */
  @Nullable Operation operation() {
    return operation;
  }

  /** Returns whether it can be dropped without any other rank noticing. */
  boolean isOnlyListening() {
    return !ordered && operation instanceof Receive waiting && !waiting.isMatched();
  }

  @Override
  void noteTime(long nowNanos) {
    startNanos = startNanos == 0 ? nowNanos : startNanos;
  }

  long waitedNanos(long nowNanos) {
    return startNanos == 0 ? 0 : nowNanos - startNanos;
  }

  @Override
  void tick(long nowNanos) {
    noteTime(nowNanos);
    group.watch.check(this, waitedNanos(nowNanos), timeoutNanos, nowNanos);
  }

  @Override
  boolean isDueBy(long nanos) {
    return waitedNanos(nanos) >= timeoutNanos;
  }

  @Override
  void interrupt() {
    failAlone("the calling thread was interrupted");
  }

  /** Fails for a reason of this rank's own, which to the other members is a failed rank. */
  private void failAlone(String reason) {
    String call = Fingerprint.describe(call(), group.size());
    // Its caller hears of this only when the lock is released, after the aborts have left.
    fail(group.failure(Failure.Kind.KIND_OTHER, reason + ", so the group is aborted"));
    group.failOwnRank("aborted the group in " + call + ": " + reason);
  }

  /** Stops the program. Its group is about to withdraw its offers. */
  void fail(Failure cause) {
    if (operation != null) {
      operation.cancel();
      operation = null;
    }
    String where = Fingerprint.describe(call(), group.size()) + " on rank " + group.rank();
    failure = cause.toBuilder().setMessage(cause.getMessage() + " [in " + where + "]").build();
    group.machinery.meters.failed(cause.getKind());
    end();
  }

  private void end() {
    group.owner.dismiss(script);
    if (ordered) {
      group.turns.remove(this);
      if (!group.turns.isEmpty()) {
        group.turns.element().wake();
      }
    }
    Executor executor = group.machinery.executor();
    executor.finish(this);
    CompletableFuture<@Nullable Receipt> completion = future;
    if (completion != null) {
      executor.afterUnlock(() -> complete(completion));
    }
  }

  private void complete(CompletableFuture<@Nullable Receipt> completion) {
    try {
      completion.complete(result());
    } catch (RuntimeException e) {
      completion.completeExceptionally(e);
    }
  }

  /** Returns the last receipt of a program that is done, or throws its failure. */
  private @Nullable Receipt result() {
    if (failure != null) {
      throw Failures.toException(failure);
    }
    return received ? requireNonNull(receive).receipt() : null;
  }
}
