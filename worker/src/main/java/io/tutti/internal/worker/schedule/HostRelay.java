package io.tutti.internal.worker.schedule;

import static io.tutti.internal.worker.schedule.Timeline.HOP_STEPS;

import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Timeline.Phase;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/**
 * Passes pieces from host to host, and spreads each within every host that it reaches.
 *
 * <p>It goes down the ranks and a {@link Chain} goes up, so no pair of ranks serves both in the
 * same direction.
 */
final class HostRelay {
  private final Timeline timeline;
  private final Builder builder;

  /** For each host in order of travel, the rank that carries the first lane. */
  private final List<Integer> stations = new ArrayList<>();

  private int position;

  /** Takes a rank of the run whose lanes have the pieces at first. */
  HostRelay(Builder builder, Timeline timeline, int origin) {
    this.timeline = timeline;
    this.builder = builder;
    Placement where = builder.where();
    BitSet reached = new BitSet();
    for (int passed = 0; passed < where.runs(); passed++) {
      int start = where.startOf(Math.floorMod(where.runOf(origin) - passed, where.runs()));
      int host = where.hostOf(start);
      if (!reached.get(host)) {
        reached.set(host);
        position = host == where.hostOf(builder.rank()) ? stations.size() : position;
        stations.add(start);
      }
    }
  }

  /** Returns whether this rank's host has the pieces at first. */
  boolean startsHere() {
    return position == 0;
  }

  /** Carries a piece, which its lane's first rank has in this step, to that lane on every host. */
  void carry(long firstStep, int lane, Range piece) {
    if (builder.rank() != stations.get(position) + lane) {
      return;
    }
    if (position > 0) {
      timeline.receive(step(firstStep), Phase.TAKE_IN, piece, stations.get(position - 1) + lane);
    }
    if (position + 1 < stations.size()) {
      timeline.send(step(firstStep), stations.get(position + 1) + lane, piece);
    }
  }

  /** Gives a piece that is being carried to the rest of this host. */
  void spread(long firstStep, int lane, Range piece) {
    long step = step(firstStep);
    int carrier = stations.get(position) + lane;
    if (builder.rank() == carrier) {
      builder.neighbours().forEach(peer -> timeline.offer(step, Phase.PASS_ON, peer, piece));
    } else {
      timeline.receive(step + HOP_STEPS, Phase.PASS_ON, piece, carrier);
    }
  }

  private long step(long firstStep) {
    return firstStep + (long) position * HOP_STEPS;
  }
}
