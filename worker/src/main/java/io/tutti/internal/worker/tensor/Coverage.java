package io.tutti.internal.worker.tensor;

import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/** Ranges, which may overlap and repeat, as the number of them that cover each byte. */
final class Coverage {
  /** The count from each key up to the next. Neighbours differ, and it is 0 before the first. */
  private final NavigableMap<Long, Integer> counts = new TreeMap<>();

  /** Adds a range with a change of 1, and removes it with -1. */
  void change(long start, long end, int change) {
    if (start == end) {
      return;
    }
    counts.put(end, countAt(end));
    counts.put(start, countAt(start));
    counts.subMap(start, end).replaceAll((_, count) -> count + change);
    counts.remove(start, countAt(start - 1));
    counts.remove(end, countAt(end - 1));
  }

  boolean overlaps(long start, long end) {
    Long next = counts.higherKey(start);
    return countAt(start) > 0 || (next != null && next < end);
  }

  boolean isEmpty() {
    return counts.isEmpty();
  }

  private int countAt(long position) {
    Map.Entry<Long, Integer> entry = counts.floorEntry(position);
    return entry == null ? 0 : entry.getValue();
  }
}
