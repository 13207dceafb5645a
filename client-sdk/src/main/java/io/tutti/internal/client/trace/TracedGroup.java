package io.tutti.internal.client.trace;

import io.tutti.Receipt;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallBackend;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.PlanBackend;
import io.tutti.internal.spi.PreparedCall;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Records the calls that pass through to a group's back end. A rank that is not traced has none.
 */
final class TracedGroup implements GroupBackend {
  /** The group's calls, or those on one of its streams. */
  private final class Calls implements CallBackend {
    private final CallBackend real;

    Calls(CallBackend real) {
      this.real = real;
    }

    @Override
    public PreparedCall prepare(Call call) {
      return new OneCall(real.prepare(call), new TracedCalls(List.of(call), ledger));
    }

    @Override
    public CompletableFuture<@Nullable Receipt> submit(List<Call> calls, long timeoutNanos) {
      return new TracedCalls(calls, ledger).follow(1, () -> real.submit(calls, timeoutNanos));
    }

    @Override
    public PlanBackend plan(List<Call> calls) {
      return new Repeated(real.plan(calls), new TracedCalls(calls, ledger));
    }
  }

  private record OneCall(PreparedCall real, TracedCalls trace) implements PreparedCall {
    @Override
    public @Nullable Receipt run(long timeoutNanos) {
      long first = trace.begin(1);
      try {
        Receipt receipt = real.run(timeoutNanos);
        trace.succeed(first, receipt);
        return receipt;
      } catch (RuntimeException | Error e) {
        trace.refuse(first, 1);
        throw e;
      }
    }

    @Override
    public CompletableFuture<@Nullable Receipt> submit(long timeoutNanos) {
      return submitWithHeadStart(timeoutNanos, 0);
    }

    @Override
    public CompletableFuture<@Nullable Receipt> submitWithHeadStart(
        long timeoutNanos, long headStartNanos) {
      return trace.follow(1, () -> real.submitWithHeadStart(timeoutNanos, headStartNanos));
    }
  }

  private record Repeated(PlanBackend real, TracedCalls trace) implements PlanBackend {
    @Override
    public void run(long times, long timeoutNanos) {
      long first = trace.begin(times);
      try {
        real.run(times, timeoutNanos);
        trace.succeed(first, null);
      } catch (RuntimeException | Error e) {
        trace.refuse(first, times);
        throw e;
      }
    }

    @Override
    public CompletableFuture<?> submit(long times, long timeoutNanos) {
      return trace.follow(times, () -> real.submit(times, timeoutNanos));
    }

    @Override
    public void close() {
      real.close();
    }
  }

  private final GroupBackend backend;
  private final TracedCalls.Ledger ledger;
  private final Calls own;

  TracedGroup(GroupBackend backend, Membership group, TraceWriter writer) {
    this.backend = backend;
    ledger = new TracedCalls.Ledger(group, writer);
    own = new Calls(backend);
  }

  @Override
  public PreparedCall prepare(Call call) {
    return own.prepare(call);
  }

  @Override
  public CompletableFuture<@Nullable Receipt> submit(List<Call> calls, long timeoutNanos) {
    return own.submit(calls, timeoutNanos);
  }

  @Override
  public PlanBackend plan(List<Call> calls) {
    return own.plan(calls);
  }

  @Override
  public CallBackend onStream(long stream) {
    return new Calls(backend.onStream(stream));
  }

  @Override
  public long mailbox() {
    return backend.mailbox();
  }

  @Override
  public void bind(Membership membership, int rank) {
    backend.bind(membership, rank);
  }

  @Override
  public void abort(Failure failure) {
    backend.abort(failure);
  }

  @Override
  public CompletableFuture<Failure> failure() {
    return backend.failure();
  }

  @Override
  public void close() {
    backend.close();
  }
}
