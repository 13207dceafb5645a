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
import java.util.function.Supplier;

/**
 * One of two ranks' part in a {@link WarmUp}. The compiler leaves out every branch that it has not
 * seen taken, and starts over when a real call takes one, so the rare cases are practised too.
 */
final class Practice {
  static final long BUFFER_BYTES = 2 << 20;

  /** The other rank may pause for long. If it fails instead, that is told at once. */
  private static final long TIMEOUT_NANOS = Duration.ofMinutes(1).toNanos();

  /** Long enough for the other rank to fill a ring, or to fall asleep. */
  private static final long LATE_NANOS = Duration.ofMillis(3).toNanos();

  /** Counts of floats: a few, a block with a tail, and a size that a send offers. */
  private static final int[] COUNTS = {2, 257, 4200};

  /** Whom a worker serves, and so which kinds of memory it will meet. */
  enum Caller {
    /** A program in the same JVM, with arrays. */
    JAVA,
    /** A program in the same process but another language, with native memory. */
    GUEST,
    /** Other processes, which reach only the worker's own tensors. */
    REMOTE
  }

  private final int rank;
  private final GroupBackend group;
  private final GroupBackend otherGroup;
  private final Buffer buffer;
  private final Runnable beforeCall;
  private final Caller caller;
  private final Buffer ownInput;
  private final Buffer ownOutput;

  /** Takes the memory for tensors, what makes any for the program's own, and what may pause it. */
  Practice(
      int rank,
      GroupBackend group,
      GroupBackend otherGroup,
      Buffer buffer,
      Caller caller,
      Supplier<Buffer> own,
      Runnable beforeCall) {
    this.beforeCall = beforeCall;
    this.rank = rank;
    this.group = group;
    this.otherGroup = otherGroup;
    this.buffer = buffer;
    this.caller = caller;
    ownInput = own.get();
    ownOutput = own.get();
  }

  static Buffer newArray() {
    return CallerMemory.ofArray(new float[(int) BUFFER_BYTES / Float.BYTES]);
  }

  /** Takes time in proportion to the rounds. */
  void run(int rounds) {
    // Longer than a piece.
    run(everyKind(70_000), 1, 1);
    List<Call> calls = new ArrayList<>();
    for (int count : COUNTS) {
      calls.addAll(everyKind(count));
      // A call that has seen three kernels is no longer compiled for just those.
      calls.add(allReduce(oneNumber(CallerMemory.ofArray(new double[1]), DType.FLOAT64)));
      calls.add(allReduce(oneNumber(CallerMemory.ofArray(new long[1]), DType.INT64)));
    }
    run(calls, rounds, 3);
    // A method is compiled fully only after thousands of calls, which the smallest can afford.
    run(everyKind(2), 1, 40 * rounds);
    for (Buffer memory : caller == Caller.REMOTE ? List.of(buffer) : List.of(buffer, ownOutput)) {
      // Streams that use up a ring's slots, its room for payloads, and credit.
      stream(oneWay(floats(memory, 0, 2)), 20 * rounds);
      stream(oneWay(floats(memory, 0, 1001)), 5 * rounds);
      // Its pieces are too long for the short path.
      repeat(group.prepare(allReduce(floats(memory, 0, 17_000))), 4 * rounds);
    }
    if (caller != Caller.REMOTE) {
      // Rows that go in a ring, on a tray, and in many pieces.
      swapRows(64, 40 * rounds);
      swapRows(10_000, 4 * rounds);
      swapRows(80_000, 6 * rounds);
    }
    for (int round = 0; round < rounds; round += 8) {
      calls.forEach(call -> group.submit(List.of(call), TIMEOUT_NANOS).join());
    }
    group.submit(calls, TIMEOUT_NANOS).join();
  }

  private Span oneNumber(Buffer array, DType type) {
    return new Span(caller == Caller.REMOTE ? buffer : array, type, 0, 1);
  }

  /** Swaps rows of doubles, as a stencil does. Copies then know more than one kind of array. */
  private void swapRows(int count, int times) {
    Buffer rows = CallerMemory.ofArray(new double[2 * count]);
    Span edge = new Span(rows, DType.FLOAT64, 0, count);
    Span halo = new Span(rows, DType.FLOAT64, edge.bytes(), count);
    Call swap = Call.sendRecv(edge, 1 - rank, halo, 1 - rank, 0);
    repeat(group.prepare(Call.all(List.of(List.of(swap)))), times);
  }

  /** Submits allreduces of about a MiB, as training does with its gradients. */
  void train(int steps) {
    PreparedCall large = group.prepare(allReduce(floats(ownOutput, 0, 263_001)));
    for (int step = 0; step < steps; step++) {
      beforeCall.run();
      large.submitWithHeadStart(TIMEOUT_NANOS, step % 2 * LATE_NANOS).join();
    }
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

  private void repeat(PreparedCall call, int times) {
    for (int time = 0; time < times; time++) {
      beforeCall.run();
      call.run(TIMEOUT_NANOS);
    }
  }

  /** Returns each operation on the worker's memory, and then on the program's own. */
  private List<Call> everyKind(int count) {
    List<Call> calls = new ArrayList<>();
    calls.add(new Call(Kind.BARRIER, null, null, null, 0, 0));
    calls.addAll(everyKind(buffer, buffer, count));
    if (caller != Caller.REMOTE) {
      calls.addAll(everyKind(ownInput, ownOutput, count));
    }
    return calls;
  }

  private List<Call> everyKind(Buffer input, Buffer output, int count) {
    Span oneIn = floats(input, 0, count);
    Span bothIn = floats(input, 0, 2 * count);
    Span oneOut = floats(output, BUFFER_BYTES / 2, count);
    Span bothOut = floats(output, BUFFER_BYTES / 2, 2 * count);
    List<Call> calls = new ArrayList<>(oneWay(oneOut));
    calls.add(allReduce(oneOut));
    calls.add(new Call(Kind.REDUCE, null, oneOut, ReduceOp.SUM, 0, 0));
    calls.add(new Call(Kind.GATHER, oneIn, rank == 0 ? bothOut : null, null, 0, 0));
    calls.add(new Call(Kind.SCATTER, rank == 0 ? bothIn : null, oneOut, null, 0, 0));
    calls.add(new Call(Kind.ALL_GATHER, oneIn, bothOut, null, 0, 0));
    calls.add(new Call(Kind.REDUCE_SCATTER, bothIn, oneOut, ReduceOp.SUM, 0, 0));
    calls.add(new Call(Kind.ALL_TO_ALL, bothIn, bothOut, null, 0, 0));
    calls.add(new Call(Kind.SCAN, null, oneOut, ReduceOp.SUM, 0, 0));
    calls.add(Call.sendRecv(oneIn, 1 - rank, oneOut, 1 - rank, 0));
    return calls;
  }

  private List<Call> oneWay(Span span) {
    return List.of(
        new Call(Kind.BROADCAST, null, span, null, 0, 0),
        rank == 0
            ? new Call(Kind.SEND, span, null, null, 1, 0)
            : new Call(Kind.RECV, null, span, null, 0, 0));
  }

  private static Call allReduce(Span span) {
    return new Call(Kind.ALL_REDUCE, null, span, ReduceOp.SUM, 0, 0);
  }

  private static Span floats(Buffer memory, long offset, int count) {
    return new Span(memory, DType.FLOAT32, offset, count);
  }
}
