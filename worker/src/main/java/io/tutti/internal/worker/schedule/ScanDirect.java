package io.tutti.internal.worker.schedule;

import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.schedule.Schedule.From;
import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Source;
import io.tutti.internal.worker.schedule.Schedule.Space;
import java.util.ArrayList;
import java.util.List;

/**
 * Every rank reads the tensors of all ranks before it, and folds them, segment by segment. It
 * serves both scans.
 *
 * <p>Restrictions: none. Cost: 1 hop for each segment; rank 0 sends S(P-1) bytes, and the last
 * receives as many.
 */
final class ScanDirect {
  private ScanDirect() {}

  static void write(Builder builder) {
    long pieceBytes = Math.min(builder.pieceBytes(), Pieces.STREAMED_BYTES);
    // Only ranks between the first and the last need scratch.
    long segments =
        builder.size() <= 2 ? 1 : Pieces.segments(builder.tensor().bytes(), 1, pieceBytes);
    Pieces pieces = builder.cutTensor(segments);
    for (long segment = 0; segment < segments; segment++) {
      scan(builder, pieces.get(segment));
      builder.endRound();
    }
    if (builder.rank() == 0) {
      finishFirstRank(builder);
    }
  }

  private static void scan(Builder builder, Range piece) {
    int rank = builder.rank();
    for (int later = rank + 1; later < builder.size(); later++) {
      builder.offer(later, piece);
    }
    if (rank == 0) {
      return;
    }
    List<Source> sources = new ArrayList<>();
    for (int earlier = 0; earlier < rank; earlier++) {
      sources.add(new From(earlier));
    }
    if (builder.problem().kind() == Kind.SCAN) {
      sources.add(piece);
    }
    if (rank == builder.size() - 1 || piece.bytes() <= Schedule.SNAPSHOT_BYTES) {
      builder.fold(piece, sources);
    } else {
      // Later ranks may still be reading the piece, so the result waits for the round to end.
      Range result = new Range(Space.SCRATCH, 0, piece.bytes());
      builder.fold(result, sources);
      builder.endRound();
      builder.copy(piece, result);
    }
  }

  /** Gives rank 0 its result, once the others have read its tensor. */
  static void finishFirstRank(Builder builder) {
    Range tensor = builder.tensor();
    if (builder.problem().kind() == Kind.EXCLUSIVE_SCAN) {
      builder.fold(tensor, List.of());
    } else if (builder.problem().elementBytes() == 1) {
      // A fold of one source changes only a BOOL, whose every true byte becomes 1.
      builder.fold(tensor, List.of(tensor));
    }
  }
}
