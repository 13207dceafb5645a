package io.tutti.internal.worker.engine;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.kernel.Pattern;
import io.tutti.internal.worker.operation.ScheduleCache;
import io.tutti.internal.worker.schedule.Partial;
import io.tutti.internal.worker.schedule.Problem;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntToLongFunction;
import java.util.random.RandomGenerator;

/** One collective, with each rank's data and the result that it must get. */
final class CollectiveRoutine implements Exercise.Routine {
  private final Kind kind;
  private final int size;
  private final int root;
  private final DType type;
  private final ReduceOp reduction;
  private final int count;
  private final boolean dividesIn;
  private final boolean dividesOut;

  /** Varies the blocks' lengths, or is 0 if they are even. */
  private final int unevenness;

  /** Whether one tensor is the rank's own block of the other, where that is allowed. */
  private final boolean inPlace;

  /** Each such rank reduces out of place, where that is allowed; none if 0. */
  private final int apartEvery;

  private final List<Pattern> inputs = new ArrayList<>();
  private final Pattern blank;
  private Pattern firstFold;

  /** Takes the elements of the tensor, or of a typical block, and ignores what does not apply. */
  CollectiveRoutine(
      Kind kind, int size, int root, DType type, ReduceOp op, int count, RandomGenerator random) {
    this.kind = kind;
    this.size = size;
    this.type = type;
    this.count = count;
    this.root = isAny(Kind.BROADCAST, Kind.REDUCE, Kind.GATHER, Kind.SCATTER) ? root : 0;
    reduction =
        isScan()
            ? (op == ReduceOp.AVG ? ReduceOp.SUM : op)
            : isAny(Kind.REDUCE, Kind.ALL_REDUCE, Kind.REDUCE_SCATTER) ? op : null;
    dividesIn = isAny(Kind.SCATTER, Kind.REDUCE_SCATTER, Kind.ALL_TO_ALL);
    dividesOut = isAny(Kind.GATHER, Kind.ALL_GATHER, Kind.ALL_TO_ALL);
    unevenness = (dividesIn || dividesOut) && random.nextInt(3) == 0 ? random.nextInt(1, 6) : 0;
    inPlace = dividesIn != dividesOut && random.nextInt(3) == 0;
    apartEvery =
        isAny(Kind.REDUCE, Kind.ALL_REDUCE) && random.nextInt(3) == 0 ? random.nextInt(1, 3) : 0;
    blank = Pattern.random(type, random);
    for (int rank = 0; rank < size; rank++) {
      inputs.add(Pattern.random(type, random));
    }
  }

  private boolean isAny(Kind... kinds) {
    return Arrays.asList(kinds).contains(kind);
  }

  private boolean isScan() {
    return isAny(Kind.SCAN, Kind.EXCLUSIVE_SCAN);
  }

  private boolean isApart(int rank) {
    return apartEvery > 0 && (kind == Kind.REDUCE ? rank == root : rank % apartEvery == 0);
  }

  /** Returns what an algorithm must support to run it. */
  Problem problem() {
    Partial partial = ScheduleCache.partial(type, reduction);
    return unevenness == 0
        ? new Problem(kind, 0, size, root, type.bytes(), count, null, null, false, partial)
        : new Problem(
            kind, 0, size, root, type.bytes(), 0, inBlocks(0), outBlocks(0), false, partial);
  }

  @Override
  public void addTo(Submission submission, int rank) {
    if (dividesIn || dividesOut) {
      submission.calls.add(divided(submission, rank));
    } else if (isApart(rank)) {
      Span in = submission.input(type, inputs.get(rank).bytes(0, count));
      byte[] result = folded(rank, submission.times).bytes(0, count);
      Span out = submission.output(type, blank.bytes(0, count), result);
      submission.calls.add(new Call(kind, in, out, reduction, root, 0));
    } else {
      Span tensor = kind == Kind.BARRIER ? null : tensor(submission, rank);
      submission.calls.add(new Call(kind, null, tensor, reduction, root, 0));
    }
  }

  private Span tensor(Submission submission, int rank) {
    byte[] own = inputs.get(rank).bytes(0, count);
    if (kind == Kind.BROADCAST ? rank == root : kind == Kind.REDUCE && rank != root) {
      return submission.input(type, own);
    }
    Pattern result =
        kind == Kind.BROADCAST
            ? inputs.get(root)
            : isScan() ? scanned(rank, submission.times) : folded(rank, submission.times);
    return submission.output(type, own, result.bytes(0, count));
  }

