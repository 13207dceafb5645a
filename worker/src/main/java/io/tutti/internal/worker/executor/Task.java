package io.tutti.internal.worker.executor;

import java.util.ArrayDeque;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** Something that the executor advances until it is done. */
public abstract class Task {
  /** One job's part of the queue of tasks that are awake, which all its tasks share. */
  public static final class JobTurns {
    final ArrayDeque<Task> tasks = new ArrayDeque<>();

    JobTurns() {}
  }

  private final AtomicBoolean done = new AtomicBoolean();

  /** Whether its caller waits and polls, so that the progress thread need not. */
  boolean attended;

  /** Whether it was submitted, and its submitter is expected to wait for it at once. */
  boolean expectsCaller;

  long submittedNanos;
  @Nullable Thread parkedCaller;

  /** The task whose caller, or lack of one, is also this one's. */
  Task whole = this;

  // The places that TaskQueue and Alarms keep for it.
  final JobTurns job;
  boolean awake;
  boolean queued;
  int alarmIndex;
  long alarmNanos;

  protected Task(JobTurns job) {
    this.job = job;
  }

  /** Does a bounded amount of whatever can be done now. */
  protected abstract void advance();

  /**
   * Looks at deadlines, so that nothing else needs a clock. Returns when to be called again, which
   * is at the next tick at the soonest. Waking the task brings that forward.
   */
  protected abstract long tick(long nowNanos);

  /** Returns how much of this spinning its caller may do while it waits. */
  protected int spins(int most) {
    return 0;
  }

  /** Learns the time, because the caller has begun to wait. */
  protected void noteTime(long nowNanos) {}

  /** Learns that the caller was interrupted. */
  protected void interrupt() {}

  /** Lets go of what it holds, because its worker stops. */
  protected void abandon() {}

  /** May be called without the lock. */
  public final boolean isDone() {
    return done.getAcquire();
  }

  final void setDone(boolean value) {
    done.setRelease(value);
  }
}
