package io.tutti.it.api;

import static io.tutti.ReduceOp.SUM;
import static java.util.concurrent.TimeUnit.HOURS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.tutti.ArrayRange;
import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Op;
import io.tutti.Plan;
import io.tutti.RankFailedException;
import io.tutti.Tensor;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;

/** When calls read and write the caller's arrays, and that they stop once their future is done. */
final class QueuedArraysTest extends OnBothClusters {
  @Test
  void queuedCallsOnOneArrayGiveWhatBlockingCallsGive() {
    run(
        2,
        world -> {
          Random shared = new Random(12);
          long[] values = new long[20_000];
          long[] gathered = new long[2];
          Op<Void> sum = Op.allReduce(values, SUM);
          try (Plan plan = world.plan(sum)) {
            for (int round = 0; round < 40; round++) {
              Arrays.fill(values, 1);
              long expected = 1;
              List<CompletableFuture<?>> pending = new ArrayList<>();
              for (int call = 0; call < 6; call++) {
                int times = 1;
                switch (shared.nextInt(8)) {
                  case 0, 1 -> pending.add(world.submit(sum));
                  case 2, 3 -> {
                    times = shared.nextInt(3);
                    pending.add(plan.submit(times));
                  }
                  case 4 -> world.allReduce(values, SUM);
                  case 5 -> world.run(sum);
                  case 6 -> plan.run(1);
                  default -> {
                    times = 0;
                    world.allGather(ArrayRange.of(values).slice(7, 1), ArrayRange.of(gathered));
                    assertThat(gathered).containsOnly(expected);
                  }
                }
                expected <<= times;
              }
              pending.forEach(CompletableFuture::join);
              assertThat(Arrays.stream(values).distinct()).containsExactly(expected);
            }
          }
        });
  }

  @Test
  void aCollectiveEndsAfterThoseQueuedBeforeItHaveWrittenTheirArrays() {
    // More than a daemon's lane or stage holds, and each overlaps the one before.
    int calls = 40;
    try (Job job = job(2)) {
      int[][] values = new int[2][calls + 1];
      int[][] apart = new int[2][calls];
      List<CompletableFuture<Void>> last = new ArrayList<>();
      for (int rank = 0; rank < 2; rank++) {
        Group world = job.rank(rank);
        Arrays.fill(values[rank], 1);
        Arrays.fill(apart[rank], 1);
        for (int call = 0; call < calls; call++) {
          var _ = world.submit(sum(world, ArrayRange.of(apart[rank]).slice(call, 1)));
          var _ = world.submit(sum(world, ArrayRange.of(values[rank]).slice(call, 2)));
        }
        try (Plan never = world.plan(Op.barrier())) {
          never.run(0);
        }
        last.add(world.submit(Op.barrier()));
      }
      last.forEach(CompletableFuture::join);
      int[] expected = new int[calls + 1];
      Arrays.setAll(expected, index -> index == 0 || index == calls ? 2 : 4);
      for (int rank = 0; rank < 2; rank++) {
        assertThat(values[rank]).isEqualTo(expected);
        assertThat(apart[rank]).containsOnly(2);
      }
    }
  }

  @Test
  void queuedCallsOnTwoBuffersOverOneMemoryFollowEachOther() {
    try (Job job = job(2)) {
      ByteBuffer buffer = ByteBuffer.allocateDirect(1).put(0, (byte) 1);
      Group world = job.rank(0);
      var _ = world.submit(Op.allReduce(world.wrap(buffer, DType.INT8), SUM));
      var second = world.submit(Op.allReduce(world.wrap(buffer.duplicate(), DType.INT8), SUM));
      for (byte addend : new byte[] {2, 4}) {
        ByteBuffer other = ByteBuffer.wrap(new byte[] {addend});
        job.rank(1).allReduce(job.rank(1).wrap(other, DType.INT8), SUM);
      }
      second.join();
      assertThat(buffer.get(0)).isEqualTo((byte) 7);
    }
  }

