package io.tutti.internal.coordinator.state;

import static java.util.Comparator.comparingLong;

import com.google.common.collect.Maps;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.Stall;
import io.tutti.internal.rpc.Stalls;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/**
 * Gathers one job's waits, at its workers and at the coordinator, and follows them to their ends.
 */
final class Holdups {
  /** Bounds the ranks that a status lists as awaited, which could be the square of a job's size. */
  private static final int MOST_AWAITED = 1 << 16;

  private final long attemptId;
  private final long nowMillis;
  private final Stalls stalls = new Stalls();

  Holdups(long attemptId, long nowMillis) {
    this.attemptId = attemptId;
    this.nowMillis = nowMillis;
  }

  void add(Stall reported) {
    stalls.add(reported);
  }

  /** Adds a call at the coordinator, given since when each world rank has waited in it. */
  void add(String group, String call, Map<Integer, Long> sinceMillis, List<Integer> awaited) {
    if (!sinceMillis.isEmpty()) {
      stalls.add(
          Stall.newBuilder()
              .setAttemptId(attemptId)
              .setGroup(group)
              .setCall(call)
              .putAllWaitedMillis(Maps.transformValues(sinceMillis, since -> nowMillis - since))
              .addAllWaitingFor(awaited)
              .build());
    }
  }

  void addTo(ClusterStatus.Job.Builder job) {
    List<Stall> all = stalls.merged();
    List<Stall> shown =
        all.stream()
            .filter(stall -> Stalls.longestMillis(stall) >= Stalls.SHOWN_MILLIS)
            .sorted(comparingLong(Stalls::longestMillis).reversed())
            .toList();
    Set<Integer> late = new TreeSet<>();
    shown.forEach(stall -> late.addAll(stall.getWaitingForList()));
    all.forEach(stall -> late.removeAll(stall.getWaitedMillisMap().keySet()));
    job.addAllLateRanks(late);

    Stalls unlisted = new Stalls();
    int awaited = 0;
    for (Stall stall : shown) {
      awaited += stall.getWaitingForCount();
      if (awaited <= MOST_AWAITED) {
        job.addStalls(stall);
      } else {
        unlisted.add(stall.toBuilder().setMergedCalls(Math.max(1, stall.getMergedCalls())).build());
      }
    }
    job.addAllStalls(unlisted.merged());
  }
}
