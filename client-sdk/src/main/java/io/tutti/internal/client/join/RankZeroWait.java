package io.tutti.internal.client.join;

import io.tutti.OperationTimeoutException;
import io.tutti.internal.client.control.CoordinatorClient;
import io.tutti.internal.client.session.RankSession.Identity;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A rank's wait for a sign of rank 0. */
final class RankZeroWait {
  private static final Logger logger = LoggerFactory.getLogger(RankZeroWait.class);
  private static final long FIRST_PAUSE_MILLIS = 20;
  private static final long LONGEST_PAUSE_MILLIS = 500;
  private static final Duration QUIET = Duration.ofSeconds(15);

  private RankZeroWait() {}

  /**
   * Looks again and again, and returns the first thing found.
   *
   * @param where completes "for rank 0 to appear" in messages
   */
  static <T> T until(
      Supplier<Optional<T>> look, Identity waiter, Supplier<String> where, Duration timeout) {
    long start = System.nanoTime();
    boolean warned = false;
    for (long pause = FIRST_PAUSE_MILLIS; ; pause = Math.min(pause * 5 / 4, LONGEST_PAUSE_MILLIS)) {
      Optional<T> found = look.get();
      if (found.isPresent()) {
        return found.get();
      }
      long waited = System.nanoTime() - start;
      if (waited >= timeout.toNanos()) {
        throw new OperationTimeoutException(
            absence(waiter, "timed out waiting", where.get()), List.of(0));
      } else if (!warned && waited > QUIET.toNanos()) {
        warned = true;
        logger.warn("{}", absence(waiter, "is still waiting", where.get()));
      }
      try {
        Thread.sleep(pause);
      } catch (InterruptedException e) {
        throw CoordinatorClient.interrupted("joining job \"" + waiter.job() + "\"", e);
      }
    }
  }

  private static String absence(Identity waiter, String verb, String where) {
    return "rank %s of job \"%s\" %s for rank 0 to appear %s"
        .formatted(waiter.rank(), waiter.job(), verb, where);
  }
}
