package io.tutti.internal.client.session;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.MismatchException;
import io.tutti.internal.client.session.Guard.Exchange;
import io.tutti.internal.client.session.Guard.Kept;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallBackend;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Calls that a worker runs in order, with the scratch memory that they use. Each is checked as it
 * is added, so a bad one is refused before any is sent. One thread builds it.
 */
public final class CallBatch implements AutoCloseable {
  private final GroupSession group;
  private List<Call> calls = new ArrayList<>();
  private final List<Span> borrowed = new ArrayList<>();
  private final List<Supplier<Optional<String>>> comparisons = new ArrayList<>();

  public CallBatch(GroupSession group) {
    this.group = group;
  }

  public int rank() {
    return group.rank();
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

  /** Adds one call, which runs side by side what each of these would have added. */
  public void addSideBySide(List<Consumer<CallBatch>> adders) {
    List<Call> whole = calls;
    List<List<Call>> parts = new ArrayList<>();
    for (Consumer<CallBatch> adder : adders) {
      calls = new ArrayList<>();
      adder.accept(this);
      parts.add(calls);
    }
    calls = whole;
    add(Call.all(parts));
  }

  public void copy(Span from, Span to) {
    add(new Call(Kind.COPY, from, to, null, 0, 0));
  }

  /**
   * Has each run end with a look at what its calls found out about the other ranks. If that
   * describes a difference, the run and the group fail with a mismatch.
   */
  public void compareAfterwards(Supplier<Optional<String>> difference) {
    comparisons.add(difference);
  }

  /** Has the worker keep the calls ready, for running repeatedly. */
  public Kept keep(@Nullable CallBackend stream) {
    return group.guard().keep(calls, stream);
  }

  public void run(Exchange exchange) {
    if (calls.size() == 1) {
      var unused = exchange.run(calls.get(0));
      compare();
      return;
    }
    try (Kept kept = keep(exchange.stream())) {
      run(exchange, kept, 1);
    }
  }

  public void run(Exchange exchange, Kept kept, long times) {
    exchange.run(kept, times);
    compare();
  }

  /**
   * Starts the calls, and closes this when they end. If it throws, the caller must close it. The
   * result is null.
   */
  public <R extends @Nullable Object> CompletableFuture<R> submit(Exchange exchange) {
    return UserFuture.of(exchange.submit(calls), group.guard(), thenCompare(this::close));
  }

  /** Starts runs, and calls {@code release} when they have ended, unless it throws. */
  public CompletableFuture<Void> submit(
      Exchange exchange, Kept kept, long times, Runnable release) {
    return UserFuture.of(exchange.submit(kept, times), group.guard(), thenCompare(release));
  }

  @Override
  public void close() {
    borrowed.forEach(group.scratch()::giveBack);
    borrowed.clear();
  }

  private Runnable thenCompare(Runnable release) {
    return () -> {
      release.run();
      compare();
    };
  }

  private void compare() {
    for (int index = 0; index < comparisons.size(); index++) {
      Optional<String> difference = comparisons.get(index).get();
      if (difference.isPresent()) {
        throw new MismatchException(group.guard() + ": " + difference.get());
      }
    }
  }
}
