package io.tutti;

import io.tutti.internal.client.session.CallBatch;
import io.tutti.internal.client.session.GroupSession;
import io.tutti.internal.client.session.Guard.Kept;
import io.tutti.internal.spi.CallBackend;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Operations that a worker keeps ready, and repeats with no further round trip. Each run uses the
 * tensors' contents at that time, and each operation has the timeout of the group that made the
 * plan. To the other ranks, a plan's operations are ordinary calls.
 */
public final class Plan implements AutoCloseable {
  private final GroupSession group;
  private final CallBatch batch;
  private final Kept kept;
  private final long timeoutNanos;

  // Guarded by this. The program's scratch memory must outlive every run.
  private int running;
  private boolean closed;

  Plan(GroupSession group, CallBatch batch, long timeoutNanos, @Nullable CallBackend stream) {
    this.group = group;
    this.batch = batch;
    this.kept = batch.keep(stream);
    this.timeoutNanos = timeoutNanos;
  }

  /** Runs the operations in order, this many times over. */
  public void run(long times) {
    begin(times);
    try {
      group.guard().run(timeoutNanos, null, exchange -> batch.run(exchange, kept, times));
    } finally {
      end();
    }
  }

  /** Starts {@link #run}, and returns a future like that of {@link Group#submit}. */
  public CompletableFuture<Void> submit(long times) {
    begin(times);
    try {
      return group
          .guard()
          .call(timeoutNanos, exchange -> batch.submit(exchange, kept, times, this::end));
    } catch (Throwable thrown) {
      end();
      throw thrown;
    }
  }

  /** Frees what the worker keeps for the plan, once the runs in progress have ended. */
  @Override
  public synchronized void close() {
    if (!closed) {
      closed = true;
      releaseIfIdle();
    }
  }

  private synchronized void begin(long times) {
    if (closed || group.isClosed()) {
      throw new IllegalStateException(closed ? "the plan is closed" : group + " is closed");
    }
    if (times < 0) {
      throw new IllegalArgumentException("a plan cannot run " + times + " times");
    }
    running++;
  }

  private synchronized void end() {
    running--;
    releaseIfIdle();
  }

  private void releaseIfIdle() {
    if (closed && running == 0) {
      try (batch) {
        kept.close();
      }
    }
  }
}
