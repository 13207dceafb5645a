package io.tutti.internal.worker.service;

import static io.tutti.internal.worker.service.ServiceFixture.GROUP_RANK;
import static io.tutti.internal.worker.service.ServiceFixture.MAX_OPERATIONS;
import static io.tutti.internal.worker.service.ServiceFixture.TIMEOUT_NANOS;
import static io.tutti.internal.worker.service.ServiceFixture.pair;
import static java.util.Collections.nCopies;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.MismatchException;
import io.tutti.Receipt;
import io.tutti.ReduceOp;
import io.tutti.TuttiException;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.PlanBackend;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.spi.Span;
import io.tutti.internal.wire.Lane;
import io.tutti.internal.worker.service.ScriptedWorker.Started;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Operations through a daemon, by lane on its host and by stream from any other. */
final class RemoteGroupTest {
  private static final Call BARRIER = new Call(Kind.BARRIER, null, null, null, 0, 0);

  @AutoClose private final ServiceFixture fixture = new ServiceFixture();
  private final ScriptedWorker backend = fixture.backend;

  RemoteGroupTest() throws IOException {}

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void deliversACallAsItWasMade(boolean sameHost) throws Exception {
    RankBackend rank = fixture.attach(sameHost);
    Buffer buffer = rank.allocate(Device.cpu(), 64);
    backend.endsAtOnce = true;

    assertThat(pair(rank).run(reduceScatter(buffer), TIMEOUT_NANOS)).isNull();
    Started started = backend.nextStarted();
    assertThat(started.calls()).containsExactly(reduceScatter(backend.buffers.getFirst()));
    assertThat(started.byLane()).isEqualTo(sameHost);
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void returnsReceiptsAndFailures(boolean sameHost) throws Exception {
    RankBackend rank = fixture.attach(sameHost);
    GroupBackend group = pair(rank);
    Call receive = receive(rank.allocate(Device.cpu(), 8), Call.ANY);

    Future<Receipt> first = fixture.threads.submit(() -> group.run(receive, TIMEOUT_NANOS));
    backend.nextStarted().end().complete(new Receipt(0, 9, 3));
    assertThat(first.get()).isEqualTo(new Receipt(0, 9, 3));

    String message = "both calls ".repeat(Lane.BYTES);
    Future<Receipt> second = fixture.threads.submit(() -> group.run(receive, TIMEOUT_NANOS));
    backend.nextStarted().end().completeExceptionally(new MismatchException(message));
    assertThatThrownBy(second::get)
        .cause()
        .isInstanceOf(MismatchException.class)
        .hasMessage(message);
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void preparedCallsStayApartAndEndWithTheirTensor(boolean sameHost) throws Exception {
    RankBackend rank = fixture.attach(sameHost);
    GroupBackend group = pair(rank);
    Buffer buffer = rank.allocate(Device.cpu(), 8);
    backend.endsAtOnce = true;
    // More than a lane remembers.
    List<PreparedCall> calls =
        IntStream.range(0, 200).mapToObj(tag -> group.prepare(receive(buffer, tag))).toList();
    Random random = new Random(4);
    for (int time = 0; time < 1000; time++) {
      int tag = random.nextInt(calls.size());
      calls.get(tag).run(TIMEOUT_NANOS);
      assertThat(backend.nextStarted().calls().getFirst().tag()).isEqualTo(tag);
    }

    buffer.close();
    assertThatIllegalStateException().isThrownBy(() -> calls.getFirst().run(TIMEOUT_NANOS));
  }

  @Test
  void losesNoWakeUpWhereverEitherSideFallsAsleep() throws Exception {
    RankBackend rank = fixture.attach(true);
    GroupBackend group = pair(rank);
    Call receive = receive(rank.allocate(Device.cpu(), 8), Call.ANY);
    int calls = 2000;
    Future<?> answering =
        fixture.threads.submit(
            () -> {
              Random random = new Random(1);
              for (int i = 0; i < calls; i++) {
                Started started = backend.nextStarted();
                LockSupport.parkNanos(random.nextInt(300_000));
                started.end().complete(new Receipt(0, i, 1));
              }
              return null;
            });
    Random random = new Random(2);
    for (int i = 0; i < calls; i++) {
      assertThat(group.run(receive, TIMEOUT_NANOS).tag()).isEqualTo(i);
      LockSupport.parkNanos(random.nextInt(700_000));
    }
    answering.get();
  }

  @Test
  void keepsTheOrderOfSubmittedAndBlockingCalls() throws Exception {
    RankBackend rank = fixture.attach(true);
    GroupBackend group = pair(rank);
    Buffer buffer = rank.allocate(Device.cpu(), 8);
    backend.endsAtOnce = true;
    Random random = new Random(3);
    for (int tag = 0; tag < 3000; tag++) {
      if (tag % 10 != 0 && random.nextBoolean()) {
        var _ = group.submit(List.of(receive(buffer, tag)), TIMEOUT_NANOS);
      } else {
        var _ = group.run(receive(buffer, tag), TIMEOUT_NANOS);
      }
    }
    for (int tag = 0; tag < 3000; tag++) {
      assertThat(backend.nextStarted().calls().getFirst().tag()).isEqualTo(tag);
    }
  }

  @Test
  void futuresEndWhetherOrNotAnyoneWaits() throws Exception {
    RankBackend rank = fixture.attach(true);
    GroupBackend group = pair(rank);
    Call receive = receive(rank.allocate(Device.cpu(), 8), Call.ANY);
    Random random = new Random(5);
    for (int tag = 0; tag < 500; tag++) {
      CompletableFuture<Receipt> future = group.submit(List.of(receive), TIMEOUT_NANOS);
      LockSupport.parkNanos(random.nextInt(300_000));
      backend.nextStarted().end().complete(new Receipt(0, tag, 1));
      // Waiting on a copy does not poll the lane.
      assertThat((random.nextBoolean() ? future : future.copy()).get().tag()).isEqualTo(tag);
    }
  }

  @Test
  void queuesFuturesInALaneUntilItIsFullAndEndsThemInAnyOrder() throws Exception {
    RankBackend rank = fixture.attach(true);
    GroupBackend group = pair(rank);
    Buffer buffer = rank.allocate(Device.cpu(), 8);
    // The second round finds every slot given back.
    for (int round = 0; round < 2; round++) {
      List<CompletableFuture<Receipt>> futures = new ArrayList<>();
      List<Started> started = new ArrayList<>();
      for (int tag = 0; tag < Lane.SLOTS + 2; tag++) {
        futures.add(group.submit(List.of(receive(buffer, tag)), TIMEOUT_NANOS));
        started.add(backend.nextStarted());
        assertThat(started.get(tag).byLane()).isEqualTo(tag < Lane.SLOTS);
      }
      for (int tag = futures.size() - 1; tag >= 0; tag--) {
        assertThat(futures.get(tag)).isNotDone();
        started.get(tag).end().complete(new Receipt(round, tag, 1));
        assertThat(futures.get(tag).get()).isEqualTo(new Receipt(round, tag, 1));
      }
    }
  }

  @Test
  void theStreamOvertakesNothingThatIsQueuedInALane() throws Exception {
    RankBackend rank = fixture.attach(true);
    GroupBackend group = pair(rank);
    backend.endsAtOnce = true;
    for (int round = 0; round < 20; round++) {
      Buffer buffer = rank.allocate(Device.cpu(), 8);
      List<CompletableFuture<Receipt>> futures = new ArrayList<>();
      for (int tag = 0; tag < 10; tag++) {
        // The last is too long for a lane.
        int calls = tag < 9 ? 1 : Lane.MOST_COMMAND_BYTES;
        futures.add(group.submit(nCopies(calls, receive(buffer, tag)), TIMEOUT_NANOS));
      }
      buffer.close();
      for (int tag = 0; tag < 10; tag++) {
        futures.get(tag).get();
        assertThat(backend.nextStarted().calls().getFirst().tag()).isEqualTo(tag);
      }
    }
  }

  @Test
  void anIdleLaneWakesForAFutureAndAnIdleClientForItsEnd() throws Exception {
    GroupBackend group = pair(fixture.attach(true));
    for (int round = 0; round < 2; round++) {
      CompletableFuture<Receipt> future = group.submit(List.of(BARRIER), TIMEOUT_NANOS);
      Started started = backend.nextStarted();
      assertThat(started.byLane()).isTrue();
      await().until(() -> started.thread().getState() == Thread.State.WAITING);
      started.end().complete(new Receipt(0, round, 1));
      assertThat(future.copy().get().tag()).isEqualTo(round);
    }
  }

  @Test
  void anAbortEndsQueuedFuturesOnlyOnceTheWorkerHasLetGo() throws Exception {
    GroupBackend group = pair(fixture.attach(true));
    List<CompletableFuture<Receipt>> futures =
        Stream.generate(() -> group.submit(List.of(BARRIER), TIMEOUT_NANOS)).limit(3).toList();
    group.abort(Failures.of(Failure.Kind.KIND_RANK_FAILED, "given up", List.of(GROUP_RANK)));
    group.failure().get();
    for (CompletableFuture<Receipt> future : futures) {
      assertThat(future).isNotDone();
      backend.nextStarted().end().completeExceptionally(new TuttiException("aborted"));
      assertThatThrownBy(future::get).cause().hasMessage("aborted");
    }
  }

  @Test
  void blockedCallsHoldUpNothingElse() throws Exception {
    RankBackend rank = fixture.attach(true);
    List<Future<Receipt>> calls = new ArrayList<>();
    List<Started> started = new ArrayList<>();
    GroupBackend first = pair(rank);
    for (int i = 0; i < Lane.MOST_PER_RANK + 2; i++) {
      GroupBackend group = i < 2 ? first : pair(rank);
      calls.add(fixture.threads.submit(() -> group.run(BARRIER, TIMEOUT_NANOS)));
      started.add(backend.nextStarted());
    }
    assertThat(started.stream().filter(Started::byLane))
        .containsExactlyElementsOf(started.subList(0, Lane.MOST_PER_RANK));
    for (int i = calls.size() - 1; i >= 0; i--) {
      started.get(i).end().complete(null);
      assertThat(calls.get(i).get()).isNull();
    }
  }

  @Test
  void aSlowCloseHoldsUpNoOtherGroup() {
    RankBackend rank = fixture.attach(false);
    GroupBackend closing = pair(rank);
    CompletableFuture<Void> entered = new CompletableFuture<>();
    CompletableFuture<Void> released = new CompletableFuture<>();
    backend.endsAtOnce = true;
    backend.onGroupClose =
        () -> {
          entered.complete(null);
          released.join();
          throw new MismatchException("unreported");
        };
    Future<?> closed = fixture.threads.submit(closing::close);
    entered.join();
    assertThat(pair(rank).run(BARRIER, TIMEOUT_NANOS)).isNull();

    released.complete(null);
    assertThatThrownBy(closed::get).cause().isInstanceOf(MismatchException.class);
    assertThatIllegalStateException().isThrownBy(() -> closing.run(BARRIER, TIMEOUT_NANOS));
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void runsAndFreesPlans(boolean sameHost) throws Exception {
    GroupBackend group = pair(fixture.attach(sameHost));
    backend.endsAtOnce = true;
    PlanBackend plan = group.plan(List.of(BARRIER, BARRIER));
    plan.run(7, TIMEOUT_NANOS);
    plan.submit(8, TIMEOUT_NANOS).get();
    assertThat(backend.nextStarted())
        .extracting(Started::times, Started::byLane)
        .containsExactly(7L, sameHost);
    assertThat(backend.nextStarted().times()).isEqualTo(8);

    plan.close();
    assertThatIllegalStateException().isThrownBy(() -> plan.run(1, TIMEOUT_NANOS));
    var _ = group.plan(List.of(BARRIER));
    group.close();
    await().until(() -> backend.openPlans.get() == 0);
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void anInterruptAbortsTheGroupAndWaitsForTheWorker(boolean sameHost) throws Exception {
    GroupBackend group = pair(fixture.attach(sameHost));
    CompletableFuture<Thread> caller = new CompletableFuture<>();
    Future<Boolean> keptFlag =
        fixture.threads.submit(
            () -> {
              caller.complete(Thread.currentThread());
              assertThatThrownBy(() -> group.run(BARRIER, TIMEOUT_NANOS))
                  .isExactlyInstanceOf(TuttiException.class)
                  .hasMessageContainingAll("job-a", "pair", "interrupted", "barrier");
              return Thread.interrupted();
            });
    Started started = backend.nextStarted();
    caller.get().interrupt();

    assertThat(group.failure().get().getRanksList()).containsExactly(GROUP_RANK);
    assertThat(keptFlag).isNotDone();
    started.end().completeExceptionally(new TuttiException("aborted"));
    assertThat(keptFlag.get()).isTrue();
  }

  @Test
  void hearsOfAGroupsFailureWithoutCalling() throws Exception {
    GroupBackend group = pair(fixture.attach(true));
    Failure cause = Failures.of(Failure.Kind.KIND_RANK_FAILED, "rank 0 died", List.of(0));
    backend.groups.getFirst().abort(cause);
    assertThat(group.failure().get()).isEqualTo(cause);
  }

  @Test
  void refusesAnOperationPastTheLimitBeforeSendingIt() throws Exception {
    GroupBackend group = pair(fixture.attach(true));
    List<Future<Receipt>> pending = new ArrayList<>();
    for (int i = 0; i < MAX_OPERATIONS; i++) {
      pending.add(group.submit(List.of(BARRIER), TIMEOUT_NANOS));
    }
    assertThatThrownBy(() -> group.run(BARRIER, TIMEOUT_NANOS))
        .isExactlyInstanceOf(TuttiException.class)
        .hasMessageContaining("--max-operations");

    backend.nextStarted().end().complete(null);
    pending.getFirst().get();
    backend.endsAtOnce = true;
    assertThat(group.run(BARRIER, TIMEOUT_NANOS)).isNull();
  }

  @Test
  void refusesClosedTensorsAndThoseOfOtherRanks() {
    RankBackend rank = fixture.attach(true);
    GroupBackend group = pair(rank);
    Buffer closed = rank.allocate(Device.cpu(), 8);
    PlanBackend plan = group.plan(List.of(receive(closed, 0)));
    closed.close();
    Buffer foreign = fixture.attach(true).allocate(Device.cpu(), 8);

    assertThatIllegalStateException()
        .isThrownBy(() -> group.run(receive(closed, 0), TIMEOUT_NANOS));
    assertThatIllegalStateException().isThrownBy(() -> plan.run(1, TIMEOUT_NANOS));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> group.run(receive(foreign, 0), TIMEOUT_NANOS));
  }

  private static Call receive(Buffer buffer, int tag) {
    return new Call(Kind.RECV, null, new Span(buffer, DType.UINT8, 0, 8), null, Call.ANY, tag);
  }

  private static Call reduceScatter(Buffer buffer) {
    return new Call(
        Kind.REDUCE_SCATTER,
        new Span(buffer, DType.INT16, 2, 7),
        new Span(buffer, DType.INT16, 32, 4),
        ReduceOp.SUM,
        0,
        0,
        new Blocks(3, 4),
        null);
  }
}
