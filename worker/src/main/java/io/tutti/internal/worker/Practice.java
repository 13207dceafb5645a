package io.tutti.internal.worker;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.PlanBackend;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.spi.Span;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * One of two ranks' part in a {@link WarmUp}. The compiler leaves out every branch that it has not
 * seen taken, and starts over when a real call takes one, so the rare cases are practised too.
 */
final class Practice {
  static final long BUFFER_BYTES = 1 << 20;

  private static final long TIMEOUT_NANOS = Duration.ofSeconds(2).toNanos();

  /** Long enough for the other rank to fill a ring, or to fall asleep. */
  private static final long LATE_NANOS = Duration.ofMillis(3).toNanos();

  /** Counts of floats: a tail alone, whole vectors with a tail, and a size that a send offers. */
  private static final int[] COUNTS = {2, 11, 4200};

  private final int rank;
  private final GroupBackend group;
  private final GroupBackend otherGroup;
  private final Buffer buffer;

  Practice(int rank, GroupBackend group, GroupBackend otherGroup, Buffer buffer) {
    this.rank = rank;
    this.group = group;
    this.otherGroup = otherGroup;
    this.buffer = buffer;
  }

  /** Takes time in proportion to the rounds. */
  void run(int rounds) {
    List<Call> calls = new ArrayList<>();
    for (int count : COUNTS) {
      calls.addAll(everyKind(count));
    }
    // Longer than a chunk.
    run(everyKind(70_000), 1, 1);
    run(calls, rounds, 8);
    // A method is compiled fully only after thousands of calls, which the smallest can afford.
    run(everyKind(2), 1, 128 * rounds);
    // Streams that use up a ring's slots, its room for payloads, and credit.
    stream(oneWay(2), 40 * rounds);
    stream(oneWay(1001), 10 * rounds);
    // An allreduce whose pieces are too long for the short path.
    sumArray(17_000, 8 * rounds);
    for (int count : COUNTS) {
      sumArray(count, 8 * rounds);
      // A call that has seen three kernels is no longer compiled for just those.
      repeat(sum(new double[1], DType.FLOAT64, 1), 1);
      repeat(sum(new long[1], DType.INT64, 1), 1);
    }
    group.submit(calls, TIMEOUT_NANOS).join();
  }

  private void run(List<Call> calls, int rounds, int repeats) {
    List<PreparedCall> prepared = calls.stream().map(group::prepare).toList();
    try (PlanBackend plan = group.plan(calls)) {
      for (int round = 0; round < rounds; round++) {
        prepared.forEach(call -> repeat(call, repeats));
        plan.run(repeats / 2, TIMEOUT_NANOS);
      }
    }
  }

  private void sumArray(int count, int times) {
    repeat(sum(new float[count], DType.FLOAT32, count), times);
  }

  private PreparedCall sum(Object array, DType type, int count) {
    Span span = new Span(CallerMemory.ofArray(array), type, 0, count);
    return group.prepare(new Call(Kind.ALL_REDUCE, null, span, ReduceOp.SUM, 0, 0));
  }

  private void stream(List<Call> calls, int times) {
    for (Call call : calls) {
      beLate();
      repeat(group.prepare(call), times);
      try (PlanBackend plan = group.plan(List.of(call))) {
        beLate();
        plan.run(times, TIMEOUT_NANOS);
      }
    }
  }

  private void beLate() {
    if (rank == 1) {
      // Wants the other worker's lock, as its progress thread does now and then.
      otherGroup.plan(List.of()).close();
      LockSupport.parkNanos(LATE_NANOS);
    }
  }

  private static void repeat(PreparedCall call, int times) {
    for (int time = 0; time < times; time++) {
      call.run(TIMEOUT_NANOS);
    }
  }

  private List<Call> everyKind(int count) {
    Span one = one(count);
    Span both = new Span(buffer, DType.FLOAT32, BUFFER_BYTES * 3 / 8, 2L * count);
    List<Call> calls = new ArrayList<>(oneWay(count));
    calls.add(new Call(Kind.BARRIER, null, null, null, 0, 0));
    calls.add(new Call(Kind.ALL_REDUCE, null, one, ReduceOp.SUM, 0, 0));
    calls.add(new Call(Kind.REDUCE, null, one, ReduceOp.SUM, 0, 0));
    calls.add(new Call(Kind.ALL_GATHER, one, both, null, 0, 0));
    return calls;
  }

  private List<Call> oneWay(int count) {
    return List.of(
        new Call(Kind.BROADCAST, null, one(count), null, 0, 0),
        rank == 0
            ? new Call(Kind.SEND, one(count), null, null, 1, 0)
            : new Call(Kind.RECV, null, one(count), null, 0, 0));
  }

  private Span one(int count) {
    return new Span(buffer, DType.FLOAT32, 0, count);
  }
}
