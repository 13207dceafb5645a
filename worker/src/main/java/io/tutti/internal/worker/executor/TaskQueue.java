package io.tutti.internal.worker.executor;

import io.tutti.internal.worker.executor.Task.JobTurns;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * The tasks that are awake. Jobs take turns, and so do the tasks of each, so that a job of many
 * ranks delays another by one turn. A task that waits for an event is in no queue, so thousands of
 * those cost a pass nothing. Every change takes constant time.
 */
final class TaskQueue {
  /** The jobs that have tasks queued. */
  private final ArrayDeque<JobTurns> jobs = new ArrayDeque<>();

  private int awake;
  private int length;

  void wake(Task task) {
    if (!task.awake) {
      task.awake = true;
      awake++;
    }
    if (!task.queued) {
      task.queued = true;
      length++;
      if (task.job.tasks.isEmpty()) {
        jobs.add(task.job);
      }
      task.job.tasks.add(task);
    }
  }

  /** A task that goes to rest stays queued until its turn, and is dropped then. */
  void rest(Task task) {
    if (task.awake) {
      task.awake = false;
      awake--;
    }
  }

  int awake() {
    return awake;
  }

  /** Returns how many tasks are queued. */
  int length() {
    return length;
  }

  /** Returns the task whose turn it is, which goes to the back, or null if that one rests. */
  @Nullable Task next() {
    JobTurns job = jobs.remove();
    Task task = job.tasks.remove();
    task.queued = task.awake && job.tasks.add(task);
    length -= task.queued ? 0 : 1;
    if (!job.tasks.isEmpty()) {
      jobs.add(job);
    }
    return task.awake ? task : null;
  }

  /** Has another task go first next time, for they may compete for room in a link. */
  void rotate() {
    if (jobs.size() > 1) {
      // Not a task: it may have had no turn yet, and could be the one to lose it every time.
      jobs.add(jobs.remove());
    } else if (length > 1) {
      next();
    }
  }
}
