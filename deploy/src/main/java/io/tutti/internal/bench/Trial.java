package io.tutti.internal.bench;

import com.google.common.annotations.VisibleForTesting;
import com.google.errorprone.annotations.Keep;
import io.tutti.Group;
import io.tutti.Op;
import io.tutti.Plan;
import io.tutti.ReduceOp;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.LongConsumer;

/** One rank's part in timing a cell, and then checking it on fresh data. */
final class Trial {
  private static final long TIMED_VALUE = 42;
  private static final double WARM_UP_SECONDS = 0.15;
  private static final double BATCH_SECONDS = 0.03;
  private static final int BATCHES = 5;

  private final Group world;
  private final Cell cell;
  private final TestData data;
  private final BenchData in;
  private final BenchData out;

  @Keep // or the compiler could drop the reads
  private long sumOfReads;

  private Trial(Group world, Cell cell, long seed, BenchData in, BenchData out) {
    this.world = world;
    this.cell = cell;
    this.data = new TestData(cell.type(), world.size(), seed);
    this.in = in;
    this.out = out;
  }

  /** Returns figures on which all ranks agree, with this rank's faults. */
  static Result run(Group world, Cell cell, long seed) {
    return run(world, cell, seed, world::run);
  }

  @VisibleForTesting
  static Result run(Group world, Cell cell, long seed, Consumer<Op<?>> caller) {
    TimedOperation operation = cell.operation();
    try (BenchData in =
            BenchData.of(world, cell, operation.inputBlocks(world.rank(), world.size()));
        BenchData out =
            BenchData.of(world, cell, operation.outputBlocks(world.rank(), world.size()))) {
      Trial trial = new Trial(world, cell, seed, in, out);
      Optional<Op<?>> call = operation.call(world.rank(), in.tensor(), out.tensor());
      if (call.isEmpty()) {
        return trial.measure(_ -> {});
      }
      if (cell.mode() == Cell.Mode.CALLS) {
        return trial.measure(calls -> callEachTime(caller, call.get(), calls));
      }
      try (Plan plan = world.plan(call.get())) {
        return trial.measure(plan::run);
      }
    }
  }

  private static void callEachTime(Consumer<Op<?>> caller, Op<?> call, long calls) {
    for (long i = 0; i < calls; i++) {
      caller.accept(call);
    }
  }

  private Result measure(LongConsumer repeat) {
    in.tensor().fill(TIMED_VALUE);
    out.tensor().fill(TIMED_VALUE);
    LongConsumer timed = cell.data() == Cell.Data.LIVE ? calls -> runLive(repeat, calls) : repeat;
    long batchCalls = warmUp(timed);
    long calls = cell.calls().orElse(batchCalls);
    double[] seconds = new double[cell.calls().isPresent() ? 1 : BATCHES];
    Arrays.setAll(seconds, _ -> time(timed, calls));
    Arrays.sort(seconds);
    return new Result(cell, world.size(), calls, seconds[seconds.length / 2], check(repeat));
  }

  private void runLive(LongConsumer repeat, long calls) {
    BenchData input = cell.operation().isInPlace() ? out : in;
    boolean writes = cell.operation().takesFrom(world.rank());
    boolean reads = cell.operation().givesTo(world.rank());
    for (long i = 0; i < calls; i++) {
      if (writes) {
        input.writeLines();
      }
      repeat.accept(1);
      if (reads) {
        sumOfReads += out.readLines();
      }
    }
  }

  /** Returns how many calls fill a batch. */
  private long warmUp(LongConsumer repeat) {
    long calls = 1;
    double spent = 0;
    while (spent < WARM_UP_SECONDS) {
      double seconds = time(repeat, calls);
      spent += seconds;
      calls = Math.clamp((long) (calls * BATCH_SECONDS / seconds), 3, 10 * calls);
    }
    return calls;
  }

  /** Returns the slowest rank's seconds, from a barrier. */
  private double time(LongConsumer repeat, long calls) {
    world.barrier();
    long startNanos = System.nanoTime();
    repeat.accept(calls);
    double[] seconds = {(System.nanoTime() - startNanos) / 1e9};
    world.allReduce(seconds, ReduceOp.MAX);
    return seconds[0];
  }

  private List<String> check(LongConsumer repeat) {
    int rank = world.rank();
    TimedOperation operation = cell.operation();
    long count = cell.count();
    data.fill(in.tensor(), rank);
    // An output starts with values that no rank sends, so that a call that does nothing is seen.
    data.fill(out.tensor(), operation.isInPlace() ? rank : world.size() + rank);
    repeat.accept(1);
    return data
        .firstDifference(out.tensor(), i -> operation.expected(data, rank, count, i))
        .stream()
        .mapToObj(index -> "%s: element %d is wrong on rank %d".formatted(cell, index, rank))
        .toList();
  }
}
