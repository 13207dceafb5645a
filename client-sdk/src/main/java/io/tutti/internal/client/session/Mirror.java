package io.tutti.internal.client.session;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.tutti.internal.spi.Span;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The worker's memory that stands for one Java array in a group's submitted and planned calls.
 *
 * <p>Runs that overlap in time share it, so each finds what the one before left. The first loads
 * it, and the last one started stores it. Runs end in the order they started, as collectives do.
 */
final class Mirror {
  final Object array;
  final Span span;
  private final Consumer<Span> load;
  private final Consumer<Span> store;

  /** The programs that use it. Guarded by the group's {@link Mirrors}. */
  int holders;

  /** Set while the thread that has the group's turn runs or submits it. */
  private volatile boolean entered;

  /** The last run submitted, until that has ended. Set while holding this. */
  private volatile @Nullable Object lastRun;

  Mirror(Object array, Span span, Consumer<Span> load, Consumer<Span> store) {
    this.array = array;
    this.span = span;
    this.load = load;
    this.store = store;
  }

  /** Returns whether an unfinished call will write the array. */
  boolean isInUse() {
    return entered || lastRun != null;
  }

  void enter() {
    entered = true;
  }

  void leave() {
    entered = false;
  }

  /** Copies the array in, unless an earlier run is still to give its values. */
  synchronized void load() {
    if (lastRun == null) {
      load.accept(span);
    }
  }

  synchronized void started(Object run) {
    lastRun = run;
  }

  /** Copies a run's result to the array, unless a later run will. */
  synchronized void store(Object run) {
    if (run.equals(lastRun)) {
      store.accept(span);
      ended(run);
    }
  }

  synchronized void ended(Object run) {
    if (run.equals(lastRun)) {
      lastRun = null;
      notifyAll();
    }
  }

  /** Waits for the submitted runs, and returns whether they ended in time. */
  synchronized boolean awaitRuns(long timeoutNanos) throws InterruptedException {
    long deadline = System.nanoTime() + timeoutNanos;
    for (long left = timeoutNanos; lastRun != null && left > 0; ) {
      NANOSECONDS.timedWait(this, left);
      left = deadline - System.nanoTime();
    }
    return lastRun == null;
  }
}
