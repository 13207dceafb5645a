package io.tutti.internal.client.session;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Withdrawable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * An operation's future as users get it. Its callbacks may block, and once it is done nothing more
 * is written: whatever would complete it early first aborts the group, or withdraws a receive, and
 * waits for the worker.
 */
final class UserFuture<R> extends CompletableFuture<R> {
  private static final Executor CALLBACKS =
      new Callbacks(
          Executors.newCachedThreadPool(
              new ThreadFactoryBuilder()
                  .setDaemon(true)
                  .setNameFormat("tutti-callback-%d")
                  .build()));

  private final CompletableFuture<?> operation;
  private final boolean hasResult;

  /** The operation, if it is one receive. */
  private final @Nullable Withdrawable receive;

  private final Guard guard;
  private final Runnable release;

  /** The threads that wait on the operation itself. While there is one, it takes the last steps. */
  private final AtomicInteger waiters = new AtomicInteger();

  private final AtomicBoolean ending = new AtomicBoolean();

  /** Won by the operation's end or by its user, whose abort would otherwise outrun them. */
  private final AtomicBoolean settled = new AtomicBoolean();

  /** Completes once nothing more is written for the operation, with whether it was withdrawn. */
  private final CompletableFuture<Boolean> ended = new CompletableFuture<>();

  private UserFuture(
      CompletableFuture<?> operation, @Nullable Kind kind, Guard guard, Runnable release) {
    this.operation = operation;
    this.hasResult = kind != null;
    this.receive = kind == Kind.RECV && operation instanceof Withdrawable it ? it : null;
    this.guard = guard;
    this.release = release;
  }

  /** Follows a back end's future for one call, whose result is an {@code R}. */
  static <R> CompletableFuture<R> ofCall(CompletableFuture<?> operation, Kind kind, Guard guard) {
    return follow(new UserFuture<>(operation, kind, guard, () -> {}));
  }

  /**
   * Follows a back end's future, and gives null.
   *
   * @param release runs once the operation has ended, however it ends
   */
  static <R> CompletableFuture<R> of(
      CompletableFuture<?> operation, Guard guard, Runnable release) {
    return follow(new UserFuture<>(operation, null, guard, release));
  }

  /** Any failure fails the group, since later calls may be queued behind this one. */
  private static <R> CompletableFuture<R> follow(UserFuture<R> future) {
    CompletableFuture<?> operation = future.operation;
    if (operation.isDone()) {
      // Nobody can have added a callback yet, so this needs no other thread.
      future.end();
    } else {
      var unused =
          operation.whenComplete(
              (result, thrown) -> {
                if (future.waiters.get() == 0) {
                  future.endOnPool();
                }
              });
    }
    return future;
  }

  /** Follows a blocking call that has no result, and that the group's failure ends. */
  static <R> CompletableFuture<R> ofWait(Runnable wait, Guard guard) {
    return of(CompletableFuture.runAsync(wait, CALLBACKS), guard, () -> {});
  }

  @Override
  public R join() {
    if (!isDone()) {
      waiters.incrementAndGet();
      try {
        operation.join();
      } catch (CompletionException | CancellationException e) {
        // This future reports it, once the group has failed.
      } finally {
        stopWaiting();
      }
    }
    return super.join();
  }

  @Override
  public R get() throws InterruptedException, ExecutionException {
    if (!isDone()) {
      waiters.incrementAndGet();
      try {
        operation.get();
      } catch (ExecutionException | CancellationException e) {
        // As in join.
      } finally {
        stopWaiting();
      }
    }
    return super.get();
  }

  @Override
  public R get(long timeout, TimeUnit unit)
      throws InterruptedException, ExecutionException, TimeoutException {
    long start = System.nanoTime();
    if (!isDone()) {
      waiters.incrementAndGet();
      try {
        operation.get(timeout, unit);
      } catch (ExecutionException | CancellationException e) {
        // As in join.
      } finally {
        stopWaiting();
      }
    }
    return super.get(Math.max(0, unit.toNanos(timeout)) - (System.nanoTime() - start), NANOSECONDS);
  }

