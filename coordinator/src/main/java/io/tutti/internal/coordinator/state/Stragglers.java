package io.tutti.internal.coordinator.state;

import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.WorkerReport;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;

/**
 * Finds the ranks that hold a job up, from the waits that its workers report. It is not stored.
 *
 * <p>Being waited for is not enough: the root of a tree is waited for by many, while it waits for a
 * slow leaf itself. So a rank's own waiting is taken off.
 */
final class Stragglers {
  /** Recent time fades by a factor of e in this long. */
  private static final double FADING_MILLIS = 10_000;

  private static final double NANOS_PER_MILLI = 1e6;

  /** Time that adds up, and its share of the recent past. */
  private static final class Time {
    private double totalMillis;
    private double share;
    private long updatedMillis;

    void add(long nanos, long nowMillis) {
      double millis = (double) Math.max(0, nanos) / NANOS_PER_MILLI;
      totalMillis += millis;
      share = share(nowMillis) + millis / FADING_MILLIS;
      updatedMillis = nowMillis;
    }

    double share(long nowMillis) {
      return share == 0
          ? 0
          : share * Math.exp((double) (updatedMillis - nowMillis) / FADING_MILLIS);
    }
  }

  private static final Time NONE = new Time();

  private final int size;
  private final LongSupplier clockMillis;
  private final Map<Integer, Time> waiting = new HashMap<>();
  private final Map<Integer, Time> awaited = new HashMap<>();

  Stragglers(int size, LongSupplier clockMillis) {
    this.size = size;
    this.clockMillis = clockMillis;
  }

  void add(int waiter, WorkerReport.Wait wait) {
    long now = clockMillis.getAsLong();
    waiting.computeIfAbsent(waiter, rank -> new Time()).add(wait.getNanos(), now);
    wait.getNanosByAwaitedRankMap()
        .forEach(
            (late, nanos) -> {
              if (late >= 0 && late < size && late != waiter) {
                awaited.computeIfAbsent(late, rank -> new Time()).add(nanos, now);
              }
            });
  }

  /** Returns the ranks, each with how much it has held up the others. */
  List<ClusterStatus.Rank> rate(List<ClusterStatus.Rank> ranks) {
    long now = clockMillis.getAsLong();
    double longestWait =
        waiting.values().stream().mapToDouble(time -> time.share(now)).max().orElse(0);
    return ranks.stream().map(rank -> rate(rank, longestWait, now)).toList();
  }

  private ClusterStatus.Rank rate(ClusterStatus.Rank rank, double longestWait, long nowMillis) {
    Time caused = awaited.getOrDefault(rank.getRank(), NONE);
    // Ranks that wait together lose that time once, so nobody has cost more than the longest wait.
    double share =
        Math.min(caused.share(nowMillis), longestWait)
            - waiting.getOrDefault(rank.getRank(), NONE).share(nowMillis);
    return rank.toBuilder()
        .setAwaitedMillis((long) caused.totalMillis)
        .setStraggling(Math.min(1, Math.max(0, share)))
        .build();
  }
}
