package io.tutti.internal.client.session;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.internal.client.session.Guard.Exchange;
import io.tutti.internal.client.session.Guard.Kept;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import java.util.ArrayList;
import java.util.Collection;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * Calls that a worker runs in order, with the scratch memory that they use. Each is checked as it
 * is added, so a bad one is refused before any is sent. One thread builds it.
 */
public final class CallBatch implements AutoCloseable {
  private final GroupSession group;
  private final Mirrors groupMirrors;
  private final List<Call> calls = new ArrayList<>();
  private final List<Span> borrowed = new ArrayList<>();
  private final IdentityHashMap<Object, Mirror> mirrors = new IdentityHashMap<>(0);

  public CallBatch(GroupSession group) {
    this.group = group;
    this.groupMirrors = group.guard().mirrors();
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

  /**
   * Returns the memory that stands for a whole Java array in a collective. See {@link Mirror}.
   *
   * @param load copies the array there
   * @param store copies it back
   */
  public Span mirror(
      Object array, DType type, long count, Consumer<Span> load, Consumer<Span> store) {
    return mirrors.computeIfAbsent(array, key -> groupMirrors.hold(key, type, count, load, store))
        .span;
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
    Collection<Mirror> used = mirrorsFor(exchange, times);
    Object run = new Object();
    try {
      for (Mirror mirror : used) {
        groupMirrors.enter(mirror);
        groupMirrors.awaitRuns(mirror, exchange.timeoutNanos());
        mirror.load();
        mirror.started(run);
      }
      exchange.run(kept, times);
      used.forEach(mirror -> mirror.store(run));
    } finally {
      for (Mirror mirror : used) {
        mirror.ended(run);
        mirror.leave();
      }
    }
  }

  /**
   * Starts the calls, and closes this when they end. If it throws, the caller must close it. The
   * result is a receipt or null.
   */
  public <R> CompletableFuture<R> submit(Exchange exchange) {
    return start(mirrorsFor(exchange, 1), () -> exchange.submit(calls), true, this::close);
  }

  /** Starts runs, and calls {@code release} when they have ended, unless it throws. */
  public CompletableFuture<Void> submit(
      Exchange exchange, Kept kept, long times, Runnable release) {
    return start(
        mirrorsFor(exchange, times), () -> exchange.submit(kept, times), false, release);
  }

  @Override
  public void close() {
    mirrors.values().forEach(groupMirrors::letGo);
    mirrors.clear();
    borrowed.forEach(group.scratch()::giveBack);
    borrowed.clear();
  }

  /** Returns the mirrors that these runs use, and takes the turn that using any needs. */
  private Collection<Mirror> mirrorsFor(Exchange exchange, long times) {
    // No runs end at once, out of order, and so must leave the arrays to the runs before them.
    Collection<Mirror> used = times == 0 ? List.of() : List.copyOf(mirrors.values());
    exchange.begin(!used.isEmpty());
    return used;
  }

  private <R> CompletableFuture<R> start(
      Collection<Mirror> used, Supplier<CompletableFuture<?>> starter, boolean hasResult, Runnable release) {
    Object run = new Object();
    try {
      for (Mirror mirror : used) {
        groupMirrors.enter(mirror);
        mirror.load();
      }
      // A refusal here leaves the arrays to the run before, so this one is marked only afterwards.
      CompletableFuture<?> started = starter.get();
      used.forEach(mirror -> mirror.started(run));
      return UserFuture.of(
          started,
          hasResult,
          group.guard(),
          () -> used.forEach(mirror -> mirror.store(run)),
          () -> {
            used.forEach(mirror -> mirror.ended(run));
            release.run();
          });
    } catch (Throwable thrown) {
      used.forEach(mirror -> mirror.ended(run));
      throw thrown;
    } finally {
      used.forEach(Mirror::leave);
    }
  }
}
