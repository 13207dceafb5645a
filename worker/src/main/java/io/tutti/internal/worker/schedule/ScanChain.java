package io.tutti.internal.worker.schedule;

import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.schedule.Schedule.From;
import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Space;
import java.util.List;

/**
 * Each rank folds its tensor onto its predecessor's result, and passes that on. Segments follow
 * each other down the chain. It serves both scans. Recursive doubling would break the rank order.
 *
 * <p>Restrictions: no sums or products of 16-bit floats, which are rounded only at its end. Cost:
 * P-1 hops; a rank sends and receives S bytes.
 */
final class ScanChain {
  private static final long LEAST_PIECE_BYTES = 32 << 10;

  private ScanChain() {}

  /** Returns enough to keep every rank busy, if they are then worth a message. */
  static long segments(Problem problem) {
    long piece =
        Math.clamp(problem.bytes() / problem.size(), LEAST_PIECE_BYTES, Pieces.CACHED_BYTES);
    return Pieces.segments(problem.bytes(), 1, piece);
  }

  static void write(Builder builder) {
    long segments = segments(builder.problem());
    Pieces pieces = builder.cutTensor(segments);
    for (long segment = 0; segment < segments; segment++) {
      Range piece = pieces.get(segment);
      if (builder.rank() == 0) {
        passOn(builder, piece);
        builder.endRound();
      } else if (builder.problem().kind() == Kind.SCAN) {
        // This shares a round with passing on the segment before.
        builder.fold(piece, List.of(new From(builder.rank() - 1), piece));
        builder.endRound();
        passOn(builder, piece);
      } else {
        exclude(builder, piece);
      }
    }
    if (builder.rank() == 0) {
      ScanDirect.finishFirstRank(builder);
    }
  }

  private static void exclude(Builder builder, Range piece) {
    From earlier = new From(builder.rank() - 1);
    if (builder.rank() == builder.size() - 1) {
      builder.fold(piece, List.of(earlier));
    } else {
      Range without = new Range(Space.SCRATCH, 0, piece.bytes());
      Range with = new Range(Space.SCRATCH, piece.bytes(), piece.bytes());
      builder.fold(without, List.of(earlier));
      builder.endRound();
      builder.fold(with, List.of(without, piece));
      builder.endRound();
      passOn(builder, with);
      builder.copy(piece, without);
    }
    builder.endRound();
  }

  private static void passOn(Builder builder, Range result) {
    if (builder.rank() < builder.size() - 1) {
      builder.offer(builder.rank() + 1, result);
    }
  }
}
