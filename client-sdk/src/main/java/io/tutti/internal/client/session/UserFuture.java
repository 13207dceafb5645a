package io.tutti.internal.client.session;

import static java.util.Objects.requireNonNull;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * An operation's future as users get it. Its callbacks may block, and once it is done nothing more
 * is written: whatever would complete it early first aborts the group, and waits for the worker.
 */
final class UserFuture<R> extends CompletableFuture<R> {
  private static final Executor CALLBACKS =
      new Callbacks(
          Executors.newCachedThreadPool(
              new ThreadFactoryBuilder()
                  .setDaemon(true)
                  .setNameFormat("tutti-callback-%d")
                  .build()));

  private final Guard guard;
  private final Runnable finish;
  private final Runnable release;

  /** Won by the operation's end or by its user, whose abort would otherwise outrun them. */
  private final AtomicBoolean settled = new AtomicBoolean();

  /** Completes once nothing more is written for the operation. */
  private final CompletableFuture<Boolean> ended = new CompletableFuture<>();

  private UserFuture(Guard guard, Runnable finish, Runnable release) {
    this.guard = guard;
    this.finish = finish;
    this.release = release;
  }

  /**
   * Follows a back end's future, whose result must be an {@code R}. Any failure fails the group,
   * since later calls may be queued behind this one.
   *
   * @param finish is the last step of an operation that has succeeded so far
   * @param release runs once the operation has ended, however it ends
   */
  static <R> CompletableFuture<R> of(
      CompletableFuture<?> operation, Guard guard, Runnable finish, Runnable release) {
    UserFuture<R> future = new UserFuture<>(guard, finish, release);
    // Nobody can have added a callback yet, so a finished operation needs no other thread.
    Executor executor = operation.isDone() ? Runnable::run : CALLBACKS;
    var unused =
        operation
            .whenCompleteAsync(future::end, executor)
            .whenComplete(
                (result, thrown) -> {
                  if (!future.ended.isDone()) {
                    // No thread could be started for the last steps.
                    future.end(null, thrown);
                  }
                });
    return future;
  }

  /** Follows a blocking call that has no result, and that the group's failure ends. */
  static <R> CompletableFuture<R> ofWait(Runnable wait, Guard guard) {
    return of(CompletableFuture.runAsync(wait, CALLBACKS), guard, () -> {}, () -> {});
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
    if (settled.compareAndSet(false, true)) {
      guard.abort(new CancellationException("an operation's future " + how));
      var unused = ended.join();
    } else {
      var unused = handle((result, thrown) -> true).join();
    }
  }

  // The caller of the factory vouches for the type. An operation without a result gives null.
  @SuppressWarnings({"unchecked", "NullAway"})
  private void end(@Nullable Object result, @Nullable Throwable thrown) {
    boolean wrapped = thrown instanceof CompletionException && thrown.getCause() != null;
    Throwable failure = wrapped ? thrown.getCause() : thrown;
    try {
      try {
        if (failure == null) {
          finish.run();
        } else {
          guard.fail(failure);
        }
      } finally {
        release.run();
      }
    } catch (Throwable late) {
      failure = failure == null ? late : failure;
      guard.fail(failure);
    }
    ended.complete(true);
    if (!settled.compareAndSet(false, true)) {
      return;
    }
    if (failure == null) {
      super.complete((R) result);
    } else {
      super.completeExceptionally(failure);
    }
  }
}
