package io.tutti.it.api;

import static io.tutti.DType.BFLOAT16;
import static io.tutti.DType.FLOAT32;
import static io.tutti.DType.INT32;
import static io.tutti.ReduceOp.AVG;
import static io.tutti.ReduceOp.MAX;
import static io.tutti.ReduceOp.SUM;
import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Collections.nCopies;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.tutti.ArrayRange;
import io.tutti.Group;
import io.tutti.MismatchException;
import io.tutti.Op;
import io.tutti.Plan;
import io.tutti.Tensor;
import io.tutti.TensorLists;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

/** Collectives on lists with a tensor for each rank. */
final class ListCollectivesTest extends OnBothClusters {
  private static final int RANKS = 3;

  /** By sender, and then by receiver. */
  private static final int[][] LENGTHS = {{2, 0, 70_000}, {5, 0, 1}, {0, 3, 4}};

  @Test
  void tensorsOfAnyLengthAndMemoryReachTheirPlaces() {
    run(
        RANKS,
        world -> {
          int rank = world.rank();
          List<Tensor> in = each(to -> readOnly(world, values(rank, to)));
          List<Tensor> out = each(from -> blank(world, from, LENGTHS[from][rank]));
          make(world, TensorLists.allToAll(in, out));
          ranks()
              .forEach(from -> assertThat(takeFrom(out.get(from))).isEqualTo(values(from, rank)));

          for (int each = 0; each < RANKS; each++) {
            int root = each;
            make(
                world,
                TensorLists.gather(in.get(root), rank == 0 || rank == root ? out : null, root));
            ranks()
                .forEach(
                    from ->
                        assertThat(takeFrom(out.get(from)))
                            .isEqualTo(
                                rank == root ? values(from, root) : new int[LENGTHS[from][rank]]));
            make(world, TensorLists.scatter(rank == root ? in : null, out.get(root), root));
            assertThat(takeFrom(out.get(root))).isEqualTo(values(root, rank));
          }

          List<Tensor> all = each(from -> blank(world, from, LENGTHS[from][2]));
          Tensor sum = blank(world, rank, LENGTHS[0][rank]);
          List<Tensor> terms = each(to -> readOnly(world, values(0, to)));
          make(
              world,
              Op.all(
                  TensorLists.allGather(in.get(2), all),
                  TensorLists.reduceScatter(terms, sum, SUM)));
          ranks().forEach(from -> assertThat(takeFrom(all.get(from))).isEqualTo(values(from, 2)));
          assertThat(sum.toIntArray())
              .isEqualTo(IntStream.of(values(0, rank)).map(x -> 3 * x).toArray());
        });
  }

  @Test
  void aRanksOwnTensorMayBeBothInputAndOutputRunAfterRun() {
    run(
        RANKS,
        world -> {
          int rank = world.rank();
          // A flat tensor meets any shape.
          List<Tensor> list =
              each(i -> rank == 1 ? world.allocate(INT32, 2L * i) : world.allocate(INT32, i, 2));
          Tensor own = list.get(rank).fill(1);
          try (Plan plan =
              world.plan(
                  TensorLists.allGather(own, list), TensorLists.reduceScatter(list, own, SUM))) {
            CompletableFuture.allOf(plan.submit(1), plan.submit(3)).join();
          }
          ranks()
              .forEach(
                  i ->
                      assertThat(list.get(i).toIntArray())
                          .isEqualTo(
                              IntStream.generate(() -> i == rank ? 81 : 27)
                                  .limit(2L * i)
                                  .toArray()));

          Group alone = world.subgroup(rank);
          List<Tensor> only = List.of(own.fill(5));
          alone.run(TensorLists.allToAll(only, only));
          alone.run(TensorLists.gather(own, only, 0));
          alone.run(TensorLists.scatter(only, own, 0));
          assertThat(IntStream.of(own.toIntArray()).sum()).isEqualTo(10 * rank);
        });
  }

  @Test
  void aReductionFoldsInRankOrderAndRoundsOnce() {
    run(
        RANKS,
        world -> {
          int rank = world.rank();
          // Only the left fold loses the first, and keeps the last.
          float[] floats = {1, 1e8f, -1e8f, 1};
          Tensor in = world.wrap(ArrayRange.of(floats).slice(rank, 2));
          Tensor out = world.allocate(FLOAT32, 2);
          world.run(TensorLists.reduceScatter(nCopies(RANKS, in), out, SUM));
          assertThat(out.toFloatArray()).containsExactly(0, 1);

          List<Tensor> halves =
              each(i -> world.allocate(BFLOAT16, i + 1).fill(rank == 0 ? 256 : 1));
          world.run(TensorLists.reduceScatter(halves, halves.get(rank), AVG));
          assertThat(halves.get(rank).toFloatArray()).containsOnly(86);
        });
  }

