package io.tutti.internal.worker.memory;

import static java.util.Objects.requireNonNull;

import java.util.Comparator;
import java.util.Map;
import java.util.NavigableMap;
import java.util.NavigableSet;
import java.util.TreeMap;
import java.util.TreeSet;

/** The free parts of a heap's slabs, by address. Every change takes logarithmic time. */
final class FreeRanges {
  /** What {@link #take} returns if no range is long enough. */
  static final long NONE = 0;

  private record Gap(long start, long bytes) {}

  private final NavigableMap<Long, Gap> byStart = new TreeMap<>();
  private final NavigableSet<Gap> byLength =
      new TreeSet<>(Comparator.comparingLong(Gap::bytes).thenComparingLong(Gap::start));

  /** Returns the start of this many bytes, from the range that they fit best. */
  long take(long bytes) {
    Gap best = byLength.ceiling(new Gap(NONE, bytes));
    if (best == null) {
      return NONE;
    }
    remove(best);
    if (best.bytes > bytes) {
      insert(new Gap(best.start + bytes, best.bytes - bytes));
    }
    return best.start;
  }

  /** Adds a range, and joins it to its neighbours. A header keeps two slabs' ranges apart. */
  void add(long start, long bytes) {
    long first = start;
    long end = start + bytes;
    Map.Entry<Long, Gap> before = byStart.lowerEntry(start);
    if (before != null && before.getKey() + before.getValue().bytes == start) {
      first = before.getKey();
      remove(before.getValue());
    }
    Gap after = byStart.get(end);
    if (after != null) {
      end += after.bytes;
      remove(after);
    }
    insert(new Gap(first, end - first));
  }

  /** Returns the length of the range that starts here, or 0. */
  long bytesAt(long start) {
    Gap gap = byStart.get(start);
    return gap == null ? 0 : gap.bytes;
  }

  void removeAt(long start) {
    remove(requireNonNull(byStart.get(start)));
  }

  private void insert(Gap gap) {
    byStart.put(gap.start, gap);
    byLength.add(gap);
  }

  private void remove(Gap gap) {
    byStart.remove(gap.start);
    byLength.remove(gap);
  }
}
