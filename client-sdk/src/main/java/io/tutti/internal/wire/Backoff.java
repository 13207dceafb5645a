package io.tutti.internal.wire;

import java.util.concurrent.locks.LockSupport;

/** How either end of a lane passes the time between two looks at it. */
public final class Backoff {
  /** Much longer than a time slice, or each delay would bring a slow wake-up, and so the next. */
  public static final long LIMIT_NANOS = 100_000_000;

  private static final long YIELD_NANOS = 1_000_000;

  /** A nap lengthens a wait by at most this part of it. */
  private static final int NAPS_PER_WAIT = 16;

  private Backoff() {}

  /** Pauses after so long a wait, or returns false if it is time to be woken by the stream. */
  public static boolean pause(long waitedNanos) {
    if (waitedNanos < YIELD_NANOS) {
      // Never a plain spin: the other end may be waiting for this very core.
      Thread.yield();
    } else if (waitedNanos < LIMIT_NANOS) {
      LockSupport.parkNanos(waitedNanos / NAPS_PER_WAIT);
    }
    return waitedNanos < LIMIT_NANOS;
  }
}
