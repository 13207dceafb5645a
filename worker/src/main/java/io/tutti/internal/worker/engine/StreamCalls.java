package io.tutti.internal.worker.engine;

import io.tutti.Receipt;
import io.tutti.TuttiException;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.rpc.Units;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallBackend;
import io.tutti.internal.spi.PlanBackend;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.worker.cuda.CallerStream;
import io.tutti.internal.worker.executor.Executor;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A group's calls, in order with one of the application's CUDA streams. Each waits for the stream's
 * earlier work, and is over when its caller gets to queue more, even if it was submitted.
 *
 * <p>Holding the stream back in place of the caller would deadlock. A call's kernels are known only
 * once its peers have come. If the application meanwhile launches a kernel for the first time, the
 * driver waits for the held stream, and keeps the lock that those kernels need.
 */
final class StreamCalls implements CallBackend {
  /** Binds calls to the group. A plan's are not run only once. */
  interface Binder {
    Script script(List<Call> calls, boolean once);
  }

  private final Binder group;
  private final Mailbox mailbox;
  private final CallStarter starter;
  private final Executor executor;
  private final CallerStream stream;

  StreamCalls(
      Binder group, Mailbox mailbox, CallStarter starter, Executor executor, CallerStream stream) {
    this.group = group;
    this.mailbox = mailbox;
    this.starter = starter;
    this.executor = executor;
    this.stream = stream;
  }

  @Override
  public PreparedCall prepare(Call call) {
    return new OnStream(group.script(List.of(call), true));
  }

  @Override
  public CompletableFuture<@Nullable Receipt> submit(List<Call> calls, long timeoutNanos) {
    return new OnStream(group.script(calls, true)).submit(timeoutNanos);
  }

  @Override
  public PlanBackend plan(List<Call> calls) {
    return new OnStream(group.script(calls, false));
  }

  /** The wait has a timeout of its own, as each of a plan's calls has. */
  private void awaitEarlierWork(long timeoutNanos) {
    long startNanos = executor.now();
    stream.await(() -> executor.locked(() -> checkWait(startNanos, timeoutNanos)));
  }

  private void checkWait(long startNanos, long timeoutNanos) {
    int rank = mailbox.members.rank();
    if (Thread.currentThread().isInterrupted()) {
      mailbox.failOwnRank("aborted the group: the calling thread was interrupted");
    } else if (executor.now() - startNanos > timeoutNanos) {
      String message =
          "a call on rank %d timed out after %s, waiting for earlier work on its CUDA stream"
              .formatted(rank, Units.formatDuration(Duration.ofNanos(timeoutNanos)));
      mailbox.fail(
          mailbox.members.failure(Failure.Kind.KIND_TIMEOUT, message, List.of(rank)),
          Mailbox.Spread.TO_ALL);
    }
    mailbox.checkUsable();
  }

  private final class OnStream implements PreparedCall, PlanBackend {
    private final Script script;

    OnStream(Script script) {
      this.script = script;
    }

    @Override
    public @Nullable Receipt run(long timeoutNanos) {
      return runTimes(1, timeoutNanos);
    }

    @Override
    public void run(long times, long timeoutNanos) {
      var _ = runTimes(times, timeoutNanos);
    }

    private @Nullable Receipt runTimes(long times, long timeoutNanos) {
      awaitEarlierWork(timeoutNanos);
      executor.lock();
      try {
        return starter.run(script, times, timeoutNanos, false);
      } finally {
        executor.unlock();
      }
    }

    @Override
    public CompletableFuture<@Nullable Receipt> submit(long timeoutNanos) {
      return submit(1, timeoutNanos);
    }

    @Override
    public CompletableFuture<@Nullable Receipt> submit(long times, long timeoutNanos) {
      executor.locked(mailbox::checkUsable);
      try {
        return CompletableFuture.completedFuture(runTimes(times, timeoutNanos));
      } catch (TuttiException e) {
        // The driver's refusal, unlike a call's failure, is not yet known to the group.
        executor.locked(() -> mailbox.failOwnRank("aborted the group: " + e.getMessage()));
        return CompletableFuture.failedFuture(e);
      }
    }

    @Override
    public void close() {}
  }
}
