package io.tutti.it.api;

import static io.tutti.DType.BFLOAT16;
import static io.tutti.DType.FLOAT16;
import static io.tutti.DType.FLOAT32;
import static io.tutti.DType.FLOAT64;
import static io.tutti.DType.INT32;
import static io.tutti.ReduceOp.AVG;
import static io.tutti.ReduceOp.BAND;
import static io.tutti.ReduceOp.MAX;
import static io.tutti.ReduceOp.MIN;
import static io.tutti.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.ArrayRange;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.MismatchException;
import io.tutti.Op;
import io.tutti.Tensor;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Scans, reductions out of place and of one number, and conversions. */
final class ReductionFormsTest extends OnBothClusters {
  private static final int[] COUNTS = {0, 1, 3000, 400_000};

  @Test
  void scansFoldTheRanksSoFar() {
    run(
        4,
        world -> {
          int rank = world.rank();
          for (int count : COUNTS) {
            int[] through = ints(count, at -> at * (rank + 1));
            int[] before = ints(count, at -> at - rank);
            world.scan(wrap(world, through), SUM);
            world.submit(Op.exclusiveScan(wrap(world, before), MIN)).join();
            assertThat(through).isEqualTo(ints(count, at -> at * (rank + 1) * (rank + 2) / 2));
            assertThat(before)
                .isEqualTo(ints(count, at -> rank == 0 ? Integer.MAX_VALUE : at - rank + 1));
          }
          // 2048 + 1 rounds to 2048, so partial results in 16 bits would never get further.
          Tensor halves = world.allocate(FLOAT16, 3000).fill(rank == 0 ? 2048 : 1);
          world.scan(halves, SUM);
          assertThat(halves.toFloatArray())
              .containsOnly(new float[] {2048, 2048, 2050, 2052}[rank]);
          assertThatIllegalArgumentException()
              .isThrownBy(() -> world.scan(halves, AVG))
              .withMessageContaining("AVG");
          assertThatIllegalArgumentException()
              .isThrownBy(() -> world.exclusiveScan(halves, AVG))
              .withMessageContaining("AVG");
        });
  }

  @Test
  void anInputApartStaysAsItIsWhateverOtherRanksDo() {
    run(
        3,
        world -> {
          int rank = world.rank();
          for (int count : COUNTS) {
            int[] own = ints(count, at -> at + rank);
            int[] in = own.clone();
            int[] most = new int[count];
            int[] sum = rank == 1 ? in : new int[count];
            world.reduce(wrap(world, in), rank == 2 ? wrap(world, most) : null, MAX, 2);
            world.allReduce(wrap(world, in), wrap(world, sum), SUM);
            assertThat(most).isEqualTo(ints(count, at -> rank == 2 ? at + 2 : 0));
            assertThat(sum).isEqualTo(ints(count, at -> 3 * at + 3));
            assertThat(in).isEqualTo(rank == 1 ? sum : own);
          }
          Tensor three = world.allocate(INT32, 3);
          assertThatIllegalArgumentException()
              .isThrownBy(() -> world.allReduce(three.slice(0, 2), three.slice(1, 2), SUM))
              .withMessageContaining("overlap");
          assertThatIllegalArgumentException()
              .isThrownBy(() -> world.allReduce(three, world.allocate(INT32, 4), SUM))
              .withMessageContaining("counts differ");
        });
  }

  @Test
  void inputsOfOtherShapesDisagreeThoughTheOutputsAreFlat() {
    try (Job job = job(2)) {
      Group zero = job.rank(0);
      Group one = job.rank(1);
      CompletableFuture<Void> first =
          zero.submit(Op.allReduce(zero.allocate(INT32, 2, 3), zero.allocate(INT32, 6), SUM));
      assertThatThrownBy(
              () -> one.allReduce(one.allocate(INT32, 3, 2), one.allocate(INT32, 6), SUM))
          .isInstanceOf(MismatchException.class);
      assertThatThrownBy(first::join).hasCauseInstanceOf(MismatchException.class);
    }
  }

  @Test
  void oneNumberIsReducedInRankOrder() {
    run(
        3,
        world -> {
          assertThat(world.allReduce(new double[] {1e16, 1, -1e16}[world.rank()], SUM)).isZero();
          assertThat(world.allReduce(world.rank() / 2.0, AVG)).isEqualTo(0.5);
          assertThat(world.allReduce(Long.MAX_VALUE - world.rank(), MIN))
              .isEqualTo(Long.MAX_VALUE - 2);
          assertThatIllegalArgumentException().isThrownBy(() -> world.allReduce(1.0, BAND));
          assertThat(world.allReduce(world.rank(), SUM)).isEqualTo(3);
        });
  }

  @Test
  void aConversionRoundsOnceToNearestEven() {
    run(
        1,
        world -> {
          double[] values = {2049, Math.nextUp(2049.0), 2051, 1e6, -0.0, 0x1p-24};
          Tensor halves = world.allocate(FLOAT16, 6).convertFrom(world.wrap(ArrayRange.of(values)));
          world.wrap(ArrayRange.of(values)).convertFrom(halves);
          assertThat(values)
              .isEqualTo(new double[] {2048, 2050, 2052, Double.POSITIVE_INFINITY, -0.0, 0x1p-24});
          assertThat(world.allocate(BFLOAT16, 3).convertFrom(halves.slice(0, 3)).toFloatArray())
              .containsOnly(2048);
          Tensor many = world.allocate(FLOAT64, 300_000).fill(0.1);
          assertThat(world.allocate(FLOAT32, 300_000).convertFrom(many).toFloatArray())
              .containsOnly(0.1f);
          assertThatIllegalArgumentException()
              .isThrownBy(() -> world.allocate(INT32, 6).convertFrom(halves))
              .withMessageContaining("float types");
          assertThatIllegalArgumentException()
              .isThrownBy(() -> halves.convertFrom(many))
              .withMessageContaining("counts differ");
        });
  }

  private static int[] ints(int count, IntUnaryOperator element) {
    return IntStream.range(0, count).map(element).toArray();
  }

  private static Tensor wrap(Group group, int[] values) {
    return group.wrap(ArrayRange.of(values));
  }
}