  /** Returns a rank's result after some runs, each of which may overwrite its input. */
  private Pattern folded(int rank, int times) {
    firstFold = firstFold != null ? firstFold : Pattern.fold(reduction, inputs);
    Pattern result = firstFold;
    for (int run = 1; run < times; run++) {
      var next = new ArrayList<>(inputs);
      for (int other = 0; other < size; other++) {
        if ((kind == Kind.ALL_REDUCE || other == rank) && !isApart(other)) {
          next.set(other, result);
        }
      }
      result = Pattern.fold(reduction, next);
    }
    return result;
  }

  private Pattern scanned(int rank, int times) {
    List<Pattern> values = new ArrayList<>(inputs.subList(0, rank + 1));
    for (int run = 0; run < times; run++) {
      for (int other = rank; other >= (run == times - 1 ? rank : 0); other--) {
        int ranks = kind == Kind.SCAN ? other + 1 : other;
        values.set(
            other,
            ranks == 0
                ? Pattern.identity(type, reduction)
                : Pattern.fold(reduction, values.subList(0, ranks)));
      }
    }
    return values.get(rank);
  }

  private Call divided(Submission submission, int rank) {
    Blocks sent = inBlocks(rank);
    Blocks received = outBlocks(rank);
    long own = count(rank, rank);
    byte[] input = inputs.get(rank).bytes(0, dividesIn ? sent.total() : own);
    byte[] before = blank.bytes(0, dividesOut ? received.total() : own);
    Span in = null;
    Span out = null;
    if (kind == Kind.GATHER && rank != root) {
      in = submission.input(type, input);
    } else if (kind == Kind.SCATTER && rank != root) {
      out = submission.output(type, before, block(rank, 1));
    } else if (inPlace && dividesOut) {
      out = submission.output(type, with(before, received.start(rank), input), gathered(rank));
      in = part(out, received.start(rank), own);
    } else if (inPlace) {
      byte[] after = with(input.clone(), sent.start(rank), block(rank, submission.times));
      in = submission.output(type, input, after);
      out = part(in, sent.start(rank), own);
    } else {
      in = submission.input(type, input);
      out = submission.output(type, before, dividesOut ? gathered(rank) : block(rank, 1));
    }
    return unevenness == 0
        ? new Call(kind, in, out, reduction, root, 0)
        : new Call(kind, in, out, reduction, root, 0, sent, received);
  }

  private byte[] block(int rank, int times) {
    Pattern whole = kind == Kind.SCATTER ? inputs.get(root) : folded(rank, times);
    return whole.bytes(inBlocks(root).start(rank), count(root, rank));
  }

  private byte[] gathered(int rank) {
    Blocks blocks = outBlocks(rank);
    byte[] all = new byte[(int) blocks.total() * type.bytes()];
    for (int from = 0; from < size; from++) {
      long first = dividesIn ? inBlocks(from).start(rank) : 0;
      with(all, blocks.start(from), inputs.get(from).bytes(first, blocks.count(from)));
    }
    return all;
  }

  private byte[] with(byte[] whole, long first, byte[] part) {
    System.arraycopy(part, 0, whole, (int) first * type.bytes(), part.length);
    return whole;
  }

  private Span part(Span whole, long first, long elements) {
    return new Span(whole.buffer(), type, whole.offset() + first * type.bytes(), elements);
  }

  private Blocks inBlocks(int rank) {
    return dividesIn ? blocks(to -> count(rank, to)) : null;
  }

  private Blocks outBlocks(int rank) {
    return dividesOut ? blocks(from -> count(from, rank)) : null;
  }

  private Blocks blocks(IntToLongFunction countFor) {
    long[] counts = new long[size];
    Arrays.setAll(counts, countFor);
    return new Blocks(counts);
  }

  /** Returns the elements that pass between two ranks. Some uneven blocks are empty. */
  private long count(int from, int to) {
    int halves = ((dividesOut ? 3 * from : 0) + (dividesIn ? to : 0) + unevenness) % 5;
    return unevenness == 0 ? count : (count + 1L) * halves / 2;
  }
}
