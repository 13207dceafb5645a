package io.tutti.internal.remote;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.tutti.Receipt;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** A daemon's future, whose waiter first looks for the end itself, as a blocking call does. */
final class PolledFuture extends CompletableFuture<@Nullable Receipt> {
  private final LongConsumer poller;

  /** Takes what polls for at most so many nanoseconds. */
  PolledFuture(LongConsumer poller) {
    this.poller = poller;
  }

  @Override
  public @Nullable Receipt join() {
    poll(Long.MAX_VALUE);
    return super.join();
  }

  @Override
  public @Nullable Receipt get() throws InterruptedException, ExecutionException {
    poll(Long.MAX_VALUE);
    return super.get();
  }

  @Override
  public @Nullable Receipt get(long timeout, TimeUnit unit)
      throws InterruptedException, ExecutionException, TimeoutException {
    long start = System.nanoTime();
    long nanos = Math.max(0, unit.toNanos(timeout));
    poll(nanos);
    return super.get(nanos - (System.nanoTime() - start), NANOSECONDS);
  }

  private void poll(long nanos) {
    if (!isDone()) {
      poller.accept(nanos);
    }
  }
}
