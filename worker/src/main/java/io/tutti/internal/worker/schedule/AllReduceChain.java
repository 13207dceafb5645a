package io.tutti.internal.worker.schedule;

import io.tutti.internal.worker.schedule.Schedule.Range;

/**
 * A {@link Chain} folds the tensor, and a {@link HostRelay} brings the result back.
 *
 * <p>Restrictions: a fold that can be interrupted. Cost: a hop for each run and each host. A card
 * carries, each way, a partial result for each of its runs and S bytes more; on two hosts of one
 * run each, only the one or the other.
 */
final class AllReduceChain {
  private AllReduceChain() {}

  static Slabs slabs(Problem problem, Placement where) {
    return Slabs.of(problem, where, where.runs() + where.hosts() - 2);
  }

  static void write(Builder builder) {
    Slabs slabs = slabs(builder.problem(), builder.where());
    Timeline timeline = new Timeline();
    Chain chain = new Chain(builder, timeline, slabs);
    HostRelay relay = new HostRelay(builder, timeline, chain.endOf(0));
    Pieces pieces = builder.cutTensor(slabs.count(builder.tensor().bytes()) * slabs.lanes());
    for (long index = 0; index < pieces.count(); index++) {
      long slab = index / slabs.lanes();
      int lane = (int) (index % slabs.lanes());
      Range piece = pieces.get(index);
      chain.fold(slab, lane, builder.input(piece), piece);
      relay.carry(chain.endStep(slab), lane, piece);
      relay.spread(chain.endStep(slab), lane, piece);
    }
    timeline.writeTo(builder);
  }
}
