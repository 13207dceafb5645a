package io.tutti.internal.coordinator.state;

import java.time.Duration;
import java.util.Comparator;
import java.util.NavigableSet;
import java.util.TreeSet;
import java.util.function.LongSupplier;

/** Actions that are due later, by an injected clock. */
final class Timers {
  /** As good as for ever, and far from overflow. */
  private static final long LONGEST_MILLIS = Duration.ofDays(36_500).toMillis();

  /** An action that runs once each time it is set, unless it is set again or cancelled first. */
  final class Timer {
    private final Runnable action;
    private final long order = created++;
    private long dueMillis = Long.MAX_VALUE;

    private Timer(Runnable action) {
      this.action = action;
    }

    void set(long delayMillis) {
      cancel();
      dueMillis = after(delayMillis);
      pending.add(this);
    }

    /** Sets the timer unless it is due sooner already, and tells whether it did. */
    boolean advance(long delayMillis) {
      boolean sooner = after(delayMillis) < dueMillis;
      if (sooner) {
        set(delayMillis);
      }
      return sooner;
    }

    void cancel() {
      pending.remove(this);
      dueMillis = Long.MAX_VALUE;
    }
  }

  private final LongSupplier clockMillis;
  private final NavigableSet<Timer> pending =
      new TreeSet<>(
          Comparator.<Timer>comparingLong(timer -> timer.dueMillis)
              .thenComparingLong(timer -> timer.order));
  private long created;

  Timers(LongSupplier clockMillis) {
    this.clockMillis = clockMillis;
  }

  long nowMillis() {
    return clockMillis.getAsLong();
  }

  /** Returns a timer that is not yet set. */
  Timer create(Runnable action) {
    return new Timer(action);
  }

  void runDue() {
    long now = nowMillis();
    while (!pending.isEmpty() && pending.first().dueMillis <= now) {
      Timer timer = pending.first();
      timer.cancel();
      timer.action.run();
    }
  }

  long millisUntilNext() {
    return pending.isEmpty() ? LONGEST_MILLIS : pending.first().dueMillis - nowMillis();
  }

  private long after(long delayMillis) {
    return nowMillis() + Math.min(Math.max(0, delayMillis), LONGEST_MILLIS);
  }
}
