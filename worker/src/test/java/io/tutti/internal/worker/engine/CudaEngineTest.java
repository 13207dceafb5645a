package io.tutti.internal.worker.engine;

import static io.tutti.internal.worker.engine.Ensemble.allReduce;
import static io.tutti.internal.worker.engine.Ensemble.distinct;
import static io.tutti.internal.worker.engine.Ensemble.recv;
import static io.tutti.internal.worker.engine.Ensemble.send;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.RankFailedException;
import io.tutti.ReduceOp;
import io.tutti.TuttiException;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.cuda.Gpus;
import io.tutti.internal.worker.cuda.StandIn;
import io.tutti.internal.worker.engine.Ensemble.Member;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.meter.DataPath;
import io.tutti.internal.worker.tensor.Allocation;
import java.io.IOException;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What GPUs add to the engine's contract, over every medium, on the stand-in driver. */
@ParameterizedClass
@EnumSource(Medium.class)
class CudaEngineTest {
  private static final Device GPU = Device.cuda(0);
  private static final List<Device> MIXED = List.of(GPU, Device.cpu(), Device.cuda(1));

  private static final int LARGE = 100_000;

  private final Medium medium;
  private final Ensemble three;

  CudaEngineTest(Medium medium) throws IOException {
    this.medium = medium;
    three = new Ensemble(3, medium);
  }

  @AfterEach
  void stop() {
    StandIn.reset();
    three.close();
  }

  @Test
  void ranksAndTheirTensorsMayEachBeAnywhere() {
    three.each(
        member -> {
          int rank = member.rank();
          for (int count : new int[] {0, 1, 1024, 1025, 65_537, 600_001}) {
            Span in = ramp(member, MIXED.get(rank), 3 * count, rank);
            Span block = ramp(member, MIXED.get((rank + 1) % 3), count, -1);
            Span whole = ramp(member, MIXED.get((rank + 2) % 3), 3 * count, -1);
            int[] sums = IntStream.range(0, 3 * count).map(index -> 3 * index + 3).toArray();

            member.run(new Call(Kind.REDUCE_SCATTER, in, block, ReduceOp.SUM, 0, 0));
            member.run(new Call(Kind.ALL_GATHER, block, whole, null, 0, 0));
            member.run(allReduce(in));

            assertThat(values(whole)).isEqualTo(sums);
            assertThat(values(in)).isEqualTo(sums);
          }
        });
  }

  @Test
  void aLargeAllReduceOnGpusTakesTwoRoundsAndOnOneHostNoHostMemory() {
    three.each(
        member -> {
          Span span = member.ints(GPU, 3 << 20, member.rank());
          member.run(allReduce(span));
          assertThat(distinct(span)).containsExactly(3);
        });
    DataPath expected =
        switch (medium) {
          case LOCAL -> DataPath.OFFER;
          case SHARED_MEMORY -> DataPath.IPC;
          case TCP -> DataPath.STAGED;
        };
    for (DataPath path : List.of(DataPath.OFFER, DataPath.IPC, DataPath.STAGED)) {
      // In each round, each rank reads from the two others.
      assertThat(three.count(path)).as("%s", path).isEqualTo(path == expected ? 2 * 3 * 2 : 0);
    }
  }

  @ParameterizedTest
  @EnumSource
  void eachOfAGpusEnginesWorksWhileTheOthersStandStill(StandIn.Engine working) {
    Member member = three.rank(0);
    Map<StandIn.Engine, Call> copies = new EnumMap<>(StandIn.Engine.class);
    for (StandIn.Engine engine : StandIn.Engine.values()) {
      Span from = member.ints(engine == StandIn.Engine.UPLOADS ? Device.cpu() : GPU, LARGE, 7);
      Span to = member.ints(engine == StandIn.Engine.DOWNLOADS ? Device.cpu() : GPU, LARGE, 0);
      copies.put(engine, new Call(Kind.COPY, from, to, null, 0, 0));
    }
    var others = EnumSet.complementOf(EnumSet.of(working));
    StandIn.pause(others.toArray(StandIn.Engine[]::new));
    var held = others.stream().map(engine -> member.submit(copies.get(engine))).toList();
    member.run(copies.get(working));
    assertThat(held).noneMatch(CompletableFuture::isDone);
    StandIn.pause();
    held.forEach(CompletableFuture::join);
    assertThat(copies.values())
        .allMatch(copy -> Arrays.equals(distinct(copy.out()), new int[] {7}));
  }

  @Test
  void aSlowUploadIsNotOverrunByWhatArrivesNext() {
    int count = 3 << 20;
    Span source = ramp(three.rank(0), Device.cpu(), count, 0);
    Span target = three.rank(1).ints(GPU, count, 0);
    StandIn.pause(StandIn.Engine.UPLOADS);
    var received = three.rank(1).submit(recv(target, 0, 0));
    var sent = three.rank(0).submit(send(source, 1, 0));
    three.awaitPausedWork();
    StandIn.pause();
    CompletableFuture.allOf(sent, received).join();
    assertThat(Arrays.mismatch(values(target), values(source))).isEqualTo(-1);
  }

