package io.tutti.internal.worker.cuda;

import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.LongConsumer;

/** How a caller waits for a GPU. The driver's own waits have no deadline, and hold a carrier. */
final class Polling {
  /** Covers a small copy. */
  private static final long AWAKE_NANOS = 200_000;

  private static final long PAUSE_NANOS = 100_000;

  private Polling() {}

  /** Takes what is told how long it has waited, before each pause, and may throw. */
  static void until(BooleanSupplier condition, LongConsumer beforePause) {
    for (long start = System.nanoTime(); !condition.getAsBoolean(); ) {
      long waitedNanos = System.nanoTime() - start;
      if (waitedNanos < AWAKE_NANOS) {
        Thread.yield();
      } else {
        beforePause.accept(waitedNanos);
        LockSupport.parkNanos(PAUSE_NANOS);
      }
    }
  }
}
