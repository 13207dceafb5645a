package io.tutti.internal.spi;

import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Checks that parts can run side by side. */
final class PartChecks {
  /** A worker starts them all in one hold of its lock. */
  private static final int MOST_PARTS = 4096;

  // What the parts so far do.
  private final Map<Buffer, RangeSet<Long>> used = new HashMap<>();
  private final Map<Buffer, RangeSet<Long>> written = new HashMap<>();

  private PartChecks() {}

  /** Refuses too many parts, and parts that would race on the given rank. */
  static void check(List<List<Call>> parts, int rank) {
    if (parts.size() > MOST_PARTS) {
      throw new IllegalArgumentException(
          "all: %s parts are more than the limit of %s: submit them in several groups"
              .formatted(parts.size(), MOST_PARTS));
    }
    PartChecks checks = new PartChecks();
    // Parts with collectives take turns, so they count as one.
    List<Call> ordered = new ArrayList<>();
    for (List<Call> part : parts) {
      if (Call.anyOrdered(part)) {
        ordered.addAll(part);
      } else {
        checks.add(Call.leaves(part), rank);
      }
    }
    checks.add(Call.leaves(ordered), rank);
  }

  private void add(List<Call> part, int rank) {
    for (Call call : part) {
      if (meets(written, call.in()) || meets(call.writes(rank) ? used : written, call.out())) {
        throw new IllegalArgumentException(
            "all: %s shares memory with another part, and one of them writes it"
                .formatted(call.kind().method()));
      }
    }
    for (Call call : part) {
      note(used, call.in());
      note(used, call.out());
      note(written, call.writes(rank) ? call.out() : null);
    }
  }

  private static boolean meets(Map<Buffer, RangeSet<Long>> ranges, @Nullable Span span) {
    if (span == null) {
      return false;
    }
    RangeSet<Long> others = ranges.get(span.buffer());
    return others != null && others.intersects(rangeOf(span));
  }

  private static void note(Map<Buffer, RangeSet<Long>> ranges, @Nullable Span span) {
    if (span != null) {
      ranges.computeIfAbsent(span.buffer(), buffer -> TreeRangeSet.create()).add(rangeOf(span));
    }
  }

  private static Range<Long> rangeOf(Span span) {
    return Range.closedOpen(span.offset(), span.offset() + span.bytes());
  }
}