  @Test
  void whateverFollowsAFailedCallWaitsForItsWork() {
    Member member = three.rank(1);
    Span tensor = member.ints(GPU, LARGE, 0);
    Span near = member.ints(GPU, LARGE, 7);
    Span far = member.ints(Device.cuda(1), LARGE, 0);
    Span remote = three.rank(0).ints(GPU, LARGE, 0);
    Call upload = new Call(Kind.COPY, member.ints(LARGE, 7), tensor, null, 0, 0);
    Call download = new Call(Kind.COPY, tensor, member.ints(LARGE, 0), null, 0, 0);
    Call copy = new Call(Kind.COPY, near, tensor, null, 0, 0);

    follow(upload, () -> assertThat(distinct(tensor)).containsExactly(7));
    follow(upload, () -> tensor.buffer().fill(0, LARGE, 4, 1));
    follow(copy, () -> tensor.buffer().writeArray(0, new int[1], 0, 1));
    follow(upload, () -> member.run(copy));
    follow(copy, () -> member.run(upload));
    follow(upload, () -> member.run(new Call(Kind.COPY, tensor, far, null, 0, 0)));
    follow(download, () -> member.run(new Call(Kind.COMBINE, tensor, far, ReduceOp.SUM, 0, 0)));
    follow(
        upload,
        () -> {
          var sent = member.submit(send(tensor, 0, 0));
          three.rank(0).run(recv(remote, 1, 0));
          sent.join();
        });
    assertThat(distinct(far)).containsExactly(14);
    assertThat(distinct(remote)).containsExactly(7);
  }

  /** Fails rank 1's copy while its work is queued, and has the next step wait for that. */
  private void follow(Call copy, Runnable next) {
    Member doomed = three.duplicate().get(1);
    if (!copy.in().buffer().device().isCuda()) {
      StandIn.pause(StandIn.Engine.UPLOADS);
    } else {
      boolean within = copy.out().buffer().device().isCuda();
      StandIn.pause(within ? StandIn.Engine.KERNELS : StandIn.Engine.DOWNLOADS);
    }
    var copied = doomed.submit(copy);
    doomed.group().abort(Failures.of(Failure.Kind.KIND_OTHER, "it was told to"));
    assertThat(copied).isCompletedExceptionally();
    var following = CompletableFuture.runAsync(next, Ensemble::newThread);
    three.awaitPausedWork();
    assertThat(following).isNotDone();
    StandIn.pause();
    following.join();
  }

  @Test
  void memoryThatAPeerStillReadsIsNeitherLentAgainNorFreed() {
    Gpus owners = three.engines.getFirst().gpus();
    Span source = three.rank(0).ints(GPU, LARGE, 7);
    long address = Allocation.of(source).block().address();
    Span target = three.rank(1).ints(GPU, LARGE, 0);
    StandIn.pause(StandIn.Engine.KERNELS, StandIn.Engine.DOWNLOADS);
    var sent = three.rank(0).submit(send(source, 1, 0));
    var received = three.rank(1).submit(recv(target, 0, 0));
    three.awaitPausedWork();
    three.rank(2).backend().fail("it was told to");
    await().until(() -> sent.isDone() && received.isDone());
    source.buffer().close();

    assertThat(owners.get(GPU).borrow(source.bytes()).join().address()).isNotEqualTo(address);
    var freed = owners.trim();
    three.awaitPausedWork();
    assertThat(freed).isNotDone();
    StandIn.pause();
    freed.join();
    assertThat(distinct(target)).containsExactly(medium == Medium.TCP ? 0 : 7);
  }

  @Test
  void moreSendsThanPinnedChunksAllArrive() {
    int count = 70_000;
    Span source = ramp(three.rank(0), GPU, count, 0);
    Span target = ramp(three.rank(1), GPU, 300 * count, -1);
    var receives =
        IntStream.range(0, 300)
            .mapToObj(tag -> new Span(target.buffer(), DType.INT32, 4L * count * tag, count))
            .map(part -> three.rank(1).submit(recv(part, 0, 0)))
            .toList();
    var sends = receives.stream().map(_ -> three.rank(0).submit(send(source, 1, 0))).toList();
    sends.forEach(sent -> assertThat(sent.join()).isNull());
    receives.forEach(received -> assertThat(received.join().count()).isEqualTo(count));
    assertThat(values(target))
        .isEqualTo(IntStream.range(0, 300 * count).map(index -> index % count).toArray());
  }

