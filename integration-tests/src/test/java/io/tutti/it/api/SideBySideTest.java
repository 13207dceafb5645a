package io.tutti.it.api;

import static io.tutti.DType.FLOAT16;
import static io.tutti.DType.INT32;
import static io.tutti.Group.ANY_SOURCE;
import static io.tutti.Group.NO_RANK;
import static io.tutti.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.ArrayRange;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.MismatchException;
import io.tutti.Op;
import io.tutti.OperationTimeoutException;
import io.tutti.Plan;
import io.tutti.RankFailedException;
import io.tutti.Receipt;
import io.tutti.Tensor;
import io.tutti.TensorLists;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** {@code sendRecv} and {@code Op.all}. */
final class SideBySideTest extends OnBothClusters {
  @Test
  void aRingNeverDeadlocks() {
    for (int size : new int[] {1, 3}) {
      run(
          size,
          world -> {
            int next = (world.rank() + 1) % size;
            int previous = (world.rank() + size - 1) % size;
            for (int count : new int[] {0, 1, 5000, 1 << 20}) {
              int[] sent = IntStream.range(0, count).map(at -> at + world.rank()).toArray();
              int[] received = new int[count + 1];
              received[count] = -7;
              Receipt receipt =
                  world.sendRecv(wrap(world, sent), next, wrap(world, received), previous, 5);
              assertThat(receipt).isEqualTo(new Receipt(previous, 5, count));
              assertThat(received)
                  .isEqualTo(
                      IntStream.rangeClosed(0, count)
                          .map(at -> at == count ? -7 : at + previous)
                          .toArray());
            }
          });
    }
  }

  @Test
  void theEndsOfALineHaveNoRank() {
    run(
        2,
        world -> {
          int[] got = {-1};
          Tensor mine = wrap(world, 10 + world.rank());
          boolean first = world.rank() == 0;
          Op<Receipt> shift =
              Op.sendRecv(
                  mine, first ? 1 : NO_RANK, wrap(world, got), first ? NO_RANK : ANY_SOURCE, 3);
          Receipt expected = first ? new Receipt(NO_RANK, 3, 0) : new Receipt(0, 3, 1);
          assertThat(world.run(shift)).isEqualTo(expected);
          assertThat(world.submit(shift).join()).isEqualTo(expected);
          assertThat(got).containsExactly(first ? -1 : 10);
          assertThat(world.sendRecv(null, NO_RANK, null, NO_RANK, 3).source()).isEqualTo(NO_RANK);
        });
  }

  @Test
  void aPlanRepeatsMessagesBesideCollectives() {
    run(
        2,
        world -> {
          int other = 1 - world.rank();
          Tensor large = world.allocate(INT32, 100_000).fill(world.rank() + 1);
          Tensor halo = world.allocate(INT32, 100_000);
          int[] sum = {1};
          List<Tensor> replicas =
              List.of(world.allocate(FLOAT16, 1).fill(1), world.allocate(FLOAT16, 1).fill(1));
          Op<Void> all =
              Op.all(
                  Op.send(large, other, 0),
                  Op.allReduce(sum, SUM),
                  Op.all(Op.allReduce(sum, SUM), TensorLists.allReduceReplicas(replicas, SUM)),
                  Op.recv(halo, other, 0));
          assertThat(world.run(all)).isNull();
          assertThat(world.submit(all).join()).isNull();
          try (Plan plan = world.plan(all, Op.copy(halo, large))) {
            plan.run(3);
          }
          assertThat(sum).containsExactly(1 << 10);
          assertThat(replicas.get(1).toFloatArray()).containsExactly(1 << 10);
          assertThat(Arrays.stream(large.toIntArray()).distinct()).containsExactly(other + 1);
        });
  }

