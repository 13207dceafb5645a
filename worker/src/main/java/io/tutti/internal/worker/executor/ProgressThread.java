package io.tutti.internal.worker.executor;

import com.google.common.util.concurrent.Uninterruptibles;
import io.tutti.internal.worker.link.Links;
import java.util.concurrent.locks.LockSupport;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Drives the executor when no caller does, keeps its time, and drains the links of an idle worker.
 * It stays out of the way of callers, with whom it would compete for a core.
 */
public final class ProgressThread {
  private static final Logger log = LoggerFactory.getLogger(ProgressThread.class);
  private static final long TICK_MILLIS = Executor.TICK_NANOS / 1_000_000;

  /** For a long wait too, since each look starts with cold caches. */
  private static final long IDLE_TICK_MILLIS = 200;

  /**
   * For when nothing announces work: a full ring, other memory, or tasks at rest beside callers'
   * traffic.
   */
  private static final long NAP_MILLIS = 1;

  /** How long it waits for a caller to finish, and leave it something, before it sleeps. */
  private static final long STAND_BY_NANOS = 200_000;

  /** Longer than a peer's write can stay unseen after that peer has read the sleep word. */
  private static final long SETTLE_NANOS = 2_000;

  private final Executor executor;
  private final Links links;
  private final Thread thread;
  private volatile boolean stopped;
  private long tickNanos = System.nanoTime();
  private long movedNanos = tickNanos;
  private long stirredNanos = tickNanos;
  private long movement;
  private long stirrings;
  private long blockingCalls;

  public ProgressThread(Executor executor, Links links, String workerName) {
    this.executor = executor;
    this.links = links;
    thread = Thread.ofPlatform().daemon().name("tutti-progress-" + workerName).unstarted(this::run);
  }

  public void start() {
    thread.start();
  }

  /** Called without the lock. */
  public void stop() {
    stopped = true;
    links.wake();
    Uninterruptibles.joinUninterruptibly(thread);
  }

  private void run() {
    executor.lock();
    for (boolean woken = true; !stopped; ) {
      try {
        woken = step(woken);
      } catch (RuntimeException | Error e) {
        // Were this thread to end, or to keep the lock, every caller would hang.
        executor.unlock();
        log.error("the executor met an unexpected error", e);
        LockSupport.parkNanos(Executor.TICK_NANOS);
        executor.lock();
      }
    }
    executor.unlock();
  }

  /** Returns whether it slept. */
  private boolean step(boolean woken) {
    long now = System.nanoTime();
    boolean tickDue = now - tickNanos >= Executor.TICK_NANOS;
    executor.pass(woken || tickDue);
    if (tickDue) {
      executor.tick(now);
      tickNanos = now;
    }
    boolean moved = movement != executor.movement();
    movement = executor.movement();
    movedNanos = moved ? now : movedNanos;
    stirredNanos = stirrings != executor.stirrings() || links.hasUnsent() ? now : stirredNanos;
    stirrings = executor.stirrings();
    boolean dormant = now - stirredNanos >= Executor.PATIENCE_NANOS;
    boolean lively = !dormant && now - movedNanos < Executor.PATIENCE_NANOS;
    return !(executor.needsProgress() && lively && standBy(moved)) && sleep(dormant);
  }

  /** Lets others have the lock, and returns whether no caller is polling by then. */
  private boolean standBy(boolean moved) {
    executor.unlock();
    if (!moved || executor.hasWaiters()) {
      Thread.yield();
    }
    long startNanos = System.nanoTime();
    while (executor.hasDrivers() && System.nanoTime() - startNanos < STAND_BY_NANOS) {
      Thread.yield();
    }
    boolean alone = !executor.hasDrivers();
    executor.lockAfterWaiter();
    return alone;
  }

  /** Takes whether its own tasks have long been at rest, so that any traffic is the callers'. */
  private boolean sleep(boolean dormant) {
    boolean callersBusy = executor.hasDrivers() || blockingCalls != executor.blockingCalls();
    blockingCalls = executor.blockingCalls();
    boolean naps =
        (executor.needsProgress() || executor.expectsSubmitters()) && dormant && callersBusy;
    boolean inCharge = executor.needsProgress() && !executor.hasDrivers() && !naps;
    links.announceSleep(inCharge, inCharge || !callersBusy);
    if (inCharge) {
      for (long start = System.nanoTime(); System.nanoTime() - start < SETTLE_NANOS; ) {
        Thread.onSpinWait();
      }
    }
    boolean moved = executor.pass(false) || movement != executor.movement();
    if (moved && (inCharge || !callersBusy)) {
      executor.unlock();
      Thread.yield();
      executor.lockAfterWaiter();
      return false;
    }
    long alarmMillis = callersBusy ? 0 : executor.nanosToAlarm(System.nanoTime()) / 1_000_000 + 1;
    long millis =
        naps || (inCharge && (links.hasUnsent() || executor.hasAwakeTasks()))
            ? NAP_MILLIS
            : Math.clamp(alarmMillis, TICK_MILLIS, IDLE_TICK_MILLIS);
    executor.unlockToSleep(naps);
    try {
      links.sleep(millis);
    } finally {
      executor.lockAfterSleep();
    }
    return true;
  }
}
