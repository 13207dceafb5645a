package io.tutti.internal.worker.cuda;

import com.google.common.util.concurrent.Uninterruptibles;
import io.tutti.TuttiException;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * Serves one GPU's {@link WorkQueue}s, so that the executor never enters the driver. Any call there
 * may wait: while one thread loads a kernel or frees memory, the driver can keep its context locked
 * until all the application's work is done.
 */
final class DriverThread {
  /** It stays awake this long after work has moved, since waking costs more than a small copy. */
  private static final long AWAKE_NANOS = 1_000_000;

  private static final long NAP_NANOS = 50_000;

  private final Context context;
  private final Thread thread;
  private List<WorkQueue> queues = List.of();
  private volatile boolean asleep;
  private volatile boolean stopped;

  DriverThread(Context context) {
    this.context = context;
    thread = Thread.ofPlatform().daemon().name("tutti-driver " + context.name).unstarted(this::run);
  }

  void start(WorkQueue... served) {
    queues = List.of(served);
    thread.start();
  }

  void wake() {
    if (asleep) {
      LockSupport.unpark(thread);
    }
  }

  private void run() {
    for (long movedNanos = System.nanoTime(); !stopped && !context.hasFailed(); ) {
      if (serveAll()) {
        movedNanos = System.nanoTime();
      } else if (System.nanoTime() - movedNanos < AWAKE_NANOS) {
        Thread.yield();
      } else {
        rest();
      }
    }
  }

  private boolean serveAll() {
    boolean moved = false;
    for (WorkQueue queue : queues) {
      try {
        moved |= queue.serve();
      } catch (TuttiException | OutOfMemoryError e) {
        // A refusal or a full heap may pass, and calls have deadlines. A fault ends this thread.
      } catch (RuntimeException | Error e) {
        context.fail("its work could not be queued: " + e);
      }
    }
    return moved;
  }

  private void rest() {
    asleep = true;
    if (queues.stream().anyMatch(WorkQueue::isBusy)) {
      LockSupport.parkNanos(NAP_NANOS);
    } else if (!stopped) {
      LockSupport.park(this);
    }
    asleep = false;
  }

  void stop() {
    stopped = true;
    LockSupport.unpark(thread);
    Uninterruptibles.joinUninterruptibly(thread);
  }
}
