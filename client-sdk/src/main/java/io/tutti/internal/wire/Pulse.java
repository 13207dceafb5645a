package io.tutti.internal.wire;

import java.time.Duration;

/**
 * One side's account of a stream's liveness: when to ping, and when to give the other side up.
 *
 * <p>Time is counted in ticks of the caller's timer, not read from a clock. A process that was
 * itself paused has missed its ticks, so it does not blame the other side for that silence.
 */
public final class Pulse {
  /** A delay between the end of one {@link #tick} and the next that suits any limit. */
  public static final long TICK_MILLIS = 100;

  private static final long LONG_TICK_MILLIS = 500;
  private static final long LONG_LIMIT_MILLIS = 10_000;
  private static final long MOST_MILLIS_BETWEEN_PINGS = 1000;

  /** What to do after a tick. */
  public enum Verdict {
    WAIT,
    PING,
    GIVE_UP
  }

  private volatile boolean heard;
  private long silentMillis;
  private long millisSincePing;

  /** Returns the longest delay that suits a limit. Waking up is most of an idle worker's work. */
  public static long tickMillis(Duration liveness) {
    return liveness.toMillis() < LONG_LIMIT_MILLIS ? TICK_MILLIS : LONG_TICK_MILLIS;
  }

  /** Records that something arrived. Called from any thread. */
  public void hear() {
    heard = true;
  }

  /** Counts one tick. Called from one thread. */
  public Verdict tick(Duration liveness, long tickMillis) {
    long limitMillis = liveness.toMillis();
    long pingTicks = limitMillis / 10 / TICK_MILLIS + 1;
    long pingMillis = Math.min(pingTicks * TICK_MILLIS, MOST_MILLIS_BETWEEN_PINGS);
    silentMillis += tickMillis;
    millisSincePing += tickMillis;
    if (heard) {
      heard = false;
      silentMillis = 0;
    } else if (silentMillis > limitMillis + pingMillis) {
      // The other side may have paused just before a ping, so silence counts from when one was due.
      return Verdict.GIVE_UP;
    }
    if (millisSincePing < pingMillis) {
      return Verdict.WAIT;
    }
    millisSincePing = 0;
    return Verdict.PING;
  }
}
