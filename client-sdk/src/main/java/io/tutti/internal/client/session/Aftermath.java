package io.tutti.internal.client.session;

import io.tutti.internal.client.control.CoordinatorClient;
import io.tutti.internal.proto.Failure;
import java.lang.Thread.UncaughtExceptionHandler;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Blames a job for an exception that ends a thread just after that thread has left the job.
 * Try-with-resources closes a group without saying that an exception is on its way, so only then
 * does it show.
 */
public final class Aftermath implements UncaughtExceptionHandler {
  private static final Duration SOON = Duration.ofSeconds(10);

  private final Troubles troubles;
  private final Supplier<CoordinatorClient> reconnector;
  private final UncaughtExceptionHandler earlier =
      Thread.currentThread().getUncaughtExceptionHandler();
  private final long leftNanos = System.nanoTime();

  private Aftermath(Troubles troubles, Supplier<CoordinatorClient> reconnector) {
    this.troubles = troubles;
    this.reconnector = reconnector;
  }

  /** Watches this thread for the rank that it has just closed, in place of any earlier one. */
  static void watch(Troubles troubles, Supplier<CoordinatorClient> reconnector) {
    callOff();
    Thread.currentThread().setUncaughtExceptionHandler(new Aftermath(troubles, reconnector));
  }

  /** Notes that this thread has moved on to another job. */
  public static void callOff() {
    Thread thread = Thread.currentThread();
    if (thread.getUncaughtExceptionHandler() instanceof Aftermath watching) {
      thread.setUncaughtExceptionHandler(watching.earlier);
    }
  }

  @Override
  public void uncaughtException(Thread thread, Throwable thrown) {
    try {
      Optional<Failure> told = troubles.unmended();
      troubles.addCrash(thrown);
      if (System.nanoTime() - leftNanos < SOON.toNanos() && !troubles.unmended().equals(told)) {
        try (CoordinatorClient coordinator = reconnector.get()) {
          troubles.tell(coordinator);
        }
      }
    } finally {
      earlier.uncaughtException(thread, thrown);
    }
  }
}
