package io.tutti.internal.worker.operation;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.worker.memory.CacheLines;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.schedule.Schedule;
import io.tutti.internal.worker.schedule.Schedule.Offer;
import io.tutti.internal.worker.schedule.Schedule.Range;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Lets a Java array stand in for the tensor of an allreduce.
 *
 * <p>Peers cannot read an array, so it passes through a window of shared memory. A schedule that
 * works its way through the tensor needs only one stretch there at a time, which stays in cache.
 */
public final class ArrayWindow {
  private final int elementBytes;

  /** For each round, and for the end: where in the tensor the window then starts, and ends. */
  private final long[] starts;

  private final long[] ends;

  private @Nullable Object array;
  private ValueLayout element = ValueLayout.JAVA_BYTE;
  private int firstIndex;
  private long window;
  private int round;
  private boolean readInPlace;

  public ArrayWindow(CompiledSchedule schedule, long bytes, int elementBytes) {
    this.elementBytes = elementBytes;
    int rounds = schedule.rounds.length;
    starts = new long[rounds + 1];
    ends = new long[rounds + 1];
    long[] lowestToCome = new long[rounds + 1];
    lowestToCome[rounds] = starts[rounds] = ends[rounds] = bytes;
    for (int index = rounds - 1; index >= 0; index--) {
      lowestToCome[index] = lowestToCome[index + 1];
      for (Range range : tensorRanges(schedule.rounds[index])) {
        lowestToCome[index] = Math.min(lowestToCome[index], range.offset());
        ends[index] = Math.max(ends[index], range.offset() + range.bytes());
      }
    }
    // The window moves on wherever no later round needs anything that an earlier one used.
    for (int index = 1; index < rounds; index++) {
      boolean moves = ends[index - 1] <= lowestToCome[index];
      starts[index] = moves ? ends[index - 1] : starts[index - 1];
      ends[index] = Math.max(ends[index], ends[index - 1]);
    }
    for (int index = rounds - 1; index >= 0; index--) {
      ends[index] = starts[index] == starts[index + 1] ? ends[index + 1] : starts[index + 1];
    }
  }

  private static List<Range> tensorRanges(CompiledSchedule.Round round) {
    List<Schedule.Source> used = new ArrayList<>();
    for (Offer offer : round.offers) {
      used.add(offer.range());
    }
    for (CompiledSchedule.Take take : round.takes) {
      used.add(take.target);
      used.addAll(List.of(take.sources));
    }
    List<Range> ranges = new ArrayList<>();
    for (Schedule.Source source : used) {
      if (source instanceof Range range
          && range.space() == Schedule.Space.OUT
          && range.bytes() > 0) {
        ranges.add(range);
      }
    }
    return ranges;
  }

  /** Returns how much of the tensor is in the window at once, at most. */
  public long windowBytes() {
    long most = 0;
    for (int index = 0; index < starts.length; index++) {
      most = Math.max(most, ends[index] - starts[index]);
    }
    return most;
  }

  /** Sets the array for the next run. */
  public void attach(Object values, ValueLayout layout, int from, long windowAddress) {
    array = values;
    element = layout;
    firstIndex = from;
    window = windowAddress;
  }

  /** Lets the array be collected. */
  public void detach() {
    array = null;
  }

  /** Notes that a peer on this host reads the window itself, rather than a copy of it. */
  void noteReadInPlace() {
    readInPlace = true;
  }

  /** Returns the offset in the tensor of the window's first byte. */
  long start() {
    return starts[round];
  }

  /** Readies the window for a round, or empties it after the last. Nobody may be reading it. */
  void enter(int next) {
    if (next > 0 && starts[next] == starts[round]) {
      return;
    }
    if (next > 0) {
      MemorySegment.copy(Raw.ALL, element, window, requireNonNull(array), index(), count());
    }
    round = next;
    if (starts[round] < ends[round]) {
      if (readInPlace) {
        readInPlace = false;
        CacheLines.claim(window, ends[round] - starts[round]);
      }
      MemorySegment.copy(requireNonNull(array), index(), Raw.ALL, element, window, count());
    }
  }

  private int index() {
    return firstIndex + elements(starts[round]);
  }

  private int count() {
    return elements(ends[round] - starts[round]);
  }

  private int elements(long bytes) {
    return (int) (bytes >> Integer.numberOfTrailingZeros(elementBytes));
  }
}
