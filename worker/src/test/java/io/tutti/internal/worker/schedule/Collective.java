package io.tutti.internal.worker.schedule;

import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.schedule.SymbolicMemory.Run;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;

/**
 * One call of a collective by all ranks, and what it must produce.
 *
 * @param aliased whether one tensor is the rank's own block of the other, where that is allowed
 * @param apartEvery each such rank reduces out of place, where that is allowed; none if 0
 */
record Collective(
    Kind kind,
    int size,
    int root,
    int elementBytes,
    long count,
    boolean uneven,
    boolean aliased,
    int apartEvery,
    Partial partial) {
  /** As a tensor's size: the rank has none. */
  static final long ABSENT = -1;

  Collective(
      Kind kind,
      int size,
      int root,
      int elementBytes,
      long count,
      boolean uneven,
      boolean aliased) {
    this(
        kind,
        size,
        root,
        elementBytes,
        count,
        uneven,
        aliased,
        0,
        elementBytes == 2 ? new Partial(4, true) : new Partial(elementBytes, false));
  }

  static Collective even(Kind kind, int size, int root, int elementBytes, long count) {
    return new Collective(kind, size, root, elementBytes, count, false, false);
  }

  static boolean isRooted(Kind kind) {
    return Set.of(Kind.BROADCAST, Kind.REDUCE, Kind.GATHER, Kind.SCATTER).contains(kind);
  }

  Collective apartEvery(int ranks) {
    return new Collective(kind, size, root, elementBytes, count, uneven, aliased, ranks, partial);
  }

  Collective with(Partial other) {
    return new Collective(
        kind, size, root, elementBytes, count, uneven, aliased, apartEvery, other);
  }

  boolean isScan() {
    return kind == Kind.SCAN || kind == Kind.EXCLUSIVE_SCAN;
  }

  boolean inPlace(int rank) {
    return (kind == Kind.BROADCAST || kind == Kind.REDUCE || kind == Kind.ALL_REDUCE || isScan())
        && !isApart(rank);
  }

  private boolean isApart(int rank) {
    return apartEvery > 0
        && (kind == Kind.ALL_REDUCE ? rank % apartEvery == 0 : kind == Kind.REDUCE && rank == root);
  }

  boolean dividesIn() {
    return kind == Kind.SCATTER || kind == Kind.REDUCE_SCATTER || kind == Kind.ALL_TO_ALL;
  }

  boolean dividesOut() {
    return kind == Kind.GATHER || kind == Kind.ALL_GATHER || kind == Kind.ALL_TO_ALL;
  }

  Problem problem(int rank) {
    Blocks in = uneven && dividesIn() ? blocks(peer -> count(rank, peer)) : null;
    Blocks out = uneven && dividesOut() ? blocks(peer -> count(peer, rank)) : null;
    return new Problem(
        kind,
        rank,
        size,
        root,
        elementBytes,
        uneven ? 0 : count,
        in,
        out,
        isApart(rank),
        List.of(Kind.REDUCE, Kind.ALL_REDUCE, Kind.REDUCE_SCATTER, Kind.SCAN, Kind.EXCLUSIVE_SCAN)
                .contains(kind)
            ? partial
            : Partial.NONE);
  }

  long inBytes(int rank) {
    if (inPlace(rank) || kind == Kind.BARRIER || (kind == Kind.SCATTER && rank != root)) {
      return ABSENT;
    }
    return dividesIn() ? inOffset(rank, size) : bytes(rank, rank);
  }

  long outBytes(int rank) {
    if (kind == Kind.BARRIER || (kind == Kind.GATHER && rank != root)) {
      return ABSENT;
    }
    return dividesOut() ? outOffset(size, rank) : bytes(rank, rank);
  }

  /** Returns where, in one rank's input, the block for another starts. */
  long inOffset(int from, int to) {
    return uneven
        ? IntStream.range(0, to).mapToLong(peer -> bytes(from, peer)).sum()
        : to * count * elementBytes;
  }

  /** Returns where, in one rank's output, the block from another starts. */
  long outOffset(int from, int to) {
    return uneven
        ? IntStream.range(0, from).mapToLong(peer -> bytes(peer, to)).sum()
        : from * count * elementBytes;
  }

  boolean mayWriteOut(int rank) {
    return kind == Kind.REDUCE ? rank == root : kind != Kind.BROADCAST || rank != root;
  }

  List<Run> expectedOut(int rank) {
    List<Run> content = new ArrayList<>();
    if (dividesOut()) {
      for (int from = 0; from < size; from++) {
        long offset = dividesIn() ? inOffset(from, rank) : 0;
        SymbolicMemory.append(content, new Run(from, offset, bytes(from, rank)));
      }
    } else {
      int origin =
          switch (kind) {
            case BROADCAST, SCATTER -> root;
            case REDUCE -> rank == root ? SymbolicMemory.FOLDED : rank;
            case SCAN -> SymbolicMemory.prefix(rank + 1);
            case EXCLUSIVE_SCAN -> SymbolicMemory.prefix(rank);
            default -> SymbolicMemory.FOLDED;
          };
      long offset = dividesIn() ? inOffset(root, rank) : 0;
      SymbolicMemory.append(content, new Run(origin, offset, outBytes(rank)));
    }
    return content;
  }

  private long bytes(int from, int to) {
    return count(from, to) * elementBytes;
  }

  /** Returns the elements that pass between two ranks. Some uneven blocks are empty. */
  private long count(int from, int to) {
    return uneven
        ? count * (((dividesOut() ? from * 3 : 0) + (dividesIn() ? to : 0) + 1) % 4)
        : count;
  }

  private Blocks blocks(IntToLongFunction countFor) {
    return new Blocks(IntStream.range(0, size).mapToLong(countFor).toArray());
  }
}
