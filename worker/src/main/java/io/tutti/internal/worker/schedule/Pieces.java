package io.tutti.internal.worker.schedule;

import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Space;

/**
 * A tensor cut into nearly equal pieces: at cache lines where each piece can have one, so that two
 * ranks never work on the same line, and otherwise at elements.
 */
record Pieces(long bytes, int elementBytes, long count) {
  /** What a rank folds at a time on one host: its peers then copy it from cache, not memory. */
  static final long CACHED_BYTES = 256 << 10;

  /** Across hosts, a piece is as long as the bound on scratch comfortably allows. */
  static final long STREAMED_BYTES = 8 << 20;

  /** Processes that share a GPU take turns at it, so steps there are few, and each fills it. */
  static final long GPU_BYTES = 128 << 20;

  static final int LINE_BYTES = 64;

  /** Returns how many segments keep each of the ranks' pieces to about {@code pieceBytes}. */
  static long segments(long bytes, int ranks, long pieceBytes) {
    return Math.max(1, Math.ceilDiv(bytes, ranks * pieceBytes));
  }

  /** Returns one piece. None is longer than the first. */
  Range get(long index) {
    return get(index, 1);
  }

  /** Returns consecutive pieces as one range. */
  Range get(long first, int pieces) {
    long start = start(first);
    return new Range(Space.OUT, start, start(first + pieces) - start);
  }

  private long start(long index) {
    long unit = bytes >= count * LINE_BYTES ? LINE_BYTES : elementBytes;
    long units = Math.ceilDiv(bytes, unit);
    return Math.min(bytes, (units / count * index + Math.min(index, units % count)) * unit);
  }
}
