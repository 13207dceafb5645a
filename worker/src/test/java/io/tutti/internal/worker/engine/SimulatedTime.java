package io.tutti.internal.worker.engine;

import java.time.Duration;
import java.util.TreeMap;

/** A simulation's clock and events. It goes round by round, and in leaps while nothing moves. */
final class SimulatedTime {
  /** Far less than the liveness limit, within which heartbeats must still get through. */
  private static final long LONGEST_LEAP_NANOS = Duration.ofMillis(300).toNanos();

  private static final int ROUNDS_TO_QUIET = 3;

  /** After this many rounds they are brief, so that no call times out merely for its length. */
  private static final int FULL_ROUNDS = 2000;

  private static final long BRIEF_ROUND_NANOS = 50_000;

  private final Duration round;
  private final TreeMap<Long, Runnable> events = new TreeMap<>();
  private long nowNanos = 1;
  private long movedNanos = 1;
  private int rounds;
  private int idleRounds;

  SimulatedTime(Duration round) {
    this.round = round;
  }

  long now() {
    return nowNanos;
  }

  Duration rounds(int count) {
    return round.multipliedBy(count);
  }

  void after(Duration delay, Runnable event) {
    long time = nowNanos + delay.toNanos();
    while (events.putIfAbsent(time, event) != null) {
      time++;
    }
  }

  boolean hasEvents() {
    return !events.isEmpty();
  }

  /** Returns whether a leap may follow this round, so that nothing should be left to chance. */
  boolean isQuiet() {
    return idleRounds >= ROUNDS_TO_QUIET;
  }

  long quietNanos() {
    return nowNanos - movedNanos;
  }

  /** Ends a round, and runs the events that are then due. */
  void advance(boolean moved) {
    long roundNanos = ++rounds < FULL_ROUNDS ? round.toNanos() : BRIEF_ROUND_NANOS;
    long leap = moved || !isQuiet() ? roundNanos : Math.min(quietNanos(), LONGEST_LEAP_NANOS);
    nowNanos += Math.clamp(hasEvents() ? events.firstKey() - nowNanos : leap, 0, leap);
    boolean due = hasEvents() && events.firstKey() <= nowNanos;
    idleRounds = moved || due ? 0 : idleRounds + 1;
    movedNanos = moved || due ? nowNanos : movedNanos;
    while (hasEvents() && events.firstKey() <= nowNanos) {
      events.pollFirstEntry().getValue().run();
    }
  }
}
