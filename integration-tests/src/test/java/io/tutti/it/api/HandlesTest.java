package io.tutti.it.api;

import static io.tutti.DType.FLOAT32;
import static io.tutti.ReduceOp.SUM;
import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.ArrayRange;
import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Op;
import io.tutti.Plan;
import io.tutti.RankFailedException;
import io.tutti.Receipt;
import io.tutti.ReduceOp;
import io.tutti.Store;
import io.tutti.Tensor;
import io.tutti.TensorLists;
import io.tutti.TuttiException;
import io.tutti.Uneven;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

/** Tensors, futures, plans and jobs: their arguments, and how long they live. */
final class HandlesTest extends OnBothClusters {
  @Test
  void badArgumentsLeaveTheGroupUsable() {
    try (Job job = job(2)) {
      Group world = job.rank(0);
      Tensor four = world.allocate(FLOAT32, 4);
      Tensor foreign = job.rank(1).allocate(FLOAT32, 4);
      ArrayRange ints = ArrayRange.of(new int[4]);
      List<ThrowingCallable> calls =
          List.of(
              () -> job.rank(2),
              () -> cluster().createJob(" ", 1),
              () -> cluster().createJob("empty", 0),
              () -> world.allocate(FLOAT32, 2, -1),
              () -> world.allocate(FLOAT32, 1L << 40, 1L << 40),
              () -> world.allReduce((Tensor) null, SUM),
              () -> world.allReduce((float[]) null, SUM),
              () -> world.allReduce(new float[1], ReduceOp.BOR),
              () -> world.allReduce(foreign, SUM),
              () -> world.broadcast(four, 2),
              () -> world.broadcast(ints, -1),
              () -> world.send(four, 1, -1),
              () -> world.gather(four, null, 0),
              () -> world.allGather(four.slice(1, 2), four),
              () -> world.allGather(ints.slice(1, 2), ints),
              () -> world.allGather(ints, ints),
              () -> world.submit(Op.reduce(four, null, 0)).join(),
              () -> world.plan(Op.barrier(), Op.broadcast(four, 7)),
              () -> world.plan(Op.barrier()).run(-1),
              () -> world.run(Uneven.allGather(four, four, new long[] {5, -1})),
              () -> TensorLists.allReduceCoalesced(List.of(four, four.slice(3, 1)), SUM),
              () -> TensorLists.broadcastReplicas(List.of(), 0),
              () -> TensorLists.broadcastReplicas(List.of(four.slice(0, 1), four.slice(1, 2)), 0),
              () -> world.subgroup(1),
              () -> world.subgroup(0, 0),
              () -> world.subgroup(0, 2),
              () -> world.barrier(""),
              () -> world.withTimeout(Duration.ZERO),
              () -> world.store().set("key", null),
              () -> four.slice(3, 2),
              () -> four.reshape(3),
              () -> four.copyFrom(new float[3]),
              () -> four.copyFrom(new int[4]),
              () -> four.copyFrom(foreign),
              () -> four.toDoubleArray(),
              () -> four.slice(0, 1).write(1, ByteBuffer.allocate(4).order(LITTLE_ENDIAN)),
              () -> four.read(0, ByteBuffer.allocate(4).asReadOnlyBuffer().order(LITTLE_ENDIAN)));
      for (ThrowingCallable call : calls) {
        assertThatIllegalArgumentException().as("call %s", calls.indexOf(call)).isThrownBy(call);
      }
      assertThat(job.map(HandlesTest::countMembers)).containsExactly(2, 2);
    }
  }

  @Test
  void tensorsConvertAndShareMemoryWithTheirViews() {
    run(
        1,
        world -> {
          Tensor matrix = world.allocate(DType.INT16, 2, 3);
          matrix.reshape(3, 2).slice(1, 4).slice(1, 2).fill(-7.9);
          assertThat(matrix.toShortArray()).containsExactly(0, 0, -7, -7, 0, 0);
          assertThat(matrix.shape()).containsExactly(2, 3);
          assertThat(world.allocate(DType.INT16, 6).copyFrom(matrix).toShortArray())
              .isEqualTo(matrix.toShortArray());
          assertThat(world.allocate(DType.UINT8).fill(200).toByteArray()).containsExactly(-56);

          int count = 100_003;
          float[] floats = new float[count];
          boolean[] flags = new boolean[count];
          for (int i = 0; i < count; i++) {
            floats[i] = (float) (i % 251);
            flags[i] = i % 7 == 0;
          }
          for (DType type : List.of(DType.FLOAT16, DType.BFLOAT16, FLOAT32)) {
            Tensor view = world.allocate(type, count + 1).slice(1, count);
            assertThat(view.copyFrom(floats).toFloatArray()).isEqualTo(floats);
          }
          assertThat(world.allocate(DType.BOOL, count).copyFrom(flags).toBooleanArray())
              .isEqualTo(flags);
        });
  }

  @Test
  void closingAViewLeavesItsParentAndClosingAParentEndsItsViews() {
    run(
        1,
        world -> {
          Tensor parent = world.allocate(FLOAT32, 4).fill(1);
          Tensor closed = parent.slice(0, 2);
          Tensor open = parent.slice(0, 2);
          closed.close();
          assertThatIllegalStateException().isThrownBy(closed::toFloatArray);
          assertThat(open.toFloatArray()).containsExactly(1, 1);
          Op<Void> op = Op.allReduce(open, SUM);
          parent.close();
          parent.close();
          assertThatIllegalStateException().isThrownBy(() -> open.fill(0));
          assertThatIllegalStateException().isThrownBy(() -> world.run(op));

          Group view = world.withTimeout(Duration.ofSeconds(Long.MAX_VALUE));
          view.barrier("a timeout may be as long as a Duration");
          view.close();
          assertThatIllegalStateException().isThrownBy(view::barrier);
          assertThat(countMembers(world)).isEqualTo(1);
        });
  }

