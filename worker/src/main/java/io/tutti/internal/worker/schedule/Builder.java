package io.tutti.internal.worker.schedule;

import com.google.common.primitives.ImmutableIntArray;
import io.tutti.internal.spi.Blocks;
import io.tutti.internal.worker.schedule.Schedule.Action;
import io.tutti.internal.worker.schedule.Schedule.From;
import io.tutti.internal.worker.schedule.Schedule.Offer;
import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Round;
import io.tutti.internal.worker.schedule.Schedule.Source;
import io.tutti.internal.worker.schedule.Schedule.Space;
import io.tutti.internal.worker.schedule.Schedule.Take;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Writes one rank's schedule, step by step, and measures its scratch. */
final class Builder {
  private final Problem problem;
  private final Placement where;
  private final long pieceBytes;
  private final List<Round> rounds = new ArrayList<>();
  private final List<Offer> offers = new ArrayList<>();
  private final List<Take> takes = new ArrayList<>();
  private long scratchBytes;

  Builder(Problem problem, Placement where, long pieceBytes) {
    this.pieceBytes = pieceBytes;
    this.problem = problem;
    this.where = where;
  }

  int rank() {
    return problem.rank();
  }

  int size() {
    return problem.size();
  }

  int root() {
    return problem.root();
  }

  boolean isRoot() {
    return rank() == root();
  }

  Placement where() {
    return where;
  }

  /** Returns how much a rank should fold at a time. */
  long pieceBytes() {
    return pieceBytes;
  }

  /** Returns the other ranks of this host, starting after this one so that none is swamped. */
  IntStream neighbours() {
    ImmutableIntArray here = where.ranksOn(where.hostOf(rank()));
    int place = here.indexOf(rank());
    return IntStream.range(1, here.length())
        .map(ahead -> here.get((place + ahead) % here.length()));
  }

  /** Returns the rank this far ahead, or behind if negative, wrapping round. */
  int ahead(int distance) {
    return Math.floorMod(rank() + distance, size());
  }

  /** Returns the position of a rank among all but the root. */
  int amongNonRoots(int rank) {
    return rank < root() ? rank : rank - 1;
  }

  /** Returns the one tensor of an operation that works in place, or else its output. */
  Range tensor() {
    return new Range(Space.OUT, 0, problem.bytes());
  }

  /** Returns where this rank's own values lie at first, for a range of the {@link #tensor}. */
  Range input(Range range) {
    return problem.outOfPlace() ? new Range(Space.IN, range.offset(), range.bytes()) : range;
  }

  Problem problem() {
    return problem;
  }

  /** Returns the tensor cut into nearly equal pieces. */
  Pieces cutTensor(long pieces) {
    return new Pieces(problem.bytes(), problem.elementBytes(), pieces);
  }

  /** Returns consecutive blocks of a space whose blocks are even. */
  Range blocks(Space space, int first, int count) {
    return new Range(space, first * problem.bytes(), count * problem.bytes());
  }

  /** Returns a rank's block of an input that holds one for each rank. */
  Range inBlock(int rank) {
    return block(Space.IN, problem.inBlocks(), rank);
  }

  /** Returns a rank's block of an output that holds one for each rank. */
  Range outBlock(int rank) {
    return block(Space.OUT, problem.outBlocks(), rank);
  }

  /** Returns an input that is this rank's contribution to a larger output. */
  Range wholeIn() {
    return new Range(Space.IN, 0, outBlock(rank()).bytes());
  }

  /** Returns an output that is this rank's part of a larger input. */
  Range wholeOut() {
    return new Range(Space.OUT, 0, inBlock(rank()).bytes());
  }

  private Range block(Space space, @Nullable Blocks uneven, int rank) {
    long width = problem.elementBytes();
    return uneven == null
        ? blocks(space, rank, 1)
        : new Range(space, uneven.start(rank) * width, uneven.count(rank) * width);
  }

  void offer(int peer, Range range) {
    offer(peer, range, 0);
  }

  void offer(int peer, Range range, int lingers) {
    offers.add(new Offer(peer, range, lingers));
  }

  /** Makes an offer to every peer. Each rank starts with its successor, so none is swamped. */
  void offerToAll(IntFunction<Range> rangeFor) {
    for (int distance = 1; distance < size(); distance++) {
      offer(ahead(distance), rangeFor.apply(ahead(distance)));
    }
  }

  void receive(Range target, int peer) {
    copy(target, new From(peer));
  }

  /** Copies every peer's offer, in the order in which {@link #offerToAll} makes them come. */
  void receiveFromAll(IntFunction<Range> targetFor) {
    for (int distance = 1; distance < size(); distance++) {
      receive(targetFor.apply(ahead(-distance)), ahead(-distance));
    }
  }

  void copy(Range target, Source source) {
    take(new Take(target, List.of(source), Action.COPY));
  }

  /** Folds one source for each rank, in rank order. */
  void fold(Range target, IntFunction<Source> sourceFor) {
    Source[] sources = new Source[size()];
    Arrays.setAll(sources, sourceFor);
    take(new Take(target, List.of(sources), Action.FOLD));
  }

  /** Folds the sources in order. Of none, that gives the reduction's identity. */
  void fold(Range target, List<? extends Source> sources) {
    if (sources.isEmpty()) {
      copy(target, new Schedule.Identity());
    } else {
      take(new Take(target, List.copyOf(sources), Action.FOLD));
    }
  }

  /** Folds every peer's offer, with {@code own} in this rank's place. */
  void foldOffers(Range target, Range own) {
    fold(target, rank -> rank == rank() ? own : new From(rank));
  }

  void take(Take take) {
    Range target = take.target();
    // Scratch is written before it is read, so the targets alone give its extent.
    if (target.space() == Space.SCRATCH) {
      scratchBytes = Math.max(scratchBytes, target.offset() + target.bytes());
    }
    takes.add(take);
  }

  /** Ends the current round, unless it has no steps. */
  void endRound() {
    if (!offers.isEmpty() || !takes.isEmpty()) {
      rounds.add(new Round(List.copyOf(offers), List.copyOf(takes)));
      offers.clear();
      takes.clear();
    }
  }

  Schedule build() {
    endRound();
    return new Schedule(List.copyOf(rounds), scratchBytes);
  }
}
