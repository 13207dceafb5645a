package io.tutti.internal.worker.executor;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Every unfinished task, in a binary heap by when it wants its next tick. The JDK's heap takes
 * linear time to remove one, and its tree allocates.
 */
final class Alarms {
  private final List<Task> heap = new ArrayList<>();

  void add(Task task, long nanos) {
    task.alarmIndex = heap.size();
    heap.add(task);
    set(task, nanos);
  }

  void set(Task task, long nanos) {
    task.alarmNanos = nanos;
    settle(task, task.alarmIndex);
  }

  void remove(Task task) {
    Task last = heap.removeLast();
    if (task.alarmIndex < heap.size()) {
      settle(last, task.alarmIndex);
    }
  }

  @Nullable Task earliest() {
    return heap.isEmpty() ? null : heap.getFirst();
  }

  /** Moves a task up or down from a place that is free. */
  private void settle(Task task, int start) {
    int index = start;
    while (index > 0 && isBefore(task, heap.get((index - 1) / 2))) {
      put(heap.get((index - 1) / 2), index);
      index = (index - 1) / 2;
    }
    for (int child = 2 * index + 1; child < heap.size(); child = 2 * index + 1) {
      child += child + 1 < heap.size() && isBefore(heap.get(child + 1), heap.get(child)) ? 1 : 0;
      if (!isBefore(heap.get(child), task)) {
        break;
      }
      put(heap.get(child), index);
      index = child;
    }
    put(task, index);
  }

  private void put(Task task, int index) {
    heap.set(index, task);
    task.alarmIndex = index;
  }

  private static boolean isBefore(Task first, Task second) {
    return first.alarmNanos - second.alarmNanos < 0;
  }
}
