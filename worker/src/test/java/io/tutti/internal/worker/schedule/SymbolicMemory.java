package io.tutti.internal.worker.schedule;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** A buffer that holds, for each run of bytes, where they came from. */
final class SymbolicMemory {
  /** As an origin: the left fold, in rank order, of every rank's input at the run's offset. */
  static final int FOLDED = -1;

  /** As an origin: never written, or the result of a wrong fold. */
  static final int JUNK = -2;

  /** Bytes that were at {@code offset} in the input of rank {@code origin}. */
  record Run(int origin, long offset, long bytes) {}

  private final TreeMap<Long, Run> runs = new TreeMap<>();

  SymbolicMemory(long bytes) {
    runs.put(0L, new Run(JUNK, 0, bytes));
  }

  /** Returns the origin of the left fold of so many of the first ranks' inputs. */
  static int prefix(int ranks) {
    return ranks == 1 ? 0 : JUNK - 1 - ranks;
  }

  /** Returns how many ranks a {@link #prefix} folds, or -1 for any other origin. */
  static int ranksIn(int origin) {
    return origin == 0 ? 1 : Math.max(-1, JUNK - 1 - origin);
  }

  /**
   * Adds a run to a list, joining it to the last if it continues that, so equal lists compare so.
   */
  static void append(List<Run> content, Run run) {
    Run last = content.isEmpty() ? null : content.getLast();
    if (last != null && last.origin == run.origin && last.offset + last.bytes == run.offset) {
      content.set(content.size() - 1, new Run(last.origin, last.offset, last.bytes + run.bytes));
    } else if (run.bytes > 0) {
      content.add(run);
    }
  }

  List<Run> read(long start, long bytes) {
    List<Run> content = new ArrayList<>(1);
    for (long at = start; at < start + bytes; ) {
      Map.Entry<Long, Run> entry = runs.floorEntry(at);
      Run run = entry.getValue();
      long skipped = at - entry.getKey();
      long length = Math.min(run.bytes - skipped, start + bytes - at);
      append(content, new Run(run.origin, run.offset + skipped, length));
      at += length;
    }
    return content;
  }

  void write(long start, List<Run> content) {
    long at = start;
    for (Run run : content) {
      if (run.bytes > 0) {
        put(at, run);
        at += run.bytes;
      }
    }
  }

  private void put(long start, Run run) {
    long end = start + run.bytes;
    Map.Entry<Long, Run> covered = runs.floorEntry(end);
    Run last = covered.getValue();
    long head = end - covered.getKey();
    runs.put(end, new Run(last.origin, last.offset + head, last.bytes - head));
    if (covered.getKey() > start) {
      runs.subMap(start, end).clear();
    }
    Map.Entry<Long, Run> before = covered.getKey() < start ? covered : runs.lowerEntry(start);
    if (before != null) {
      Run kept = before.getValue();
      runs.put(before.getKey(), new Run(kept.origin, kept.offset, start - before.getKey()));
    }
    runs.put(start, run);
  }
}
