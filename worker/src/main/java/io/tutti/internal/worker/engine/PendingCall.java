package io.tutti.internal.worker.engine;

import io.tutti.internal.proto.Failure;
import io.tutti.internal.worker.executor.Task;
import io.tutti.internal.worker.executor.Task.JobTurns;
import io.tutti.internal.worker.executor.Waker;
import io.tutti.internal.worker.operation.BoundCall;
import io.tutti.internal.worker.operation.Operation;
import org.jspecify.annotations.Nullable;

/** An unfinished call or list of calls, as its group sees it. */
abstract class PendingCall extends Task implements Waker {
  // Its neighbours in its group's CallList.
  @Nullable PendingCall earlier;
  @Nullable PendingCall later;

  PendingCall(JobTurns job) {
    super(job);
  }

  /** Returns the call that it has reached. */
  abstract BoundCall call();

  /** Returns null while it waits for its turn among the group's collectives. */
  abstract @Nullable Operation operation();

  abstract long waitedNanos(long nowNanos);

  /** Returns whether it can be dropped without any other rank noticing. */
  abstract boolean isOnlyListening();

  /** Ends it with no receipt, if it is one receive that no message has matched. */
  abstract void withdraw();

  /** Ends it. Its group is about to withdraw its offers, or has. */
  abstract void fail(Failure cause);
}
