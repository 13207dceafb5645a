package io.tutti.internal.coordinator.state;

import io.tutti.internal.proto.Stall;
import java.util.ArrayList;
import java.util.List;

/** Gathers the noticeably long waits at the coordinator, cut short so that a status stays small. */
final class Stalls {
  private static final long NOTICEABLE_MILLIS = 1000;
  private static final int MAX_STALLS = 4096;
  private static final int MAX_AWAITED_RANKS = 64;

  private final long nowMillis;
  private final List<Stall> stalls = new ArrayList<>();

  Stalls(long nowMillis) {
    this.nowMillis = nowMillis;
  }

  void add(RankState rank, String group, String call, List<Integer> awaited, long sinceMillis) {
    if (nowMillis - sinceMillis >= NOTICEABLE_MILLIS && stalls.size() < MAX_STALLS) {
      stalls.add(
          Stall.newBuilder()
              .setJob(rank.job.name)
              .setGroup(group)
              .setWorldRank(rank.worldRank)
              .setCall(call)
              .addAllWaitingFor(awaited.subList(0, Math.min(awaited.size(), MAX_AWAITED_RANKS)))
              .setWaitedMillis(nowMillis - sinceMillis)
              .build());
    }
  }

  List<Stall> toList() {
    return stalls;
  }
}
