package io.tutti.internal.worker.meter;

import io.tutti.internal.proto.WorkerReport;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Estimates how long each rank waits, and for whom, from the calls that are found unfinished at the
 * executor's ticks. A call itself does nothing for it.
 */
public final class WaitSampler {
  /** A longer gap between ticks is this worker's own pause, for which no peer is to blame. */
  private static final long LONGEST_GAP_NANOS = Duration.ofSeconds(1).toNanos();

  /** More than this are no stragglers, and naming them would take the square of a job's size. */
  private static final int MOST_BLAMED = 16;

  private static final class Tally {
    final Map<Integer, Long> nanosByAwaitedRank = new HashMap<>();
    long nanos;
  }

  private final long tickNanos;

  /** When each rank was sampled last. */
  private final Map<Long, Long> sampledNanos = new HashMap<>();

  private Map<Long, Tally> tallies = new HashMap<>();

  /** Takes what a sample stands for when its call began after the previous tick. */
  public WaitSampler(long tickNanos) {
    this.tickNanos = tickNanos;
  }

  /** Charges the time since the rank's last sample, so that calls side by side count once. */
  public void sample(long rankId, List<Integer> lateWorldRanks, long waitedNanos, long nowNanos) {
    if (lateWorldRanks.isEmpty()) {
      return;
    }
    Long before = sampledNanos.put(rankId, nowNanos);
    long limit = Math.clamp(waitedNanos, tickNanos, LONGEST_GAP_NANOS);
    long nanos = before == null ? tickNanos : Math.min(nowNanos - before, limit);
    Tally tally = tallies.computeIfAbsent(rankId, _ -> new Tally());
    tally.nanos += nanos;
    if (lateWorldRanks.size() <= MOST_BLAMED) {
      lateWorldRanks.forEach(rank -> tally.nanosByAwaitedRank.merge(rank, nanos, Long::sum));
    }
  }

  public void forget(long rankId) {
    sampledNanos.remove(rankId);
  }

  /** Returns what has been charged since the last time of asking. Reading it needs no lock. */
  public Stream<WorkerReport.Wait> take() {
    Map<Long, Tally> taken = tallies;
    tallies = new HashMap<>();
    return taken.entrySet().stream()
        .map(
            entry ->
                WorkerReport.Wait.newBuilder()
                    .setRankId(entry.getKey())
                    .setNanos(entry.getValue().nanos)
                    .putAllNanosByAwaitedRank(entry.getValue().nanosByAwaitedRank)
                    .build());
  }
}
