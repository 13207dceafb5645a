package io.tutti.internal.worker.schedule;

import io.tutti.internal.worker.schedule.Schedule.Action;
import io.tutti.internal.worker.schedule.Schedule.From;
import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Source;
import io.tutti.internal.worker.schedule.Schedule.Take;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.TreeMap;

/**
 * One rank's part in a pipeline across hosts, written in any order on a clock that all ranks share.
 *
 * <p>An offer is taken a {@linkplain #HOP_STEPS hop} after it is made, and its rank goes on
 * meanwhile. So a card always has the next piece, and a rank that is briefly late holds nobody up.
 * No rank waits for the clock, and the one that is furthest behind can always move.
 */
final class Timeline {
  /** So many pieces may be under way between two ranks. */
  static final int HOP_STEPS = 3;

  /** The rounds of a step. A rank skips those in which it does nothing. */
  enum Phase {
    PREPARE,
    TAKE_IN,
    FINISH,
    PASS_ON
  }

  private static final int PHASES = Phase.values().length;

  private record Promise(int peer, Range range, long dueTick) {}

  private record Draft(List<Promise> offers, List<Take> takes) {}

  private final TreeMap<Long, Draft> drafts = new TreeMap<>();

  /** Offers a range to a rank of this host, which takes it a hop later, in the same phase. */
  void offer(long step, Phase phase, int peer, Range range) {
    at(step, phase).offers.add(new Promise(peer, range, tick(step + HOP_STEPS, phase)));
  }

  /** Offers a range to a rank of another host, which takes it in a hop later. */
  void send(long step, int peer, Range range) {
    long due = tick(step + HOP_STEPS, Phase.TAKE_IN);
    at(step, Phase.PASS_ON).offers.add(new Promise(peer, range, due));
  }

  void receive(long step, Phase phase, Range target, int peer) {
    take(step, phase, Action.COPY, target, List.of(new From(peer)));
  }

  void take(long step, Phase phase, Action action, Range target, List<Source> sources) {
    at(step, phase).takes.add(new Take(target, List.copyOf(sources), action));
  }

  void writeTo(Builder builder) {
    long[] ticks = drafts.keySet().stream().mapToLong(Long::longValue).toArray();
    int round = 0;
    for (Draft draft : drafts.values()) {
      for (Promise offer : draft.offers) {
        int found = Arrays.binarySearch(ticks, offer.dueTick);
        int dueRound = found >= 0 ? found : -found - 2;
        builder.offer(offer.peer, offer.range, dueRound - round);
      }
      draft.takes.forEach(builder::take);
      builder.endRound();
      round++;
    }
  }

  private Draft at(long step, Phase phase) {
    return drafts.computeIfAbsent(
        tick(step, phase), _ -> new Draft(new ArrayList<>(), new ArrayList<>()));
  }

  private static long tick(long step, Phase phase) {
    return step * PHASES + phase.ordinal();
  }
}
