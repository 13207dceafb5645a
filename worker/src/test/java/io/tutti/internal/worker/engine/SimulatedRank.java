package io.tutti.internal.worker.engine;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.executor.Executor;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/**
 * An application's rank, which runs its program a step at a time and checks every result. It
 * overwrites each buffer the moment that its call ends, as an application may.
 */
final class SimulatedRank {
  /** The largest call can take just over 10 s on the narrowest wire, with nothing wrong. */
  static final Duration TIMEOUT = Duration.ofSeconds(20);

  private static final int SCRIBBLE = 0x5c5c5c5c;
  private static final int MOST_OUTSTANDING = 3;

  final int rank;
  final SimulatedWorker worker;
  final List<Exercise> program;
  final List<Exercise> succeeded = new ArrayList<>();
  final List<Failure> failures = new ArrayList<>();
  final RankBackend backend;
  final GroupBackend handle;

  /** Whether it stays in the group after its program, until the others have left. */
  boolean lingers;

  private final Mailbox group;
  private final Executor executor;
  private final List<Span> buffers = new ArrayList<>();
  private final List<CompletableFuture<?>> calls = new ArrayList<>();
  private Leave leave;
  private boolean ended;

  SimulatedRank(int rank, SimulatedWorker worker, List<Exercise> program) {
    this.rank = rank;
    this.worker = worker;
    this.program = new ArrayList<>(program);
    backend = worker.engine.attach("simulated", rank, rank + 1);
    handle = backend.openGroup();
    group = worker.engine.mailboxes().get(handle.mailbox());
    executor = worker.engine.executor();
  }

  boolean hasEnded() {
    return ended || worker.host.isDead();
  }

  /** Does the next thing that its application would, and returns whether there was one. */
  boolean step(Membership membership) {
    if (ended) {
      return false;
    } else if (leave != null) {
      return leave.isDone() && finishLeaving();
    }
    long outstanding = calls.stream().filter(call -> !call.isDone()).count();
    try {
      if (!group.members.isBound() && failures.isEmpty()) {
        handle.bind(membership, rank);
        return true;
      } else if (failures.isEmpty() && calls.size() < program.size()) {
        return outstanding < MOST_OUTSTANDING && start(program.get(calls.size()));
      }
    } catch (RuntimeException e) {
      return failures.add(Failures.from(e));
    }
    return outstanding == 0 && !lingers && beginLeaving();
  }

  private boolean start(Exercise exercise) {
    int count = exercise.elements(group.members.size());
    Span span = new Span(backend.allocate(Device.cpu(), 4L * count), DType.INT32, 0, count);
    int[] input = IntStream.range(0, count).map(index -> exercise.input(rank, index)).toArray();
    span.buffer().writeArray(0, input, 0, count);
    var call = exercise.call(rank, group.members.size(), span);
    return calls.add(
        handle
            .submit(List.of(call), TIMEOUT.toNanos())
            .handle((_, thrown) -> conclude(exercise, span, thrown)));
  }

  private boolean conclude(Exercise exercise, Span span, Throwable thrown) {
    if (ended) {
      return false;
    } else if (thrown != null) {
      failures.add(Failures.from(thrown));
    } else {
      assertThat(Arrays.mismatch(read(span), exercise.expected(rank, group.members.size())))
          .as("the first wrong element of %s on rank %d", exercise, rank)
          .isNegative();
      succeeded.add(exercise);
    }
    span.buffer().fill(0, span.count(), Integer.BYTES, SCRIBBLE);
    return buffers.add(span);
  }

  /** Closing a group blocks, so its two halves are called here apart. */
  private boolean beginLeaving() {
    executor.locked(
        () -> {
          group.beginClosing();
          leave = new Leave(group, executor);
          executor.submit(leave);
        });
    return true;
  }

  private boolean finishLeaving() {
    List<Failure> unreported = new ArrayList<>();
    executor.locked(() -> unreported.add(worker.engine.mailboxes().close(handle.mailbox())));
    unreported.stream().filter(failure -> failure != null).forEach(failures::add);
    for (Span span : buffers) {
      assertThat(Arrays.stream(read(span)).allMatch(value -> value == SCRIBBLE))
          .as("nothing writes to a buffer after its call has ended")
          .isTrue();
    }
    ended = true;
    backend.close();
    return true;
  }

  /** Loses its client, while its worker lives on. */
  void crash() {
    ended = true;
    backend.fail("its client is gone");
  }

  /** Throws what a check of a result threw. */
  void rethrow() {
    calls.stream().filter(CompletableFuture::isDone).forEach(CompletableFuture::join);
  }

  private static int[] read(Span span) {
    int[] values = new int[(int) span.count()];
    span.buffer().readArray(0, values, 0, values.length);
    return values;
  }
}