  @Test
  void callsOnOneMemoryFollowEachOtherHoweverItIsWrapped() {
    run(
        2,
        world -> {
          Random shared = new Random(14);
          for (int round = 0; round < 60; round++) {
            List<Tensor> aliases = aliases(world, round % 3);
            aliases.getFirst().fill(1);
            byte value = 1;
            List<CompletableFuture<?>> pending = new ArrayList<>();
            byte[][] seen = new byte[6][2];
            byte[][] expected = new byte[6][2];
            for (int call = 0; call < seen.length; call++) {
              Op<Void> op;
              if (shared.nextBoolean()) {
                op = Op.allReduce(aliases.get(shared.nextInt(2)), SUM);
                value = (byte) (value * 2);
              } else {
                Tensor in = aliases.get(Math.min(2, shared.nextInt(4)));
                op = Op.allGather(in, world.wrap(ArrayRange.of(seen[call])));
                Arrays.fill(expected[call], value);
              }
              try (Plan plan = world.plan(op)) {
                switch (shared.nextInt(6)) {
                  case 0 -> world.run(op);
                  case 1 -> plan.run(1);
                  case 2 -> pending.add(plan.submit(1));
                  default -> pending.add(world.submit(op));
                }
              }
            }
            pending.forEach(CompletableFuture::join);
            assertThat(seen).as("round %s", round).isDeepEqualTo(expected);
            assertThat(aliases.getLast().asByteBuffer().get(0)).isEqualTo(value);
          }
        });
  }

  /** Returns three tensors of one byte: of an array, a direct buffer or an allocated tensor. */
  private static List<Tensor> aliases(Group world, int kind) {
    Tensor first =
        switch (kind) {
          case 0 -> world.wrap(ArrayRange.of(new byte[1]));
          case 1 -> world.wrap(ByteBuffer.allocateDirect(1), DType.INT8);
          default -> world.allocate(DType.INT8, 1);
        };
    return List.of(
        first,
        world.wrap(first.asByteBuffer(), DType.INT8),
        world.wrap(first.asByteBuffer().asReadOnlyBuffer(), DType.INT8));
  }

  @Test
  void aReadOnlyBufferShowsWhatAQueuedCallWroteToItsArray() {
    run(
        2,
        world -> {
          byte[] values = new byte[1];
          byte[] seen = new byte[2];
          Tensor readOnly = world.wrap(ByteBuffer.wrap(values).asReadOnlyBuffer(), DType.INT8);
          // Often, since a late copy shows only if the second call is quick.
          for (int round = 0; round < 300; round++) {
            values[0] = 1;
            CompletableFuture<Void> sum = world.submit(sum(world, ArrayRange.of(values)));
            world.allGather(readOnly, world.wrap(ArrayRange.of(seen)));
            sum.join();
            assertThat(seen).containsExactly(2, 2);
          }
        });
  }

  @Test
  void aFailureEndsEveryQueuedCallAndLeavesItsArrayAlone() {
    try (Job job = job(2)) {
      int[][] arrays = {{1}, {2}, {3}};
      List<CompletableFuture<Void>> queued =
          Arrays.stream(arrays).map(it -> job.rank(0).submit(Op.allReduce(it, SUM))).toList();
      job.rank(1).allReduce(new int[] {10}, SUM);
      queued.getFirst().join();
      queued.getLast().cancel(false);
      assertThatThrownBy(queued.get(1)::join).hasCauseInstanceOf(RankFailedException.class);
      assertThat(arrays).isDeepEqualTo(new int[][] {{11}, {2}, {3}});
    }
  }

  @Test
  void aSendOfWhatAQueuedCollectiveWillWriteIsRefused() {
    try (Job job = job(2)) {
      Group world = job.rank(0);
      Tensor values = world.wrap(ArrayRange.of(new int[] {1}));
      var _ = world.submit(Op.allReduce(values, SUM));
      assertThatIllegalStateException()
          .isThrownBy(() -> world.send(values, 1, 0))
          .withMessageContaining("unfinished call");
    }
  }

  @Test
  void aRefusedRunLeavesTheArrayToTheCallBefore() {
    try (Job job = job(2)) {
      Group world = job.rank(0);
      int[] values = {1};
      Tensor tensor = world.allocate(DType.INT32, 1);
      Plan plan = world.plan(Op.allReduce(values, SUM), Op.allReduce(tensor, SUM));
      tensor.close();
      CompletableFuture<Void> first = world.submit(Op.allReduce(values, SUM));
      assertThatIllegalStateException().isThrownBy(() -> plan.submit(1));
      job.rank(1).allReduce(new int[] {2}, SUM);
      first.join();
      assertThat(values).containsExactly(3);
    }
  }

