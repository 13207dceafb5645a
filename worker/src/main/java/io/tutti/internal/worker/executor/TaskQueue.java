package io.tutti.internal.worker.executor;

import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * The tasks that are awake, which take turns. One that waits for an event is in no queue, so
 * thousands of those cost a pass nothing. Every change takes constant time.
 */
final class TaskQueue {
  /** A task that goes to rest stays here until its turn, and is dropped then. */
  private final ArrayDeque<Task> turns = new ArrayDeque<>();

  private int awake;

  void wake(Task task) {
    if (!task.awake) {
      task.awake = true;
      awake++;
    }
    if (!task.queued) {
      task.queued = true;
      turns.add(task);
    }
  }

  void rest(Task task) {
    if (task.awake) {
      task.awake = false;
      awake--;
    }
  }

  int awake() {
    return awake;
  }

  /** Returns how many calls of {@link #next} give every task a turn. */
  int length() {
    return turns.size();
  }

  /** Returns the task whose turn it is, which goes to the back, or null if that one rests. */
  @Nullable Task next() {
    Task task = turns.remove();
    task.queued = task.awake && turns.add(task);
    return task.awake ? task : null;
  }

  /** Has another task go first next time, for they may compete for room in a link. */
  void rotate() {
    if (turns.size() > 1) {
      turns.add(turns.remove());
    }
  }
}
