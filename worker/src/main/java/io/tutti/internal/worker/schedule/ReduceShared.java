package io.tutti.internal.worker.schedule;

import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Space;

/**
 * The other ranks share the folding, segment by segment, and the root copies their results. While
 * it copies one segment, they fold the next into the other half of their scratch. The root folds
 * nothing, since copying the whole result is already as much work as a share.
 *
 * <p>Restrictions: at least 2 ranks. Cost: a round for each segment, and one more; the root sends
 * and receives S bytes, and the others about as much.
 */
final class ReduceShared {
  private final Builder builder;
  private final int folders;
  private final long segments;
  private final Pieces pieces;

  private ReduceShared(Builder builder) {
    this.builder = builder;
    folders = builder.size() - 1;
    segments = Pieces.segments(builder.tensor().bytes(), folders, builder.pieceBytes());
    pieces = builder.cutTensor(segments * folders);
  }

  static void write(Builder builder) {
    ReduceShared reduce = new ReduceShared(builder);
    for (long round = 0; round <= reduce.segments; round++) {
      if (round > 0) {
        reduce.deliver(round - 1);
      }
      if (round < reduce.segments) {
        reduce.fold(round);
      }
      builder.endRound();
    }
  }

  private void fold(long segment) {
    for (int distance = 1; distance < builder.size(); distance++) {
      int peer = builder.ahead(distance);
      if (peer != builder.root()) {
        builder.offer(peer, builder.input(piece(segment, peer)));
      }
    }
    if (!builder.isRoot()) {
      builder.foldOffers(result(segment), piece(segment, builder.rank()));
    }
  }

  private void deliver(long segment) {
    if (builder.isRoot()) {
      builder.receiveFromAll(peer -> piece(segment, peer));
    } else {
      builder.offer(builder.root(), result(segment));
    }
  }

  private Range piece(long segment, int rank) {
    return pieces.get(segment * folders + builder.amongNonRoots(rank));
  }

  private Range result(long segment) {
    long offset = segment % 2 * pieces.get(0).bytes();
    return new Range(Space.SCRATCH, offset, piece(segment, builder.rank()).bytes());
  }
}
