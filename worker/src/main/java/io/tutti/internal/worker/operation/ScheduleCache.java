package io.tutti.internal.worker.operation;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.group.Extent;
import io.tutti.internal.worker.group.Fingerprint;
import io.tutti.internal.worker.kernel.Reducer;
import io.tutti.internal.worker.schedule.Algorithm;
import io.tutti.internal.worker.schedule.Partial;
import io.tutti.internal.worker.schedule.Placement;
import io.tutti.internal.worker.schedule.Problem;
import io.tutti.internal.worker.schedule.Selection;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One group's recent schedules. Used without the lock, so that building one holds nobody up: a lost
 * update only costs building it again.
 */
public final class ScheduleCache {
  private static final Logger log = LoggerFactory.getLogger(ScheduleCache.class);
  private static final int INDEX_BITS = 8;

  /** Beyond this, ranks that all built at once would leave the executor's threads no CPU. */
  private static final int FEW_RANKS = 64;

  private static final Object CROWD = new Object();

  private record Key(
      Fingerprint call,
      @Nullable Blocks inBlocks,
      @Nullable Blocks outBlocks,
      boolean outOfPlace) {}

  private record Entry(Key key, CompiledSchedule schedule) {}

  private final @Nullable Entry[] entries = new Entry[1 << INDEX_BITS];
  private final int rank;
  private final int size;
  private final Selection selection;
  private final Placement placement;
  private final boolean polls;

  /** Takes whether every member's worker has a GPU. */
  public ScheduleCache(
      int rank, int size, Selection selection, Placement placement, boolean haveGpus) {
    polls = haveGpus && placement.oneHost() && size > 1 && size <= FEW_RANKS;
    this.rank = rank;
    this.size = size;
    this.selection = selection;
    this.placement = placement;
  }

  /** Returns a collective's schedule. */
  CompiledSchedule of(Call call) {
    Fingerprint print = Fingerprint.of(call);
    long hash = (print.signature() + Long.rotateLeft(print.extent(), 24)) * 0x9e3779b97f4a7c15L;
    int index = (int) (hash >>> (Long.SIZE - INDEX_BITS));
    Entry entry = entries[index];
    if (entry == null
        || entry.key.call.signature() != print.signature()
        || entry.key.call.extent() != print.extent()
        || entry.key.outOfPlace != isOutOfPlace(call)
        || !Objects.equals(entry.key.inBlocks, call.inBlocks())
        || !Objects.equals(entry.key.outBlocks, call.outBlocks())) {
      entry =
          new Entry(
              new Key(print, call.inBlocks(), call.outBlocks(), isOutOfPlace(call)),
              buildInTurn(call, print));
      entries[index] = entry;
    }
    return entry.schedule;
  }

  private static boolean isOutOfPlace(Call call) {
    return call.in() != null && (call.kind() == Kind.REDUCE || call.kind() == Kind.ALL_REDUCE);
  }

  /** Returns how a call's fold may be interrupted, if it has one. */
  public static Partial partial(DType type, @Nullable ReduceOp op) {
    DType wide = op == null ? null : Reducer.partialType(type, op);
    return wide == null
        ? Partial.NONE
        : new Partial(wide.bytes(), wide != type || op == ReduceOp.AVG);
  }

  private CompiledSchedule buildInTurn(Call call, Fingerprint print) {
    if (size <= FEW_RANKS) {
      return build(call, print);
    }
    synchronized (CROWD) {
      return build(call, print);
    }
  }

  private CompiledSchedule build(Call call, Fingerprint print) {
    Span span = Fingerprint.anySpan(call);
    long count = Extent.count(print.extent()) / (call.kind() == Kind.ALL_TO_ALL ? size : 1);
    Problem problem =
        new Problem(
            call.kind(),
            rank,
            size,
            call.peer(),
            span == null ? 1 : span.type().bytes(),
            Fingerprint.blocks(call) == null ? count : 0,
            call.inBlocks(),
            call.outBlocks(),
            isOutOfPlace(call),
            span == null ? Partial.NONE : partial(span.type(), call.reduction()));
    Algorithm algorithm = selection.choose(problem, placement);
    log.debug("{} among {} uses {}", print, size, algorithm.label());
    Algorithm forGpus = polls ? selection.chooseForGpus(problem) : null;
    CompiledSchedule onGpus =
        forGpus == null
            ? null
            : new CompiledSchedule(print, forGpus.scheduleOnGpus(problem, placement), size, null);
    return new CompiledSchedule(print, algorithm.schedule(problem, placement), size, onGpus);
  }
}
