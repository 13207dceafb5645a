package io.tutti.internal.coordinator.state;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;

/** Keeps the names of a job's open groups apart, so that a message can tell which it means. */
final class GroupNames {
  private final Multiset<String> taken = HashMultiset.create();
  private long lastNumber = 1;

  /** Returns the name, with a number if an open group has it. */
  String free(String wanted) {
    String name = wanted;
    while (taken.contains(name)) {
      name = wanted + " #" + ++lastNumber;
    }
    return name;
  }

  void take(String name) {
    taken.add(name);
  }

  void release(String name) {
    taken.remove(name);
  }
}