  private void stopWaiting() {
    // Once the operation is done the count stays up, so that a late notice wakes no thread.
    if (!operation.isDone()) {
      waiters.decrementAndGet();
    }
    if (!operation.isDone()) {
      return;
    }
    if (getNumberOfDependents() == 0) {
      end();
    } else {
      // A callback may wait for what this thread does next.
      endOnPool();
    }
  }

  private void endOnPool() {
    try {
      CALLBACKS.execute(this::end);
    } catch (RuntimeException | Error noThread) {
      end();
    }
  }

  @Override
  public boolean cancel(boolean mayInterruptIfRunning) {
    stop("was cancelled");
    return super.cancel(mayInterruptIfRunning);
  }

  @Override
  public boolean complete(R value) {
    stop("was completed by its user");
    return super.complete(value);
  }

  @Override
  public boolean completeExceptionally(Throwable failure) {
    stop("was failed with " + requireNonNull(failure));
    return super.completeExceptionally(failure);
  }

  @Override
  public void obtrudeValue(R value) {
    stop("was completed by its user");
    super.obtrudeValue(value);
  }

  @Override
  public void obtrudeException(Throwable failure) {
    stop("was failed with " + requireNonNull(failure));
    super.obtrudeException(failure);
  }

  @Override
  public CompletableFuture<R> completeAsync(Supplier<? extends R> supplier, Executor executor) {
    var unused =
        CompletableFuture.<R>supplyAsync(requireNonNull(supplier)::get, executor)
            .whenComplete(
                (value, thrown) -> {
                  if (thrown == null) {
                    complete(value);
                  } else {
                    completeExceptionally(thrown);
                  }
                });
    return this;
  }

  @Override
  public CompletableFuture<R> orTimeout(long timeout, TimeUnit unit) {
    return after(timeout, unit, () -> super.completeExceptionally(new TimeoutException()));
  }

  @Override
  public CompletableFuture<R> completeOnTimeout(R value, long timeout, TimeUnit unit) {
    return after(timeout, unit, () -> super.complete(value));
  }

  /** Waiting for the worker would hold up the JVM's one timer thread, so that only hands over. */
  private CompletableFuture<R> after(long timeout, TimeUnit unit, Runnable completion) {
    CompletableFuture<Boolean> expired =
        new CompletableFuture<Boolean>().completeOnTimeout(true, timeout, unit);
    var unusedTimer = expired.thenRunAsync(() -> expire(completion), CALLBACKS);
    // Cancelling frees the timer's entry, and runs nothing.
    var unusedEnd = ended.thenRun(() -> expired.cancel(false));
    return this;
  }

  private void expire(Runnable completion) {
    stop("timed out");
    completion.run();
  }

  /** Returns once the operation writes no more, and if it has an outcome already, that is set. */
  private void stop(String how) {
    if (receive == null && settled.compareAndSet(false, true)) {
      guard.abort(new CancellationException("an operation's future " + how));
      var unused = ended.join();
    } else if (receive == null || !withdraw(receive)) {
      var unused = handle((result, thrown) -> true).join();
    }
  }

  /** A receive that is matched already runs to its end, or else its message would be lost. */
  private boolean withdraw(Withdrawable waiting) {
    if (!operation.isDone()) {
      waiting.withdraw();
    }
    return ended.join();
  }

  // The caller of the factory vouches for the type. An operation without a result gives null.
  @SuppressWarnings({"unchecked", "NullAway"})
  private void end() {
    if (!ending.compareAndSet(false, true)) {
      return;
    }
    Object result = null;
    Throwable failure = null;
    try {
      result = operation.getNow(null);
    } catch (Throwable thrown) {
      boolean wrapped = thrown instanceof CompletionException && thrown.getCause() != null;
      failure = wrapped ? thrown.getCause() : thrown;
    }
    try {
      if (failure != null) {
        guard.fail(failure);
      }
      release.run();
    } catch (Throwable late) {
      failure = failure == null ? late : failure;
      guard.fail(failure);
    }
    boolean withdrawn = receive != null && failure == null && result == null;
    ended.complete(withdrawn);
    if (withdrawn || !settled.compareAndSet(false, true)) {
      return;
    }
    if (failure == null) {
      super.complete(hasResult ? (R) result : null);
    } else {
      super.completeExceptionally(failure);
    }
  }
}
