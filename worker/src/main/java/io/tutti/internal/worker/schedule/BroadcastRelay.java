package io.tutti.internal.worker.schedule;

import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Timeline.Phase;

/**
 * The root's host copies from the root, slab by slab, and a {@link HostRelay} serves the other
 * hosts.
 *
 * <p>Restrictions: none. Cost: a hop for each host; a card carries S bytes each way.
 */
final class BroadcastRelay {
  private BroadcastRelay() {}

  static Slabs slabs(Problem problem, Placement where) {
    return Slabs.of(problem, where, where.hosts() - 1);
  }

  static void write(Builder builder) {
    Slabs slabs = slabs(builder.problem(), builder.where());
    Timeline timeline = new Timeline();
    HostRelay relay = new HostRelay(builder, timeline, builder.root());
    int lanes = slabs.lanes();
    long count = slabs.count(builder.tensor().bytes());
    Pieces pieces = builder.cutTensor(count * lanes);
    for (long slab = 0; slab < count; slab++) {
      if (relay.startsHere()) {
        copyFromRoot(builder, timeline, slab, pieces.get(slab * lanes, lanes));
      }
      for (int lane = 0; lane < lanes; lane++) {
        Range piece = pieces.get(slab * lanes + lane);
        relay.carry(slab, lane, piece);
        if (!relay.startsHere()) {
          relay.spread(slab, lane, piece);
        }
      }
    }
    timeline.writeTo(builder);
  }

  private static void copyFromRoot(Builder builder, Timeline timeline, long step, Range slab) {
    if (builder.isRoot()) {
      builder
          .neighbours()
          .forEach(peer -> timeline.offer(step - Timeline.HOP_STEPS, Phase.TAKE_IN, peer, slab));
    } else {
      timeline.receive(step, Phase.TAKE_IN, slab, builder.root());
    }
  }
}
