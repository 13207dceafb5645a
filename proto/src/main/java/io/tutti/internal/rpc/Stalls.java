package io.tutti.internal.rpc;

import com.google.common.collect.Sets;
import io.tutti.internal.proto.Stall;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * Merges the waits of one job: those of a worker's ranks, and then those of its workers. However
 * many calls there are, it knows every rank that waits or is awaited.
 */
public final class Stalls {
  /** A shorter wait is not shown. It only tells that its rank is not the late one. */
  public static final long SHOWN_MILLIS = 1000;

  private static final int MOST_CALLS = 256;

  private static final class Merged {
    final Map<Integer, Long> waitedMillis = new TreeMap<>();
    final Set<Integer> awaited = new TreeSet<>();
    int calls;

    void add(Stall stall) {
      stall
          .getWaitedMillisMap()
          .forEach((rank, millis) -> waitedMillis.merge(rank, millis, Math::max));
      awaited.addAll(stall.getWaitingForList());
    }

    Stall.Builder fill(Stall.Builder stall) {
      // A rank that waits for another in the same collective waits for whoever that one does.
      Set<Integer> absent = Sets.difference(awaited, waitedMillis.keySet());
      return stall
          .putAllWaitedMillis(waitedMillis)
          .clearWaitingFor()
          .addAllWaitingFor(stall.getCollective() == 0 || absent.isEmpty() ? awaited : absent);
    }
  }

  /** By what the merged stalls have in common. */
  private final Map<Stall, Merged> calls = new LinkedHashMap<>();

  private final Merged others = new Merged();
  private long attemptId;

  public void add(Stall stall) {
    attemptId = stall.getAttemptId();
    Stall.Builder common = stall.toBuilder().clearWaitedMillis();
    Stall key = (stall.getCollective() == 0 ? common : common.clearWaitingFor()).build();
    if (stall.getMergedCalls() == 0 && (calls.size() < MOST_CALLS || calls.containsKey(key))) {
      calls.computeIfAbsent(key, unused -> new Merged()).add(stall);
    } else {
      others.add(stall);
      others.calls += Math.max(1, stall.getMergedCalls());
    }
  }

  /** Returns a stall for each call, and at most one that stands for all the rest. */
  public List<Stall> merged() {
    List<Stall> all = new ArrayList<>();
    calls.forEach((common, merged) -> all.add(merged.fill(common.toBuilder()).build()));
    if (others.calls > 0) {
      Stall.Builder rest = Stall.newBuilder().setAttemptId(attemptId).setMergedCalls(others.calls);
      all.add(others.fill(rest.setCall(others.calls + " other calls")).build());
    }
    return all;
  }

  public static long longestMillis(Stall stall) {
    return stall.getWaitedMillisMap().values().stream().reduce(0L, Math::max);
  }
}