  @Test
  void anArrayThatAnotherGroupWillWriteIsRefused() {
    int[] values = {1};
    List<Consumer<Group>> calls =
        List.of(
            group -> group.allReduce(values, SUM),
            group -> group.submit(Op.allReduce(values, SUM)).join(),
            group -> group.broadcast(ArrayRange.of(values), 0));
    try (Job job = job(2)) {
      CompletableFuture<Void> first = job.rank(0).submit(Op.allReduce(values, SUM));
      for (Consumer<Group> call : calls) {
        List<Group> copies = job.map(Group::duplicate);
        assertThatIllegalStateException()
            .isThrownBy(() -> call.accept(copies.get(0)))
            .withMessageContainingAll("unfinished call", "group world");
        assertThatExceptionOfType(RankFailedException.class).isThrownBy(copies.get(1)::barrier);
      }
      job.rank(1).allReduce(new int[] {2}, SUM);
      first.join();
      job.run(world -> world.duplicate().allReduce(world.rank() == 0 ? values : new int[1], SUM));
      assertThat(values).containsExactly(3);
    }
  }

  @Test
  void blockingCallsOfTwoGroupsMayShareAnArrayButNoElement() {
    int[] values = {1, 1};
    ArrayRange all = ArrayRange.of(values);
    try (Job job = job(2);
        var threads = Executors.newCachedThreadPool()) {
      List<List<Group>> pair = List.of(job.map(Group::duplicate), job.map(Group::duplicate));
      List<CompletableFuture<Void>> calls = new ArrayList<>();
      for (int index = 0; index < 2; index++) {
        Group group = pair.get(index).get(0);
        ArrayRange own = all.slice(index, 1);
        calls.add(CompletableFuture.runAsync(() -> group.allReduce(own, SUM), threads));
      }
      pair.reversed().forEach(groups -> groups.get(1).allReduce(new int[] {2}, SUM));
      calls.forEach(CompletableFuture::join);
      assertThat(values).containsExactly(3, 3);

      Object refusal =
          CompletableFuture.anyOf(
                  pair.stream()
                      .map(
                          groups ->
                              CompletableFuture.supplyAsync(
                                  () -> catchThrowable(() -> groups.get(0).allReduce(all, SUM)),
                                  threads))
                      .toArray(CompletableFuture[]::new))
              .join();
      pair.forEach(groups -> groups.get(1).close());
      assertThat(refusal).isInstanceOf(IllegalStateException.class);
    }
  }

  @Test
  void everyWayOfEndingAFutureEarlyAbortsItsGroup() {
    RuntimeException reason = new ArithmeticException();
    List<Consumer<CompletableFuture<Void>>> ways =
        List.of(
            future -> future.cancel(false),
            future -> future.complete(null),
            future -> future.completeExceptionally(reason),
            future -> future.obtrudeValue(null),
            future -> future.obtrudeException(reason),
            future -> future.completeAsync(() -> null).join(),
            future -> future.completeOnTimeout(null, 1, MILLISECONDS).join(),
            future ->
                assertThatThrownBy(future.orTimeout(1, MILLISECONDS)::join)
                    .hasCauseInstanceOf(TimeoutException.class));
    try (Job job = job(2)) {
      int[] values = {1};
      for (Consumer<CompletableFuture<Void>> way : ways) {
        for (boolean planned : new boolean[] {false, true}) {
          List<Group> copies = job.map(Group::duplicate);
          Op<Void> sum = Op.allReduce(values, SUM);
          CompletableFuture<Void> future =
              planned ? copies.get(0).plan(sum).submit(1) : copies.get(0).submit(sum);
          way.accept(future);
          assertThat(future).isDone();
          assertThatExceptionOfType(RankFailedException.class)
              .isThrownBy(() -> copies.get(1).barrier("never"))
              .withMessageContaining("future");
          assertThatExceptionOfType(RankFailedException.class)
              .isThrownBy(() -> copies.get(1).allReduce(new int[] {2}, SUM));
          assertThat(values).containsExactly(1);
        }
      }
    }
  }

  @Test
  void aTimeoutLeavesTheTimerThreadFreeAndAFinishedCallAlone() {
    try (Job job = job(2)) {
      job.run(
          world -> {
            CompletableFuture<Void> future = world.submit(Op.barrier()).orTimeout(1, HOURS);
            future.join();
            assertThat(future.complete(null)).isFalse();
            future.orTimeout(0, MILLISECONDS).join();
            world.barrier();
          });
      CompletableFuture<Void> late = job.rank(0).submit(Op.barrier());
      CompletableFuture<String> thread = late.handle((done, e) -> Thread.currentThread().getName());
      var _ = late.orTimeout(1, MILLISECONDS);
      assertThat(thread.join()).startsWith("tutti-callback");
    }
  }

  private static Op<Void> sum(Group world, ArrayRange range) {
    return Op.allReduce(world.wrap(range), SUM);
  }
}
