package io.tutti.internal.coordinator.state;

import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;

/**
 * The milliseconds for which the coordinator has been able to listen.
 *
 * <p>While it is paused, or stuck on its disk, heartbeats and arrivals wait unread, and nobody may
 * be blamed for that. So a long gap between two readings counts as a short one.
 */
public final class RunningClock implements LongSupplier {
  private final LongSupplier nanoTime;
  private final long longestGapNanos;
  private long lastTickNanos;
  private long runningNanos;

  /** Takes the longest gap that counts in full: readings must normally come more often. */
  public RunningClock(LongSupplier nanoTime, long longestGapMillis) {
    this.nanoTime = nanoTime;
    this.longestGapNanos = TimeUnit.MILLISECONDS.toNanos(longestGapMillis);
    this.lastTickNanos = nanoTime.getAsLong();
  }

  @Override
  public long getAsLong() {
    long now = nanoTime.getAsLong();
    runningNanos += Math.min(now - lastTickNanos, longestGapNanos);
    lastTickNanos = now;
    return TimeUnit.NANOSECONDS.toMillis(runningNanos);
  }
}
