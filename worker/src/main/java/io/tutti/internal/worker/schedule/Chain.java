package io.tutti.internal.worker.schedule;

import static io.tutti.internal.worker.schedule.Timeline.HOP_STEPS;

import io.tutti.internal.worker.schedule.Schedule.Action;
import io.tutti.internal.worker.schedule.Schedule.From;
import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Source;
import io.tutti.internal.worker.schedule.Schedule.Space;
import io.tutti.internal.worker.schedule.Timeline.Phase;
import java.util.ArrayList;
import java.util.List;

/**
 * The left fold, piece by piece, along the runs of ranks: each run folds its own values onto the
 * partial result of the run before, and passes that on. The results appear in the last run.
 */
final class Chain {
  /** A piece that has been sent stays in its slot for a hop. */
  private static final int SENT_SLOTS = HOP_STEPS + 1;

  private static final int UNFINISHED_SLOT = SENT_SLOTS;
  private static final int FIRST_WIDENED_SLOT = UNFINISHED_SLOT + 1;

  private final Timeline timeline;
  private final Placement where;
  private final int rank;
  private final int run;
  private final int widening;
  private final boolean needsFinish;
  private final long slotBytes;

  Chain(Builder builder, Timeline timeline, Slabs slabs) {
    this.timeline = timeline;
    where = builder.where();
    rank = builder.rank();
    run = where.runOf(rank);
    widening = builder.problem().widening();
    needsFinish = builder.problem().partial().needsFinish();
    slotBytes = slabs.pieceBytes() * widening;
  }

  /** Returns the rank that gets a lane's results. */
  int endOf(int lane) {
    return where.startOf(where.runs() - 1) + lane;
  }

  /** Returns the step in which a slab's results appear, in time to be passed on. */
  long endStep(long slab) {
    return slab + (where.runs() - 1L) * HOP_STEPS;
  }

  /** Returns a place for a result, which keeps it until it has been taken on another host. */
  Range resultSlot(long slab, long bytes) {
    return slot(slab % SENT_SLOTS, bytes);
  }

  /**
   * Folds one piece.
   *
   * @param input this rank's values
   * @param result where the result goes, if this rank is the lane's end
   */
  void fold(long slab, int lane, Range input, Range result) {
    long step = slab + (long) run * HOP_STEPS;
    int folder = where.startOf(run) + lane;
    long ready = rank == folder ? step : step - HOP_STEPS;
    Range own = widened(ready, (long) lane * SENT_SLOTS + slab % SENT_SLOTS, input);
    if (rank != folder) {
      timeline.offer(ready, Phase.TAKE_IN, folder, own);
    } else if (rank == endOf(lane)) {
      end(step, sources(lane, own), own.bytes(), result);
    } else if (where.startOf(run + 1) == 1 && own.equals(input)) {
      timeline.send(step, where.startOf(run + 1), input);
    } else {
      Range partial = slot(slab % SENT_SLOTS, own.bytes());
      Action action = needsFinish ? Action.ACCUMULATE : Action.FOLD;
      timeline.take(step, Phase.TAKE_IN, action, partial, sources(lane, own));
      timeline.send(step, where.startOf(run + 1) + lane, partial);
    }
  }

  private Range widened(long step, long index, Range input) {
    if (widening == 1) {
      return input;
    }
    Range wide = slot(FIRST_WIDENED_SLOT + index, input.bytes() * widening);
    timeline.take(step, Phase.PREPARE, Action.WIDEN, wide, List.of(input));
    return wide;
  }

  private List<Source> sources(int lane, Range own) {
    List<Source> sources = new ArrayList<>();
    if (run > 0) {
      sources.add(new From(where.startOf(run - 1) + lane));
    }
    for (int member = where.startOf(run); member < where.startOf(run + 1); member++) {
      sources.add(member == rank ? own : new From(member));
    }
    return sources;
  }

  private void end(long step, List<Source> sources, long partialBytes, Range result) {
    if (needsFinish) {
      Range unfinished = slot(UNFINISHED_SLOT, partialBytes);
      timeline.take(step, Phase.TAKE_IN, Action.ACCUMULATE, unfinished, sources);
      timeline.take(step, Phase.FINISH, Action.FINISH, result, List.of(unfinished));
    } else {
      timeline.take(step, Phase.TAKE_IN, Action.FOLD, result, sources);
    }
  }

  private Range slot(long index, long bytes) {
    return new Range(Space.SCRATCH, index * slotBytes, bytes);
  }
}
