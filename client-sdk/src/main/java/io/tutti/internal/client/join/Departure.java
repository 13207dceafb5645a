package io.tutti.internal.client.join;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.time.Duration;
import java.util.function.Consumer;
import org.slf4j.LoggerFactory;

/**
 * Leaves the job for a program that exits without closing its world group, so that what its last
 * calls sent still arrives. A signal, or an exception that ends the joining thread, stays a death.
 */
final class Departure extends Thread {
  /** After the last thread has ended, any other is one of the program's own shutdown hooks. */
  private static final Duration WAIT_FOR_HOOKS = Duration.ofSeconds(30);

  /** After {@code System.exit}, hooks cannot be told from threads that will never end. */
  private static final Duration WAIT_AFTER_EXIT_CALL = Duration.ofSeconds(1);

  private final Runnable leave;
  private final Consumer<Throwable> onCrash;
  private final Thread joining = Thread.currentThread();
  private final UncaughtExceptionHandler earlierHandler = joining.getUncaughtExceptionHandler();
  private final UncaughtExceptionHandler handler = this::noteCrash;
  private volatile boolean calledOff;
  private volatile boolean left;
  private Thread exiting = this;

  private Departure(Runnable leave, Consumer<Throwable> onCrash) {
    super("tutti-departure");
    this.leave = leave;
    this.onCrash = onCrash;
  }

  /**
   * Has one action run at a normal exit and the other at a crash, and returns what calls that off.
   */
  static Runnable arrange(Runnable leave, Consumer<Throwable> onCrash) {
    Departure departure = new Departure(leave, onCrash);
    try {
      Runtime.getRuntime().addShutdownHook(departure);
    } catch (IllegalStateException alreadyExiting) {
      return () -> {};
    }
    departure.joining.setUncaughtExceptionHandler(departure.handler);
    return departure::callOff;
  }

  /** The thread that starts the hooks is the one that began the exit. */
  @Override
  public synchronized void start() {
    exiting = Thread.currentThread();
    super.start();
  }

  @Override
  public void run() {
    if (calledOff || exiting.getName().matches("SIG[A-Z]+ handler")) {
      return;
    }
    try {
      awaitOtherHooks();
      leave.run();
    } catch (InterruptedException | RuntimeException e) {
      LoggerFactory.getLogger(Departure.class).warn("leaving the job at exit: {}", e.getMessage());
    }
  }

  /** They run beside this one, and may make last calls or close the group themselves. */
  private void awaitOtherHooks() throws InterruptedException {
    boolean returned = exiting.getName().equals("DestroyJavaVM");
    long deadlineNanos =
        System.nanoTime() + (returned ? WAIT_FOR_HOOKS : WAIT_AFTER_EXIT_CALL).toNanos();
    while (exiting.getState() != State.WAITING && System.nanoTime() - deadlineNanos < 0) {
      Thread.sleep(1); // until it has started them all
    }
    for (Thread other : Thread.getAllStackTraces().keySet()) {
      if (!other.isDaemon() && !other.equals(exiting) && !(other instanceof Departure)) {
        NANOSECONDS.timedJoin(other, deadlineNanos - System.nanoTime());
      }
    }
  }

  private void noteCrash(Thread thread, Throwable thrown) {
    calledOff = true;
    try {
      if (!left) {
        onCrash.accept(thrown);
      }
    } finally {
      earlierHandler.uncaughtException(thread, thrown);
    }
  }

  private void callOff() {
    left = true;
    if (handler.equals(joining.getUncaughtExceptionHandler())) {
      joining.setUncaughtExceptionHandler(earlierHandler);
    }
    try {
      Runtime.getRuntime().removeShutdownHook(this);
    } catch (IllegalStateException alreadyExiting) {
      calledOff = true;
    }
  }
}
