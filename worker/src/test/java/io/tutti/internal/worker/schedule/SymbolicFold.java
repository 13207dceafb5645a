package io.tutti.internal.worker.schedule;

import static io.tutti.internal.worker.schedule.SymbolicMemory.FOLDED;
import static io.tutti.internal.worker.schedule.SymbolicMemory.JUNK;
import static io.tutti.internal.worker.schedule.SymbolicMemory.prefix;

import io.tutti.internal.worker.schedule.Schedule.Action;
import io.tutti.internal.worker.schedule.SymbolicMemory.Run;
import java.util.List;

/** What a take makes of symbolic sources: junk, unless it keeps the bits of the left fold. */
record SymbolicFold(Collective call) {
  /** Widened bytes have offsets from here on. */
  private static final long WIDE = 1L << 50;

  List<Run> apply(Action action, List<List<Run>> inputs, long bytes) {
    if (action == Action.COPY || bytes == 0) {
      return inputs.getFirst();
    }
    Run first = inputs.getFirst().getFirst();
    boolean finishes = call.partial().needsFinish();
    int widening = call.partial().elementBytes() / call.elementBytes();
    boolean isPartialsType = (first.offset() >= WIDE) == (widening > 1);
    int ranks = ranksFolded(inputs, first.offset());
    Run junk = new Run(JUNK, 0, bytes);
    return List.of(
        switch (action) {
          case WIDEN ->
              inputs.getFirst().size() == 1 && first.offset() < WIDE
                  ? new Run(first.origin(), WIDE + first.offset() * widening, bytes)
                  : junk;
          case ACCUMULATE ->
              finishes && isPartialsType && ranks > 0
                  ? new Run(prefix(ranks), first.offset(), bytes)
                  : junk;
          case FINISH ->
              finishes && isPartialsType && ranks == call.size()
                  ? new Run(FOLDED, first.offset() % WIDE / widening, bytes)
                  : junk;
          default -> new Run(fold(ranks, inputs.size(), first), first.offset(), bytes);
        });
  }

  /** A fold may stop early, or go on from an earlier one, only if nothing is rounded or divided. */
  private int fold(int ranks, int sources, Run first) {
    if (ranks <= 0 || first.offset() >= WIDE) {
      return JUNK;
    } else if (call.isScan()) {
      return !call.partial().needsFinish() || ranks == sources ? prefix(ranks) : JUNK;
    } else if (sources == call.size()) {
      return FOLDED;
    }
    boolean resumable = !call.partial().needsFinish() && call.partial().elementBytes() > 0;
    return !resumable ? JUNK : ranks == call.size() ? FOLDED : prefix(ranks);
  }

  /** Returns how many of the first ranks the sources hold, in order and at one offset, or -1. */
  private static int ranksFolded(List<List<Run>> inputs, long offset) {
    Run first = inputs.getFirst().getFirst();
    int ranks = SymbolicMemory.ranksIn(first.origin());
    boolean right = inputs.getFirst().size() == 1 && ranks > 0;
    for (List<Run> next : inputs.subList(1, inputs.size())) {
      right &= next.equals(List.of(new Run(ranks++, offset, first.bytes())));
    }
    return right ? ranks : -1;
  }
}
