package io.tutti.internal.remote;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.tutti.Receipt;
import io.tutti.internal.spi.Withdrawable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** A daemon's future, whose waiter first looks for the end itself, as a blocking call does. */
final class PolledFuture extends CompletableFuture<@Nullable Receipt> implements Withdrawable {
  private final LongConsumer poller;
  private final Runnable withdrawal;

  /** Takes what polls for at most so many nanoseconds, and what asks the worker to withdraw. */
  PolledFuture(LongConsumer poller, Runnable withdrawal) {
    this.poller = poller;
    this.withdrawal = withdrawal;
  }

  @Override
  public void withdraw() {
    withdrawal.run();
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
