package io.tutti.internal.client.session;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.internal.client.session.Guard.Exchange;
import io.tutti.internal.client.session.Guard.Kept;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * Calls that a worker runs in order, with the scratch memory that they use. Each is checked as it
 * is added, so a bad one is refused before any is sent. One thread builds it.
 */
public final class CallBatch implements AutoCloseable {
  private final GroupSession group;
  private final List<Call> calls = new ArrayList<>();
  private final List<Span> borrowed = new ArrayList<>();

  public CallBatch(GroupSession group) {
    this.group = group;
  }

  public int groupSize() {
    return group.size();
  }

  /** Returns memory with unspecified contents, which lives until this is closed. */
  public Span scratch(Device device, DType type, long count) {
    Span span = group.scratch().take(device, type, count);
    borrowed.add(span);
    return span;
  }

  public void add(Call call) {
    calls.add(group.checked(call));
  }

  public void copy(Span from, Span to) {
    add(new Call(Kind.COPY, from, to, null, 0, 0));
  }

  /** Has the worker keep the calls ready, for running repeatedly. */
  public Kept keep() {
    return group.guard().keep(calls);
  }

  public void run(Exchange exchange) {
    try (Kept kept = keep()) {
      run(exchange, kept, 1);
    }
  }

  public void run(Exchange exchange, Kept kept, long times) {
    exchange.run(kept, times);
  }

  /**
   * Starts the calls, and closes this when they end. If it throws, the caller must close it. The
   * result is a receipt or null.
   */
  public <R> CompletableFuture<R> submit(Exchange exchange) {
    return UserFuture.of(exchange.submit(calls), true, group.guard(), this::close);
  }

  /** Starts runs, and calls {@code release} when they have ended, unless it throws. */
  public CompletableFuture<Void> submit(
      Exchange exchange, Kept kept, long times, Runnable release) {
    return UserFuture.of(exchange.submit(kept, times), false, group.guard(), release);
  }

  @Override
  public void close() {
    borrowed.forEach(group.scratch()::giveBack);
    borrowed.clear();
  }
}
