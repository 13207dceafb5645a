package io.tutti.internal.client.join;

import com.google.common.util.concurrent.Uninterruptibles;
import io.tutti.internal.spi.Embedding;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Stops rank 0's coordinator once the other ranks, whose store it holds, have no use for it. */
public final class Retirement {
  public static final Duration UNLIMITED = Duration.ofDays(100 * 365);

  private static final Logger logger = LoggerFactory.getLogger(Retirement.class);
  private static final Set<Thread> WAITERS = ConcurrentHashMap.newKeySet();

  private Retirement() {}

  /**
   * Returns within the limit. If ranks still run then, a thread that keeps the JVM alive waits on.
   */
  static void stopWhenIdle(Embedding.Coordinator server, String job, Duration limit) {
    if (server.awaitIdle(limit) || Thread.currentThread().isInterrupted()) {
      server.close();
      return;
    }
    logger.info("rank 0 has left job \"{}\", and its process stays to serve the other ranks", job);
    Thread waiter =
        new Thread(
            () -> {
              try (server) {
                var unused = server.awaitIdle(UNLIMITED);
              } finally {
                WAITERS.remove(Thread.currentThread());
              }
            },
            "tutti-retirement");
    waiter.setDaemon(false);
    WAITERS.add(waiter);
    waiter.start();
  }

  /** Waits up to the limit for each coordinator that has stayed, and tells whether all stopped. */
  public static boolean awaitAll(Duration limit) {
    WAITERS.forEach(waiter -> Uninterruptibles.joinUninterruptibly(waiter, limit));
    return WAITERS.isEmpty();
  }
}
