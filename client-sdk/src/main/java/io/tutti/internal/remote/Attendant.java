package io.tutti.internal.remote;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.tutti.internal.remote.ClientLane.Posted;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;

/**
 * Looks after one rank's shared memory while no caller does: it serves the window, and takes the
 * answers of futures that nobody waits for. It has a thread only while there is such work.
 */
final class Attendant {
  private static final Executor THREADS =
      Executors.newCachedThreadPool(
          new ThreadFactoryBuilder().setDaemon(true).setNameFormat("tutti-attendant-%d").build());

  /** Napping spares each submit the waking of a thread. Shorter naps cost ranks their cores. */
  private static final long NAP_NANOS = 500_000;

  /** How long after the last work it goes on looking for more. */
  private static final long LINGER_NANOS = 5_000_000;

  private final RankStream stream;
  private final ClientWindow window;

  /** Looked at after each nap. */
  private final Queue<Posted> watched = new ConcurrentLinkedQueue<>();

  private final AtomicBoolean called = new AtomicBoolean();
  private final AtomicBoolean running = new AtomicBoolean();

  Attendant(RankStream stream, ClientWindow window) {
    this.stream = stream;
    this.window = window;
  }

  /** Has the window served. Does not block. */
  void call() {
    called.set(true);
    start();
  }

  /** Sees that a submitted operation is answered. Does not block. */
  void watch(Posted posted) {
    watched.add(posted);
    start();
  }

  private void start() {
    if (!running.get() && running.compareAndSet(false, true)) {
      try {
        THREADS.execute(this::run);
      } catch (RuntimeException | Error e) {
        stream.lose("it could not start a thread: " + e);
      }
    }
  }

  private void run() {
    do {
      for (long lastWork = System.nanoTime(); System.nanoTime() - lastWork < LINGER_NANOS; ) {
        if (called.getAndSet(false)) {
          serve();
        } else {
          LockSupport.parkNanos(NAP_NANOS);
          lastWork = glance() ? System.nanoTime() : lastWork;
        }
      }
      running.set(false);
    } while ((called.get() || !watched.isEmpty()) && running.compareAndSet(false, true));
  }

  private void serve() {
    window.attend();
    for (long lastWork = System.nanoTime(); System.nanoTime() - lastWork < LINGER_NANOS; ) {
      glance();
      if (window.poll()) {
        lastWork = System.nanoTime();
      } else {
        Thread.yield();
      }
    }
    window.leave();
  }

  /** Returns whether there was anything to look at. */
  private boolean glance() {
    return watched.removeIf(Posted::glance) || !watched.isEmpty();
  }
}
