package io.tutti.internal.worker.link.tcp;

import java.time.Duration;

/**
 * How much a socket may hold that it has not begun to send: about what its link carries in 10 ms.
 *
 * <p>Every later frame waits behind those bytes, and the kernel would take megabytes whatever the
 * link's rate. Bytes in flight do not count, so a long link stays full.
 */
final class UnsentLimit {
  /** The kernel takes this much in one piece anyway. */
  static final int LEAST_BYTES = 64 << 10;

  private static final int MOST_BYTES = 64 << 20;
  private static final long PERIOD_NANOS = Duration.ofMillis(10).toNanos();

  private int bytes = LEAST_BYTES;
  private long periodStartNanos;
  private long ackedAtPeriodStart;

  UnsentLimit(long nowNanos) {
    periodStartNanos = nowNanos;
  }

  int bytes() {
    return bytes;
  }

  /** Takes the socket's own counts, and returns whether the limit has changed. */
  boolean update(long nowNanos, long ackedBytes, long unsentBytes) {
    int before = bytes;
    double periods = (double) (nowNanos - periodStartNanos) / PERIOD_NANOS;
    long carriedBytes = (long) ((ackedBytes - ackedAtPeriodStart) / Math.max(1, periods));
    if (periods >= 1) {
      periodStartNanos = nowNanos;
      ackedAtPeriodStart = ackedBytes;
      // A link that carried little is slow only if more was waiting. Otherwise it was idle.
      if (unsentBytes > 2 * carriedBytes) {
        bytes = Math.max(LEAST_BYTES, bytes / 2);
      }
    }
    bytes = Math.clamp(Long.highestOneBit(carriedBytes), bytes, MOST_BYTES);
    return bytes != before;
  }
}
