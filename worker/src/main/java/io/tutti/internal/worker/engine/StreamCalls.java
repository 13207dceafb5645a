package io.tutti.internal.worker.engine;

import io.tutti.Receipt;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallBackend;
import io.tutti.internal.spi.PlanBackend;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.worker.cuda.CallerStream;
import io.tutti.internal.worker.executor.Executor;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A group's calls, each of which takes a turn in one of the application's CUDA streams. */
final class StreamCalls implements CallBackend {
  private final GroupHandle group;
  private final CallStarter starter;
  private final Executor executor;
  private final CallerStream stream;

  StreamCalls(GroupHandle group, CallStarter starter, Executor executor, CallerStream stream) {
    this.group = group;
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
    return new OnStream(group.planScript(calls));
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
      var unused = runTimes(times, timeoutNanos);
    }

    /** Later work comes when this has returned, so the stream need not be held. */
    private @Nullable Receipt runTimes(long times, long timeoutNanos) {
      CallerStream.Turn turn = stream.takeTurn(false);
      executor.lock();
      try {
        return starter.run(script, times, timeoutNanos, false, turn::hasBegun);
      } finally {
        executor.unlock();
        turn.end();
      }
    }

    @Override
    public CompletableFuture<@Nullable Receipt> submit(long timeoutNanos) {
      return submit(1, timeoutNanos);
    }

    @Override
    public CompletableFuture<@Nullable Receipt> submit(long times, long timeoutNanos) {
      CallerStream.Turn turn = stream.takeTurn(true);
      CompletableFuture<@Nullable Receipt> future;
      try {
        future = starter.submit(script, times, timeoutNanos, turn::hasBegun);
      } catch (RuntimeException | Error e) {
        turn.end();
        throw e;
      }
      var unused = future.whenComplete((_, _) -> turn.end());
      return future;
    }

    @Override
    public void close() {}
  }
}