  @Test
  void noPartWaitsForAnotherOrHoldsUpLaterCollectives() {
    try (Job job = job(2)) {
      Group zero = job.rank(0);
      Group one = job.rank(1);
      int[] got = new int[1];
      int[] sum = {1};
      CompletableFuture<Void> earlier = zero.submit(Op.barrier());
      CompletableFuture<Void> all =
          zero.submit(
              Op.all(
                  Op.recv(wrap(zero, got), 1, 0),
                  Op.allReduce(sum, SUM),
                  Op.send(wrap(zero, 4), 1, 0)));
      CompletableFuture<Void> later = zero.submit(Op.barrier());
      one.recv(wrap(one, new int[1]), 0, 0);
      one.barrier();
      one.allReduce(new int[] {2}, SUM);
      one.barrier();
      CompletableFuture.allOf(earlier, later).join();
      assertThat(all).isNotDone();
      one.send(wrap(one, 9), 0, 0);
      all.join();
      assertThat(got).containsExactly(9);
      assertThat(sum).containsExactly(3);
    }
  }

  @Test
  void theMostPartsStartInOrder() {
    int messages = 2048;
    run(
        2,
        world -> {
          int[] got = new int[messages];
          Tensor in = wrap(world, IntStream.range(0, messages).toArray());
          Tensor out = wrap(world, got);
          List<Op<?>> parts = new ArrayList<>();
          for (int at = 0; at < messages; at++) {
            parts.add(
                Op.sendRecv(in.slice(at, 1), 1 - world.rank(), out.slice(at, 1), ANY_SOURCE, 0));
          }
          world.run(Op.all(parts));
          assertThat(got).isEqualTo(in.toIntArray());
          assertThatIllegalArgumentException()
              .isThrownBy(() -> world.run(Op.all(Collections.nCopies(4097, Op.barrier()))))
              .withMessageContaining("limit of 4096");
          world.run(Op.all());
        });
  }

  @Test
  void partsThatWouldRaceAreRefusedAndNothingIsSent() {
    run(
        2,
        world -> {
          int other = 1 - world.rank();
          Tensor tensor = world.allocate(INT32, 4);
          for (Op<?> bad :
              List.of(
                  Op.all(Op.send(tensor, other, 0), Op.recv(tensor.slice(3, 1), other, 0)),
                  Op.all(Op.allReduce(tensor, SUM), Op.send(tensor, other, 0)),
                  Op.all(Op.recv(tensor, other, 0), Op.recv(tensor, other, 1)))) {
            assertThatIllegalArgumentException()
                .isThrownBy(() -> world.run(bad))
                .withMessageContaining("shares memory");
          }
          assertThatIllegalArgumentException()
              .isThrownBy(() -> world.sendRecv(tensor, other, tensor, other, 0))
              .withMessageContaining("sendRecv: the input and output overlap");
          assertThatIllegalArgumentException()
              .isThrownBy(() -> world.run(Op.all(Op.send(tensor, other, 0), Op.barrier("named"))))
              .withMessageContaining("named");
          world.barrier();
          assertThat(world.probe(other, 0)).isEmpty();
        });
  }

  @Test
  void aPartThatFailsEndsTheWholeAndNamesTheCause() {
    try (Job job = job(3)) {
      Group world = job.rank(0);
      Op<Void> both = Op.all(Op.recv(wrap(world, 0), 1, 0), Op.recv(wrap(world, 0), 2, 0));
      job.rank(1).send(wrap(job.rank(1), 1), 0, 0);
      assertThatExceptionOfType(OperationTimeoutException.class)
          .isThrownBy(() -> world.withTimeout(Duration.ofMillis(500)).run(both))
          .satisfies(late -> assertThat(late.missingRanks()).containsExactly(2));
    }
    try (Job job = job(2)) {
      Group world = job.rank(0);
      job.rank(1).send(wrap(job.rank(1), 1, 2), 0, 0);
      assertThatThrownBy(() -> world.sendRecv(wrap(world, 0), 1, wrap(world, 0), 1, 0))
          .isInstanceOf(MismatchException.class);
      assertThatThrownBy(job.rank(1)::barrier).isInstanceOf(MismatchException.class);
    }
    try (Job job = job(2)) {
      Group world = job.rank(0);
      assertThat(world.submit(Op.all(Op.recv(wrap(world, 0), 1, 0), Op.barrier())).cancel(false))
          .isTrue();
      assertThatThrownBy(() -> job.rank(1).recv(wrap(job.rank(1), 0), 0, 0))
          .isInstanceOf(RankFailedException.class);
    }
  }

  private static Tensor wrap(Group group, int... values) {
    return group.wrap(ArrayRange.of(values));
  }
}
