package io.tutti.internal.client.control;

import com.google.common.collect.Comparators;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** The rules for the timeouts that users give. */
public final class Timeouts {
  /** How long a call may take unless the user says otherwise. */
  public static final Duration DEFAULT = Duration.ofMinutes(10);

  /** As good as for ever, and safe to add to a clock's nanoseconds. */
  private static final Duration LONGEST = Duration.ofDays(50 * 365);

  private Timeouts() {}

  /** Returns the timeout, shortened if it would overflow, or refuses one that is not positive. */
  public static Duration checked(@Nullable Duration timeout) {
    if (timeout == null || timeout.isNegative() || timeout.isZero()) {
      throw new IllegalArgumentException("a timeout must be positive, not " + timeout);
    }
    return Comparators.min(timeout, LONGEST);
  }
}
