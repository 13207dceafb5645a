package io.tutti.internal.timeline;

import static java.util.Comparator.comparing;
import static java.util.Comparator.comparingLong;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import io.tutti.internal.client.trace.TraceFile;
import io.tutti.internal.client.trace.TraceFormat.Sample;
import java.time.Duration;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Turns the times of some ranks into the coordinator's. Processes of one host have one clock, so
 * they share all their samples, and their calls keep their exact order.
 */
final class SharedClock {
  /** Of the samples in each such stretch, the one with the least room for error is used. */
  private static final long STRETCH_NANOS = Duration.ofMinutes(1).toNanos();

  /** The most that a clock gains on another, by NTP's bound. */
  private static final double MOST_DRIFT = 500e-6;

  private final NavigableMap<Long, Sample> best = new TreeMap<>();

  private SharedClock() {}

  static Map<TraceFile, SharedClock> of(List<TraceFile> files) {
    ListMultimap<String, SharedClock> byHost = ArrayListMultimap.create();
    IdentityHashMap<TraceFile, SharedClock> clocks = new IdentityHashMap<>();
    // One with no sample can only trust its host's clock, so it comes last.
    for (TraceFile file :
        files.stream().sorted(comparing(each -> each.samples().isEmpty())).toList()) {
      List<SharedClock> known = byHost.get(file.owner().hostId());
      SharedClock clock = known.stream().filter(each -> each.fits(file)).findFirst().orElse(null);
      if (clock == null) {
        clock = new SharedClock();
        known.add(clock);
      }
      file.samples().forEach(clock::add);
      clocks.put(file, clock);
    }
    return clocks;
  }

  /** Returns nanoseconds since 1970, interpolated between the nearest samples. */
  long convert(long nanos) {
    Sample before = around(nanos, true);
    Sample after = around(nanos, false);
    if (before == null || after == null) {
      return nanos
          + (before != null ? before.offsetNanos() : after != null ? after.offsetNanos() : 0);
    }
    double part = (double) (nanos - before.nanos()) / (double) (after.nanos() - before.nanos());
    return nanos
        + before.offsetNanos()
        + (long) (part * (double) (after.offsetNanos() - before.offsetNanos()));
  }

  /** A container may have a clock of its own, which shows in samples that cannot both be true. */
  private boolean fits(TraceFile file) {
    return file.samples().stream()
        .limit(1)
        .allMatch(
            sample -> {
              Sample near =
                  Collections.min(
                      best.values(),
                      comparingLong(each -> Math.abs(each.nanos() - sample.nanos())));
              double slack =
                  MOST_DRIFT * (double) Math.abs(near.nanos() - sample.nanos())
                      + (double) (near.roundTripNanos() + sample.roundTripNanos());
              return (double) Math.abs(near.offsetNanos() - sample.offsetNanos()) <= slack;
            });
  }

  private void add(Sample sample) {
    Map<Long, Sample> rivals =
        best.subMap(sample.nanos() - STRETCH_NANOS, sample.nanos() + STRETCH_NANOS);
    if (rivals.values().stream()
        .allMatch(rival -> sample.roundTripNanos() < rival.roundTripNanos())) {
      rivals.clear();
      best.put(sample.nanos(), sample);
    }
  }

  private @Nullable Sample around(long nanos, boolean before) {
    Map.Entry<Long, Sample> entry = before ? best.floorEntry(nanos) : best.higherEntry(nanos);
    return entry == null ? null : entry.getValue();
  }
}
