package io.tutti.internal.worker.schedule;

import static io.tutti.internal.worker.schedule.Timeline.HOP_STEPS;

import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Space;
import io.tutti.internal.worker.schedule.Timeline.Phase;
import java.util.ArrayList;
import java.util.List;

/**
 * A {@link Chain} folds the input, and its end sends each result to the one rank that wants it. It
 * serves reduce, and reduce-scatter, whose blocks take turns so that all cards receive at once.
 *
 * <p>Restrictions: a fold that can be interrupted. Cost: a hop for each run. A card carries, each
 * way, a partial result of the whole input for each of its runs, and its own ranks' results.
 */
final class ReduceChain {
  /** The part of the input whose result one rank gets. */
  private record Share(int owner, Range input, Pieces pieces) {}

  private final Builder builder;
  private final Timeline timeline = new Timeline();
  private final Slabs slabs;
  private final Chain chain;
  private long piecesFolded;

  private ReduceChain(Builder builder) {
    this.builder = builder;
    slabs = slabs(builder.problem(), builder.where());
    chain = new Chain(builder, timeline, slabs);
  }

  static Slabs slabs(Problem problem, Placement where) {
    return Slabs.of(problem, where, where.runs());
  }

  static void writeReduce(Builder builder) {
    ReduceChain reduce = new ReduceChain(builder);
    reduce.write(List.of(reduce.share(builder.root(), builder.input(builder.tensor()))));
  }

  static void writeReduceScatter(Builder builder) {
    ReduceChain reduce = new ReduceChain(builder);
    List<Share> shares = new ArrayList<>();
    // The last pieces are then those of the last host, which need not travel back.
    for (int owner = 0; owner < builder.size(); owner++) {
      shares.add(reduce.share(owner, builder.inBlock(owner)));
    }
    reduce.write(shares);
  }

  private Share share(int owner, Range input) {
    long count = Pieces.segments(input.bytes(), 1, slabs.pieceBytes());
    return new Share(
        owner, input, new Pieces(input.bytes(), builder.problem().elementBytes(), count));
  }

  private void write(List<Share> shares) {
    List<Share> left = new ArrayList<>(shares);
    for (long turn = 0; !left.isEmpty(); turn++) {
      for (Share share : left) {
        fold(share, share.pieces.get(turn));
      }
      long done = turn + 1;
      left.removeIf(share -> share.pieces.count() == done);
    }
    timeline.writeTo(builder);
  }

  private void fold(Share share, Range output) {
    long slab = piecesFolded / slabs.lanes();
    int lane = (int) (piecesFolded++ % slabs.lanes());
    Space space = share.input.space();
    Range input = new Range(space, share.input.offset() + output.offset(), output.bytes());
    int end = chain.endOf(lane);
    if (end == share.owner) {
      chain.fold(slab, lane, input, output);
    } else {
      Range result = chain.resultSlot(slab, output.bytes());
      chain.fold(slab, lane, input, result);
      deliver(chain.endStep(slab), end, result, share.owner, output);
    }
  }

  private void deliver(long step, int end, Range result, int owner, Range output) {
    boolean near = builder.where().hostOf(end) == builder.where().hostOf(owner);
    if (builder.rank() == end && near) {
      timeline.offer(step, Phase.PASS_ON, owner, result);
    } else if (builder.rank() == end) {
      timeline.send(step, owner, result);
    } else if (builder.rank() == owner) {
      timeline.receive(step + HOP_STEPS, near ? Phase.PASS_ON : Phase.TAKE_IN, output, end);
    }
  }
}