  @Test
  void everythingEndsWithTheWorldGroupAndTheNameIsFreeAgain() {
    Job job = cluster().createJob("again", 1);
    Group world = job.rank(0);
    Group copy = world.duplicate();
    Tensor tensor = copy.allocate(FLOAT32, 1);
    Plan plan = copy.plan(Op.allReduce(tensor, SUM));
    Store store = world.store();
    store.set("old", new byte[1]);
    job.close();
    job.close();
    List<ThrowingCallable> calls =
        List.of(
            world::barrier,
            world::shrink,
            copy::barrier,
            tensor::toFloatArray,
            () -> plan.run(1),
            () -> store.check("old"),
            () -> world.allocate(FLOAT32, 1),
            () -> job.run(Group::barrier));
    calls.forEach(assertThatIllegalStateException()::isThrownBy);
    plan.close();
    tensor.close();
    try (Job next = cluster().createJob("again", 2)) {
      assertThat(next.map(it -> it.store().check("old"))).containsExactly(false, false);
    }
  }

  @Test
  void aPlanUsesTheTensorsCurrentContents() {
    run(
        2,
        world -> {
          Tensor tensor = world.allocate(DType.INT32, 1);
          Plan plan = world.plan(List.of(Op.allReduce(tensor, SUM), Op.barrier()));
          tensor.fill(1);
          plan.run(0);
          plan.run(3);
          assertThat(plan.submit(2).join()).isNull();
          assertThat(tensor.toIntArray()).containsExactly(32);
          plan.close();
          assertThatIllegalStateException().isThrownBy(() -> plan.run(1));
        });
  }

  @Test
  void aCallbackMayBlockOnAnotherFuture() {
    try (Job job = job(2)) {
      Group receiver = job.rank(0);
      Tensor in = receiver.allocate(FLOAT32, 2);
      CompletableFuture<Receipt> second =
          receiver
              .submit(Op.recv(in, 1, 1))
              .thenApply(first -> receiver.submit(Op.recv(in, 1, 2)).join());
      Tensor out = job.rank(1).allocate(FLOAT32, 1);
      job.rank(1).send(out, 0, 1);
      job.rank(1).send(out, 0, 2);
      assertThat(second.join()).isEqualTo(new Receipt(1, 2, 1));
    }
  }

  @Test
  void cancellingAFutureAbortsTheGroupButKeepsTheTensors() {
    try (Job job = job(2)) {
      Group world = job.rank(0);
      Tensor kept = world.allocate(FLOAT32, 1).fill(5);
      CompletableFuture<Void> future = world.submit(Op.barrier());
      assertThat(future.cancel(false)).isTrue();
      assertThat(future).isCancelled();
      Tensor never = job.rank(1).allocate(FLOAT32, 1);
      assertThatExceptionOfType(RankFailedException.class)
          .isThrownBy(() -> job.rank(1).recv(never, 0, 0))
          .withMessageContaining("cancelled")
          .satisfies(e -> assertThat(e.failedRanks()).containsExactly(0));
      assertThat(world.allocate(FLOAT32, 1).copyFrom(kept).toFloatArray()).containsExactly(5);
    }
  }

  @Test
  void aThrowingTaskFreesRanksWhereverTheyWait() {
    IOException cause = new IOException("no data");
    CountDownLatch derived = new CountDownLatch(5);
    CountDownLatch ended = new CountDownLatch(4);
    try (Job job = job(5)) {
      assertThatThrownBy(
              () ->
                  job.run(
                      world -> {
                        Group copy = world.duplicate();
                        derived.countDown();
                        if (world.rank() == 4) {
                          derived.await();
                          throw cause;
                        }
                        try {
                          switch (world.rank()) {
                            case 0 -> world.store().get("never");
                            case 1 -> copy.barrier();
                            case 2 -> world.barrier("never");
                            default -> new CountDownLatch(1).await();
                          }
                        } finally {
                          ended.countDown();
                        }
                      }))
          .isExactlyInstanceOf(TuttiException.class)
          .cause()
          .isSameAs(cause);
      assertThat(ended.getCount()).isZero();
    }
  }

  @Test
  void theFirstCauseWinsOverTheFailuresThatItSetsOff() {
    RuntimeException cause = new ArithmeticException();
    CountDownLatch echoed = new CountDownLatch(1);
    try (Job job = job(2)) {
      assertThatThrownBy(
              () ->
                  job.run(
                      world -> {
                        try (Group copy = world.duplicate()) {
                          if (world.rank() == 1) {
                            throw cause;
                          }
                          copy.barrier();
                        } finally {
                          if (world.rank() == 0) {
                            echoed.countDown();
                          }
                          echoed.await();
                        }
                      }))
          .isSameAs(cause);
    }
  }

  @Test
  void resultsComeInRankOrderAndMayBeNull() {
    try (Job job = job(3)) {
      assertThat(job.map(world -> world.rank() == 1 ? null : (Integer) world.rank()))
          .isEqualTo(Arrays.asList(0, null, 2));
    }
  }

  static int countMembers(Group group) {
    int[] count = {1};
    group.allReduce(count, SUM);
    return count[0];
  }
}
