package io.tutti.internal.coordinator.state;

import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.WorkerReport;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntToDoubleFunction;
import java.util.function.LongSupplier;

/**
 * Finds the ranks that hold a job up, from the waits that its workers report. It is not stored.
 *
 * <p>Being waited for is not enough: the root of a tree is waited for by many, while it waits for a
 * slow leaf itself. So a rank's own waiting is taken off.
 */
final class Stragglers {
  /** A smaller share is the jitter of a healthy job. */
  private static final double NOTICEABLE = 0.1;

  private static final double NANOS_PER_MILLI = 1e6;

  /** How far back a share looks: its time fades by a factor of e in this long. */
  private enum Span {
    RECENT(10_000),
    /** As short as reports that come each second allow. */
    PRESENT(1500);

    final double fadingMillis;

    Span(double fadingMillis) {
      this.fadingMillis = fadingMillis;
    }
  }

  /** Time that adds up, and its share of each span. */
  private static final class Time {
    private final double[] shares = new double[Span.values().length];
    private double totalMillis;
    private long updatedMillis;

    void add(long nanos, long nowMillis) {
      double millis = (double) Math.max(0, nanos) / NANOS_PER_MILLI;
      totalMillis += millis;
      for (Span span : Span.values()) {
        shares[span.ordinal()] = share(span, nowMillis) + millis / span.fadingMillis;
      }
      updatedMillis = nowMillis;
    }

    double share(Span span, long nowMillis) {
      double share = shares[span.ordinal()];
      return share == 0
          ? 0
          : share * Math.exp((double) (updatedMillis - nowMillis) / span.fadingMillis);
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

  /** Spares a replacement the blame for its predecessor. */
  void forget(int rank) {
    waiting.remove(rank);
    awaited.remove(rank);
  }

  /** Returns the ranks, each with how much it has held up the others. */
  List<ClusterStatus.Rank> rate(List<ClusterStatus.Rank> ranks) {
    IntToDoubleFunction recent = shares(Span.RECENT);
    IntToDoubleFunction present = shares(Span.PRESENT);
    List<ClusterStatus.Rank> rated = new ArrayList<>();
    for (ClusterStatus.Rank rank : ranks) {
      double share = recent.applyAsDouble(rank.getRank());
      String when = present.applyAsDouble(rank.getRank()) >= NOTICEABLE ? "now" : "earlier";
      rated.add(
          rank.toBuilder()
              .setAwaitedMillis((long) awaited.getOrDefault(rank.getRank(), NONE).totalMillis)
              .setStraggling(share)
              .setStraggles(share >= NOTICEABLE && rank.getState().equals("running") ? when : "")
              .build());
    }
    return rated;
  }

  private IntToDoubleFunction shares(Span span) {
    long now = clockMillis.getAsLong();
    // Ranks that wait together lose that time once, so nobody has cost more than the longest wait.
    double longestWait =
        waiting.values().stream().mapToDouble(time -> time.share(span, now)).max().orElse(0);
    return rank -> {
      double caused = Math.min(awaited.getOrDefault(rank, NONE).share(span, now), longestWait);
      return Math.min(1, Math.max(0, caused - waiting.getOrDefault(rank, NONE).share(span, now)));
    };
  }
}
