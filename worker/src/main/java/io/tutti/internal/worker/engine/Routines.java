package io.tutti.internal.worker.engine;

import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.schedule.Algorithm;
import io.tutti.internal.worker.schedule.Placement;
import io.tutti.internal.worker.schedule.Problem;
import io.tutti.internal.worker.schedule.Selection;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One group's recent routines. Used without the lock, so that building a schedule holds nobody up:
 * a lost update only costs building one again.
 */
final class Routines {
  private static final Logger log = LoggerFactory.getLogger(Routines.class);
  private static final int INDEX_BITS = 8;

  private record Entry(
      long signature, @Nullable Blocks inBlocks, @Nullable Blocks outBlocks, Routine routine) {}

  private final @Nullable Entry[] entries = new Entry[1 << INDEX_BITS];
  private final int rank;
  private final int size;
  private final Selection selection;
  private final Placement placement;

  Routines(int rank, int size, Selection selection, Placement placement) {
    this.rank = rank;
    this.size = size;
    this.selection = selection;
    this.placement = placement;
  }

  /** Returns null for a call that is not a collective. */
  @Nullable Routine of(Call call) {
    return call.kind().collective() ? ofCollective(call) : null;
  }

  Routine ofCollective(Call call) {
    long signature = Fingerprint.signature(call);
    long count = Fingerprint.count(call, size);
    int index = (int) (((signature + (count << 24)) * 0x9e3779b97f4a7c15L) >>> (64 - INDEX_BITS));
    Entry entry = entries[index];
    if (entry == null
        || entry.signature != signature
        || entry.routine.count != count
        || !Objects.equals(entry.inBlocks, call.inBlocks())
        || !Objects.equals(entry.outBlocks, call.outBlocks())) {
      entry =
          new Entry(signature, call.inBlocks(), call.outBlocks(), build(call, signature, count));
      entries[index] = entry;
    }
    return entry.routine;
  }

  private Routine build(Call call, long signature, long count) {
    Span span = Fingerprint.anySpan(call);
    Problem problem =
        new Problem(
            call.kind(),
            rank,
            size,
            call.peer(),
            span == null ? 1 : span.type().bytes(),
            Fingerprint.blocks(call) == null ? count : 0,
            call.inBlocks(),
            call.outBlocks());
    Algorithm algorithm = selection.choose(problem, placement);
    if (log.isDebugEnabled()) {
      log.debug("{} among {} uses {}", Fingerprint.describe(call, size), size, algorithm.label());
    }
    return new Routine(
        Fingerprint.withAlgorithm(signature, algorithm),
        count,
        algorithm.schedule(problem, placement),
        size);
  }
}
