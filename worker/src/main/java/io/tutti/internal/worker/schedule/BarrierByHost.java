package io.tutti.internal.worker.schedule;

import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Space;

/**
 * Each host's first rank waits for the rest, meets the other hosts' first ranks by {@linkplain
 * BarrierDissemination dissemination}, and then lets the rest go.
 *
 * <p>Restrictions: none. Cost: 2 hops within a host, and log H between H hosts, each of one empty
 * message through a card.
 */
final class BarrierByHost {
  private BarrierByHost() {}

  static void write(Builder builder) {
    Range nothing = new Range(Space.SCRATCH, 0, 0);
    Placement where = builder.where();
    int host = where.hostOf(builder.rank());
    int first = where.ranksOn(host).get(0);
    if (builder.rank() != first) {
      builder.offer(first, nothing);
      builder.receive(nothing, first);
      return;
    }
    builder.neighbours().forEach(peer -> builder.receive(nothing, peer));
    builder.endRound();
    for (int distance = 1; distance < where.hosts(); distance *= 2) {
      builder.offer(where.ranksOn((host + distance) % where.hosts()).get(0), nothing);
      builder.receive(nothing, where.ranksOn(Math.floorMod(host - distance, where.hosts())).get(0));
      builder.endRound();
    }
    builder.neighbours().forEach(peer -> builder.offer(peer, nothing));
  }
}
