package io.tutti.internal.worker.schedule;

/**
 * How a pipeline cuts its data. A step moves a slab, which is one piece in each lane. Each lane has
 * a rank of its own on every host, so that several cores fold, encrypt and send.
 *
 * @param pieceBytes the most that a piece holds, in the tensor's own type
 */
record Slabs(int lanes, long pieceBytes) {
  /** Up to this size a piece crosses the network without being asked for. */
  static final long MOST_PIECE_BYTES = 256 << 10;

  private static final int MOST_LANES = 8;

  private static final long LEAST_SLAB_BYTES = 4 << 10;

  /** A lane with less to carry costs more in messages than it saves. */
  private static final long LEAST_LANE_BYTES = 32 << 10;

  /** What a card moves in the time that it costs to take a step. */
  private static final long STEP_BYTES = 32 << 10;

  /** Balances the cost of many steps against the time that the first slab takes to get through. */
  static Slabs of(Problem problem, Placement where, int hops) {
    int widening = problem.widening();
    double bytes = (double) problem.totalBytes() * widening;
    long slab =
        Math.max(LEAST_SLAB_BYTES, (long) Math.sqrt(bytes * STEP_BYTES / Math.max(1, hops)));
    // A lane keeps a core busy, and the kernel needs another for its packets.
    int carriers = Math.clamp(where.cpus() / 2, 1, Math.min(MOST_LANES, where.shortestRun()));
    int lanes = Math.clamp(slab / LEAST_LANE_BYTES, 1, carriers);
    return new Slabs(
        lanes, Math.min(slab / lanes, MOST_PIECE_BYTES) / widening & -Pieces.LINE_BYTES);
  }

  /** Returns the whole slabs that hold a tensor. */
  long count(long bytes) {
    return Pieces.segments(bytes, lanes, pieceBytes);
  }
}