  @Test
  void everyRankGetsAMismatchInTheCallWhereTwoDisagree() {
    run(
        RANKS,
        world -> {
          int rank = world.rank();
          Tensor usual = world.allocate(INT32, 2, 3);
          for (String property : List.of("count", "shape", "type")) {
            Tensor odd =
                switch (property) {
                  case "count" -> world.allocate(INT32, 7);
                  case "shape" -> world.allocate(INT32, 3, 2);
                  default -> world.allocate(FLOAT32, 2, 3);
                };
            boolean type = property.equals("type");
            String shown = type ? "FLOAT32" : property.equals("shape") ? "in shape" : "rank";
            // Rank 2 has the wrong idea of rank 1's tensor, and rank 0 has no part in that.
            Tensor own = rank == 2 && type ? odd : usual;
            List<Tensor> list = each(i -> like(world, rank == 2 && i == 1 ? odd : own));
            for (Op<Void> op :
                List.of(
                    TensorLists.gather(own, list, 2),
                    TensorLists.scatter(list, own, 2),
                    TensorLists.allGather(own, list),
                    TensorLists.reduceScatter(list, own, SUM),
                    TensorLists.allToAll(list, each(i -> like(world, own))),
                    TensorLists.allToAll(nCopies(RANKS, own), list))) {
              expectMismatch(world, op, shown);
            }
          }
          List<Tensor> list = each(i -> like(world, usual));
          Op<Void> transposing =
              TensorLists.gather(rank == 0 ? usual.reshape(3, 2) : usual, list, 1);
          expectMismatch(world, Op.all(transposing), "rank 0 differs in shape");
          // A rank that has sent its part and gone on shows only as "another collective".
          expectMismatch(world, TensorLists.gather(usual, list, rank / 2), "called gather(");
          expectMismatch(world, TensorLists.scatter(list, usual, rank / 2), "called scatter(");
          expectMismatch(
              world, TensorLists.reduceScatter(list, usual, rank == 1 ? MAX : SUM), "MAX");
          expectMismatch(
              world,
              rank == 1 ? TensorLists.scatter(list, usual, 0) : TensorLists.gather(usual, list, 0),
              "root 0");
        });
  }

  @Test
  void aBadListIsRefusedAndTheGroupGoesOn() {
    run(
        RANKS,
        world -> {
          Tensor one = world.allocate(INT32, 1);
          List<Tensor> list = each(i -> world.allocate(INT32, 1));
          if (world.rank() == 0) {
            refuse(
                () -> world.run(TensorLists.gather(one, null, 0)),
                "root's list of outputs is null");
            refuse(() -> world.run(TensorLists.scatter(list, one, 3)), "the root is 3");
            refuse(() -> world.run(TensorLists.allGather(one, List.of())), "0 outputs for 3 ranks");
            refuse(() -> TensorLists.allGather(one, Arrays.asList(one, null)), "is null");
            refuse(() -> world.run(TensorLists.allGather(list.get(0), nCopies(3, one))), "overlap");
            refuse(() -> world.run(TensorLists.allGather(list.get(1), list)), "overlap");
            refuse(() -> world.run(TensorLists.allToAll(list, list)), "overlap");
            refuse(
                () -> world.run(TensorLists.allGather(world.allocate(FLOAT32, 1), list)),
                "types differ");
            refuse(
                () -> world.run(TensorLists.reduceScatter(list, world.allocate(INT32, 2), SUM)),
                "own input has 1 elements, but the output for it has 2");
            refuse(
                () -> world.run(TensorLists.allGather(one, each(i -> readOnly(world, 0)))),
                "read-only");
          }
          world.run(TensorLists.allGather(one.fill(world.rank()), list));
          assertThat(list).map(tensor -> tensor.toIntArray()[0]).containsExactly(0, 1, 2);
        });
  }

  private static void refuse(ThrowingCallable call, String problem) {
    assertThatIllegalArgumentException().isThrownBy(call).withMessageContaining(problem);
  }

  private static void expectMismatch(Group world, Op<Void> op, String shown) {
    try (Group group = world.withTimeout(Duration.ofSeconds(20)).duplicate()) {
      assertThatExceptionOfType(MismatchException.class)
          .isThrownBy(() -> make(group, op))
          .withMessageContaining(shown);
      assertThatExceptionOfType(MismatchException.class).isThrownBy(group::barrier);
      world.barrier();
    }
  }

  /** Each rank makes the call in another way. */
  private static void make(Group group, Op<Void> op) {
    try {
      switch (group.rank()) {
        case 0 -> group.submit(op).join();
        case 1 -> group.run(op);
        default -> {
          try (Plan plan = group.plan(op)) {
            plan.submit(1).join();
          }
        }
      }
    } catch (CompletionException e) {
      throw (RuntimeException) e.getCause();
    }
  }

  private static <T> List<T> each(IntFunction<T> forRank) {
    return ranks().mapToObj(forRank).toList();
  }

  private static IntStream ranks() {
    return IntStream.range(0, RANKS);
  }

  private static int[] values(int from, int to) {
    return IntStream.range(0, LENGTHS[from][to]).map(i -> 100 * i + 10 * from + to + 1).toArray();
  }

  private static Tensor readOnly(Group world, int... values) {
    ByteBuffer bytes = ByteBuffer.allocate(Integer.BYTES * values.length).order(LITTLE_ENDIAN);
    bytes.asIntBuffer().put(values);
    return world.wrap(bytes.asReadOnlyBuffer().order(LITTLE_ENDIAN), INT32);
  }

  private static Tensor blank(Group world, int index, int count) {
    return index == 1 ? world.wrap(ArrayRange.of(new int[count])) : world.allocate(INT32, count);
  }

  private static Tensor like(Group world, Tensor model) {
    return world.allocate(model.dtype(), model.shape());
  }

  /** Returns the elements, and zeroes them for the next call. */
  private static int[] takeFrom(Tensor tensor) {
    int[] values = tensor.toIntArray();
    tensor.fill(0);
    return values;
  }
}
