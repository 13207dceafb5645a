package io.tutti.it.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Op;
import io.tutti.Plan;
import io.tutti.RankFailedException;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** Arrays and named barriers as operations, and what becomes of a cancelled or bad one. */
final class OpsTest extends OnBothClusters {
  @Test
  void arraysCanBeRunAndSubmitted() {
    run(
        3,
        world -> {
          float[] floats = {world.rank()};
          double[] doubles = {world.rank(), 1};
          long[] longs = {1L << world.rank()};
          CompletableFuture<Void> mean = world.submit(Op.allReduce(floats, ReduceOp.AVG));
          CompletableFuture<Void> sum = world.submit(Op.allReduce(doubles, ReduceOp.SUM));
          world.run(Op.allReduce(longs, ReduceOp.BOR));
          CompletableFuture.allOf(mean, sum).join();
          assertThat(floats).containsExactly(1);
          assertThat(doubles).containsExactly(3, 3);
          assertThat(longs).containsExactly(7);
        });
  }

  @Test
  void eachRunOfAPlanTakesTheArrayAsItIsThen() {
    run(
        2,
        world -> {
          int[] values = {0};
          try (Plan twice =
              world.plan(Op.allReduce(values, ReduceOp.SUM), Op.allReduce(values, ReduceOp.SUM))) {
            values[0] = 1;
            twice.run(2);
            assertThat(values).containsExactly(16);
            values[0] = 3;
            twice.submit(1).join();
            assertThat(values).containsExactly(12);
          }
        });
  }

  @Test
  void aNamedBarrierCanBeSubmittedButNotPlanned() {
    try (Job job = job(2)) {
      CompletableFuture<Void> early = job.rank(0).submit(Op.barrier("step"));
      assertThat(early).isNotDone();
      job.rank(1).run(Op.barrier("step"));
      early.join();
      assertThatIllegalArgumentException()
          .isThrownBy(() -> job.rank(0).plan(Op.barrier("step")))
          .withMessageContaining("Op.barrier()");
      assertThat(job.rank(0).submit(Op.barrier("never")).cancel(true)).isTrue();
      assertThatExceptionOfType(RankFailedException.class).isThrownBy(job.rank(1)::barrier);
    }
  }

  @Test
  void nothingIsWrittenOnceCancelHasReturned() {
    try (Job job = job(2)) {
      Tensor sent = job.rank(1).allocate(DType.INT8, 16 << 20).fill(1);
      Tensor received = job.rank(0).allocate(DType.INT8, sent.count());
      CompletableFuture<?> receive = job.rank(0).submit(Op.recv(received, 1, 0));
      CompletableFuture<?> send = job.rank(1).submit(Op.send(sent, 0, 0));
      boolean withdrawn = receive.cancel(true);
      received.fill(0);
      if (withdrawn) {
        job.rank(0).recv(job.rank(0).allocate(DType.INT8, sent.count()), 1, 0);
      } else {
        receive.join();
      }
      send.join();
      assertThat(received.toByteArray()).isEqualTo(new byte[16 << 20]);
    }
  }

  @Test
  void aBadArgumentNamesTheJobGroupAndRank() {
    try (Job job = job(2)) {
      Group world = job.rank(1);
      assertThatIllegalArgumentException()
          .isThrownBy(() -> world.broadcast(world.allocate(DType.INT8, 1), 2))
          .withMessageContainingAll(job.toString(), "group world", "rank 1", "the root is 2");
    }
  }
}
