package io.tutti.internal.client.session;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Runs tasks that may wait for each other, on few threads.
 *
 * <p>A plain cached pool would start a thread for nearly each of the thousands of operations that
 * fail together. Here busy threads go on to the next task, and just one more is on its way whenever
 * a task is queued, in case they all block.
 */
final class Callbacks implements Executor {
  private final Executor threads;

  /** Bounded by the operations in flight. */
  private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();

  private final AtomicBoolean threadOnItsWay = new AtomicBoolean();

  /** Takes a pool that never makes a task wait for a thread. */
  Callbacks(Executor threads) {
    this.threads = threads;
  }

  @Override
  public void execute(Runnable task) {
    tasks.add(task);
    callThread();
  }

  private void callThread() {
    if (!tasks.isEmpty() && threadOnItsWay.compareAndSet(false, true)) {
      try {
        threads.execute(this::drain);
      } catch (RuntimeException | Error e) {
        threadOnItsWay.set(false);
        throw e;
      }
    }
  }

  private void drain() {
    threadOnItsWay.set(false);
    for (Runnable task = tasks.poll(); task != null; task = tasks.poll()) {
      try {
        callThread();
      } finally {
        task.run();
        // A callback's interrupt must not abort the group that the next one calls.
        var unused = Thread.interrupted();
      }
    }
  }
}
