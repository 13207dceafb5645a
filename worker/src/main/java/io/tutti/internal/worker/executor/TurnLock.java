package io.tutti.internal.worker.executor;

import java.lang.invoke.ConstantBootstraps;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/**
 * A lock for a holder that polls, and gives way as soon as anyone waits. Not reentrant.
 *
 * <p>A JDK lock would park its waiters, whose waking takes as long as a hundred small operations,
 * and would pay for a fence at each release.
 */
final class TurnLock {
  private static final int ACTIVE_WAITERS = 4;
  private static final int SPINS = 64;
  private static final int YIELDS = 256;
  private static final long PAUSE_NANOS = 50_000;

  private static final VarHandle HELD =
      ConstantBootstraps.fieldVarHandle(
          MethodHandles.lookup(), "held", VarHandle.class, TurnLock.class, boolean.class);

  /** An atomic object would be one more load away. */
  private volatile boolean held;

  private final AtomicInteger waiters = new AtomicInteger();

  /** Hundreds that all waited actively would leave the holder no CPU, so most sleep here. */
  private final Semaphore queue = new Semaphore(ACTIVE_WAITERS, true);

  void lock() {
    if (!take()) {
      queue.acquireUninterruptibly();
      waitForTurn();
      queue.release();
    }
  }

  private boolean take() {
    return HELD.compareAndSet(this, false, true);
  }

  private void waitForTurn() {
    waiters.incrementAndGet();
    for (long tries = 0; held || !take(); tries++) {
      pause(tries);
    }
    waiters.decrementAndGet();
  }

  /**
   * Takes the lock once a thread that waits for it has had it. On a busy machine a waiter rarely
   * runs at the moment of a release, and a poller that did not stand back would starve it.
   */
  void lockAfterWaiter() {
    for (long tries = 0; hasWaiters() && !held; tries++) {
      pause(tries);
    }
    if (!take()) {
      waitForTurn();
    }
  }

  private static void pause(long tries) {
    if (tries < SPINS) {
      Thread.onSpinWait();
    } else if (tries < SPINS + YIELDS) {
      Thread.yield();
    } else {
      LockSupport.parkNanos(PAUSE_NANOS);
    }
  }

  /** Takes the lock only if nobody holds it or waits for it. */
  boolean tryLock() {
    return !hasWaiters() && !held && take();
  }

  boolean hasWaiters() {
    return waiters.get() > 0;
  }

  void unlock() {
    HELD.setRelease(this, false);
  }
}
