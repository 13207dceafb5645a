package io.tutti.internal.foreign;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.tutti.MismatchException;
import io.tutti.Receipt;
import io.tutti.internal.client.session.CallBatch;
import io.tutti.internal.client.session.GroupSession;
import io.tutti.internal.client.session.Guard.Exchange;
import io.tutti.internal.spi.Call;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Runs the program's calls, and keeps those that go on until it has heard of their end. */
final class ForeignCalls {
  private static final long UNFINISHED = -2;

  /** As a time to wait: until the end. */
  private static final long UNLIMITED = -1;

  private record Started(
      CompletableFuture<@Nullable Receipt> future, GroupSession group, long expectedCount) {}

  private final ForeignGroups groups;
  private final Map<Long, Started> started = new ConcurrentHashMap<>();

  /** Starts at 1, since a program's first call may be about to come. A lost update is harmless. */
  private final AtomicLong count = new AtomicLong(1);

  ForeignCalls(ForeignGroups groups) {
    this.groups = groups;
  }

  /** Returns as {@link #await} does. Only a call that is unfinished keeps its ticket. */
  long start(long address, long headStartNanos) throws Throwable {
    count.setOpaque(count.getOpaque() + 1);
    ForeignCall request = new ForeignCall(address, groups);
    GroupSession group = request.group;
    Call only = request.alone();
    if (request.ticket == 0) {
      if (only != null) {
        var _ = group.guard().run(only, request.timeoutNanos);
      } else {
        group.guard().run(request.timeoutNanos, null, exchange -> runSteps(request, exchange));
      }
      return 0;
    }
    CompletableFuture<@Nullable Receipt> future =
        group
            .guard()
            .call(
                request.timeoutNanos,
                exchange ->
                    only != null
                        ? exchange.submit(only, headStartNanos)
                        : submitSteps(request, exchange));
    Started call = new Started(future, group, request.expectedCount());
    long outcome = outcome(call, 0);
    if (outcome == UNFINISHED) {
      started.put(request.ticket, call);
    }
    return outcome;
  }

  /** Returns a receive's sender, 0 for any other call or a released one, or {@link #UNFINISHED}. */
  long await(long ticket, long nanos) throws Throwable {
    Started call = started.get(ticket);
    return call == null ? 0 : outcome(call, nanos);
  }

  /** Returns a number that grows with the calls. */
  long count() {
    return count.getOpaque();
  }

  long release(long ticket) {
    started.remove(ticket);
    return 0;
  }

  private static void runSteps(ForeignCall request, Exchange exchange) {
    try (CallBatch batch = new CallBatch(request.group)) {
      request.addTo(batch);
      batch.run(exchange);
    }
  }

  private static CompletableFuture<@Nullable Receipt> submitSteps(
      ForeignCall request, Exchange exchange) {
    CallBatch batch = new CallBatch(request.group);
    try {
      request.addTo(batch);
      return batch.<@Nullable Receipt>submit(exchange);
    } catch (Throwable thrown) {
      batch.close();
      throw thrown;
    }
  }

  private static long outcome(Started call, long nanos) throws Throwable {
    if (nanos == 0 && !call.future.isDone()) {
      return UNFINISHED;
    }
    Receipt receipt;
    try {
      receipt = nanos == UNLIMITED ? call.future.get() : call.future.get(nanos, NANOSECONDS);
    } catch (TimeoutException e) {
      return UNFINISHED;
    } catch (ExecutionException e) {
      throw e.getCause();
    }
    if (receipt == null) {
      return 0;
    } else if (receipt.count() != call.expectedCount) {
      // The program cannot ask for the count, and would take the rest of its tensor for data.
      MismatchException tooShort =
          new MismatchException(
              "%s: rank %s sent %s elements to a receive of %s"
                  .formatted(call.group, receipt.source(), receipt.count(), call.expectedCount));
      call.group.guard().fail(tooShort);
      throw tooShort;
    }
    return receipt.source();
  }
}