  @Test
  void virtualThreadsShareGpusAndFindReusedMemoryZeroed() {
    try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
      var results =
          IntStream.range(0, 200)
              .mapToObj(
                  index -> threads.submit(() -> zeroedThenFilled(Device.cuda(index % 2), index)))
              .toList();
      assertThat(results).allSatisfy(result -> assertThat(result.get()).isTrue());
    }
  }

  private boolean zeroedThenFilled(Device device, int value) {
    try (var buffer = three.rank(0).backend().allocate(device, 4000)) {
      Span span = new Span(buffer, DType.INT32, 0, 1000);
      assertThat(distinct(span)).containsExactly(0);
      buffer.fill(0, 1000, 4, value);
      return IntStream.of(values(span)).allMatch(found -> found == value);
    }
  }

  @Test
  void aBusyGpuHoldsUpNeitherCpuCallsNorAnAbort() {
    Span source = ramp(three.rank(0), Device.cpu(), 1 << 20, 0);
    Span target = ramp(three.rank(1), GPU, 1 << 20, -1);
    StandIn.pause(StandIn.Engine.values());
    var received = three.rank(1).submit(recv(target, 0, 0));
    var sent = three.rank(0).submit(send(source, 1, 0));
    three.each(member -> member.run(allReduce(member.ints(1 << 20, 1))));
    assertThat(received).isNotDone();

    three.rank(2).backend().fail("it was told to");
    assertThatThrownBy(received::join).hasCauseInstanceOf(RankFailedException.class);
    await().until(sent::isDone);

    StandIn.pause();
    target.buffer().fill(0, target.count(), 4, 7);
    assertThat(distinct(target)).containsExactly(7);
  }

  @Test
  void aFailedKernelFailsItsGroupAndGpuOnly() {
    Member member = three.rank(0);
    Span span = ramp(member, GPU, 10, 0);
    Span other = ramp(member, GPU, 10, 0);
    var waiting = three.rank(1).submit(recv(three.rank(1).ints(1, 0), 0, 0));
    StandIn.failNextKernel();

    assertThatThrownBy(() -> member.run(new Call(Kind.COMBINE, other, span, ReduceOp.SUM, 0, 0)))
        .isExactlyInstanceOf(TuttiException.class)
        .hasMessageContainingAll("cuda:0 of worker w0 has failed", "CUDA_ERROR_LAUNCH_FAILED");
    assertThatThrownBy(waiting::join).hasCauseInstanceOf(RankFailedException.class);
    assertThatThrownBy(() -> values(span)).hasMessageContaining("CUDA_ERROR_LAUNCH_FAILED");
    assertThatThrownBy(() -> ramp(member, GPU, 1, 0)).hasMessageContaining("restart the worker");

    var fresh = member.backend().openGroup();
    var alone = Membership.newBuilder().addWorkers(WorkerInfo.getDefaultInstance());
    alone.addMembersBuilder().setMailbox(fresh.mailbox());
    fresh.bind(alone.build(), 0);
    Span target = member.ints(2, 0);
    fresh.run(
        new Call(Kind.COPY, ramp(member, Device.cuda(1), 2, 5), target, null, 0, 0),
        Ensemble.TIMEOUT);
    assertThat(values(target)).containsExactly(5, 6);
  }

  @Test
  void memoryIsLimitedCountedAndReturned() {
    Engine engine = three.engines.getFirst();
    var rank = three.rank(0).backend();
    assertThat(engine.devices()).hasSize(2).allMatch(name -> name.startsWith("Stand-in GPU (8"));
    assertThatThrownBy(() -> rank.allocate(Device.cuda(2), 1))
        .isInstanceOf(TuttiException.class)
        .hasMessageContaining("worker w0 has no cuda:2: its driver shows 2");
    assertThatThrownBy(() -> rank.allocate(GPU, Long.MAX_VALUE))
        .isInstanceOf(TuttiException.class)
        .hasMessageContainingAll("out of memory: cuda:0", "--device-memory-limit");

    assertThat(rank.allocate(GPU, 1 << 20).device()).isEqualTo(GPU);
    assertThat(engine.metrics().getMemoryBytesMap()).containsEntry("cuda:0", 1L << 20);
    rank.fail("it was told to");
    assertThat(engine.metrics().getMemoryBytesMap()).containsEntry("cuda:0", 0L);
  }

  /** Returns {@code first, first + 1, ...}. */
  private static Span ramp(Member member, Device device, int count, int first) {
    Span span = new Span(member.backend().allocate(device, 4L * count), DType.INT32, 0, count);
    span.buffer().writeArray(0, IntStream.range(first, first + count).toArray(), 0, count);
    return span;
  }

  private static int[] values(Span span) {
    int[] values = new int[(int) span.count()];
    span.buffer().readArray(span.offset(), values, 0, values.length);
    return values;
  }
}
