package io.tutti.internal.worker.schedule;

import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.schedule.Schedule.Action;
import io.tutti.internal.worker.schedule.Schedule.From;
import io.tutti.internal.worker.schedule.Schedule.Offer;
import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Round;
import io.tutti.internal.worker.schedule.Schedule.Source;
import io.tutti.internal.worker.schedule.Schedule.Space;
import io.tutti.internal.worker.schedule.Schedule.Take;
import io.tutti.internal.worker.schedule.SymbolicMemory.Run;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/** One rank's symbolic tensors and scratch, and the rules that a round must keep on them. */
final class SymbolicRank {
  /** Where a space lies. Two spaces share a memory if their tensors are aliased. */
  private record Window(SymbolicMemory memory, long start, long bytes) {}

  private final Collective call;
  private final int rank;
  private final Map<Space, Window> windows = new EnumMap<>(Space.class);

  SymbolicRank(Collective call, int rank, long scratchBytes) {
    this.call = call;
    this.rank = rank;
    Window in = window(call.inBytes(rank));
    Window out = window(call.outBytes(rank));
    if (call.aliased() && in.bytes >= 0 && out.bytes >= 0 && call.kind() != Kind.ALL_TO_ALL) {
      if (call.dividesOut()) {
        in = new Window(out.memory, call.outOffset(rank, rank), in.bytes);
      } else {
        out = new Window(in.memory, call.inOffset(rank, rank), out.bytes);
      }
    }
    windows.putAll(Map.of(Space.IN, in, Space.OUT, out, Space.SCRATCH, window(scratchBytes)));
    Window input = call.inPlace(rank) ? out : in;
    input.memory.write(input.start, List.of(new Run(rank, 0, input.bytes)));
  }

  private static Window window(long bytes) {
    return new Window(new SymbolicMemory(bytes), 0, bytes);
  }

  void require(boolean holds, String broken) {
    if (!holds) {
      throw new AssertionError("rank " + rank + " " + broken + " in " + call);
    }
  }

  List<Run> read(Range range) {
    return windowOf(range).memory.read(start(range), range.bytes());
  }

  void write(Range range, List<Run> content) {
    windowOf(range).memory.write(start(range), content);
  }

  void checkResult() {
    long bytes = call.outBytes(rank);
    require(
        bytes == Collective.ABSENT
            || read(new Range(Space.OUT, 0, bytes)).equals(call.expectedOut(rank)),
        "has a wrong result");
  }

  /** Checks what {@link Schedule} demands of a round, and that it leaves the inputs alone. */
  void checkRules(Round round, List<Range> stillOnOffer, boolean hasSnapshots) {
    Map<SymbolicMemory, NavigableMap<Long, Take>> writes = new HashMap<>();
    for (Take take : round.takes()) {
      Range target = take.target();
      require(folds(take) || take.sources().size() == 1, "copies from several sources");
      require(
          target.space() != Space.IN && (target.space() != Space.OUT || call.mayWriteOut(rank)),
          "writes an input");
      boolean skipped =
          take.action() == Action.COPY
              && take.sources().getFirst() instanceof Range source
              && same(source, target);
      if (!skipped && target.bytes() > 0) {
        require(writers(writes, target).isEmpty(), "writes a range twice in a round");
        writes
            .computeIfAbsent(windowOf(target).memory, memory -> new TreeMap<>())
            .put(start(target), take);
      }
    }
    if (call.dividesOut() && call.inBytes(rank) > 0) {
      require(
          writers(writes, new Range(Space.IN, 0, call.inBytes(rank))).isEmpty(), "writes an input");
    }
    for (Range range : stillOnOffer) {
      require(writers(writes, range).isEmpty(), "writes an unreleased range");
    }
    BitSet readers = new BitSet();
    for (Offer offer : round.offers()) {
      requireNewPeer(readers, offer.peer(), "offers twice to a peer in a round");
      require(
          (hasSnapshots && offer.range().bytes() <= Schedule.SNAPSHOT_BYTES)
              || writers(writes, offer.range()).isEmpty(),
          "writes an unreleased range");
    }
    BitSet owners = new BitSet();
    for (Take take : round.takes()) {
      for (Source source : take.sources()) {
        switch (source) {
          case From(int peer) -> requireNewPeer(owners, peer, "reads twice from a peer in a round");
          case Schedule.Identity _ -> require(take.action() == Action.COPY, "folds the identity");
          case Range range -> {
            require(range.bytes() == sourceBytes(take), "has a source of another length");
            for (Take writer : writers(writes, range)) {
              require(
                  writer.equals(take) && same(range, take.target()), "writes what its round reads");
            }
          }
        }
      }
    }
  }

  private static boolean folds(Take take) {
    return take.action() == Action.FOLD || take.action() == Action.ACCUMULATE;
  }

  private long sourceBytes(Take take) {
    int widening = call.partial().elementBytes() / call.elementBytes();
    return switch (take.action()) {
      case WIDEN -> take.target().bytes() / widening;
      case FINISH -> take.target().bytes() * widening;
      default -> take.target().bytes();
    };
  }

  private void requireNewPeer(BitSet seen, int peer, String broken) {
    require(peer >= 0 && peer < call.size() && peer != rank, "names a rank that is no peer");
    require(!seen.get(peer), broken);
    seen.set(peer);
  }

  /** Returns the takes whose targets overlap a range. */
  private List<Take> writers(Map<SymbolicMemory, NavigableMap<Long, Take>> writes, Range range) {
    NavigableMap<Long, Take> takes = writes.get(windowOf(range).memory);
    if (takes == null || range.bytes() == 0) {
      return List.of();
    }
    List<Take> overlapping = new ArrayList<>(0);
    Map.Entry<Long, Take> entry = takes.lowerEntry(start(range) + range.bytes());
    while (entry != null && entry.getKey() + entry.getValue().target().bytes() > start(range)) {
      overlapping.add(entry.getValue());
      entry = takes.lowerEntry(entry.getKey());
    }
    return overlapping;
  }

  private boolean same(Range a, Range b) {
    return windowOf(a).memory.equals(windowOf(b).memory)
        && start(a) == start(b)
        && a.bytes() == b.bytes();
  }

  private long start(Range range) {
    return windowOf(range).start + range.offset();
  }

  private Window windowOf(Range range) {
    Window window = windows.get(range.space());
    require(
        range.offset() >= 0 && range.bytes() >= 0 && range.offset() + range.bytes() <= window.bytes,
        "reaches outside its memory");
    require(
        range.offset() % call.elementBytes() == 0 && range.bytes() % call.elementBytes() == 0,
        "splits an element");
    return window;
  }
}
