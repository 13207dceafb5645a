package io.tutti.it.api;

import static io.tutti.DType.FLOAT32;
import static io.tutti.DType.INT32;
import static io.tutti.ReduceOp.AVG;
import static io.tutti.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.tutti.ArrayRange;
import io.tutti.DType;
import io.tutti.Gathered;
import io.tutti.Group;
import io.tutti.MismatchException;
import io.tutti.Nested;
import io.tutti.Tensor;
import io.tutti.TensorLists;
import io.tutti.Uneven;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

/** Uneven blocks, lists and nested containers of tensors, and Java arrays. */
final class TensorCollectionsTest extends OnBothClusters {
  private static final int[][] BLOCKS = {{1, 2}, {}, {3, 4, 5}};
  private static final long[] COUNTS = {2, 0, 3};

  @Test
  void ranksThatKnowOnlyTheirOwnLengthGather() {
    run(
        3,
        world -> {
          Tensor own = ints(world, BLOCKS[world.rank()]);
          try (Gathered all = Uneven.allGather(world, own);
              Gathered rooted = Uneven.gather(world, own, 1)) {
            assertThat(all.tensor().toIntArray()).containsExactly(1, 2, 3, 4, 5);
            assertThat(all.counts()).isEqualTo(COUNTS);
            assertThat(rooted == null ? null : rooted.block(2).toIntArray())
                .isEqualTo(world.rank() == 1 ? BLOCKS[2] : null);
          }
        });
  }

  @Test
  void onlySendersKnowTheCountsOfAnAllToAll() {
    int[][] sent = {{1, 2, 3}, {}, {4, 5, 6, 7}};
    long[][] counts = {{1, 0, 2}, {0, 0, 0}, {3, 0, 1}};
    int[][] received = {{1, 4, 5, 6}, {}, {2, 3, 7}};
    run(
        3,
        world -> {
          int rank = world.rank();
          Tensor in = ints(world, sent[rank]);
          for (long[] bad : new long[][] {{in.count()}, {in.count(), 1, 0}, {in.count(), 1, -1}}) {
            assertThatIllegalArgumentException()
                .isThrownBy(() -> Uneven.allToAll(world, in, bad))
                .withMessageContaining("count");
          }
          try (Gathered own = Uneven.allToAll(world, in, counts[rank])) {
            assertThat(own.tensor().toIntArray()).isEqualTo(received[rank]);
            assertThat(own.counts()).containsExactly(counts[0][rank], 0, counts[2][rank]);
          }
        });
  }

  @Test
  void countsAreNotTakenForAnotherRanksTensor() {
    run(
        2,
        world -> {
          Tensor in = world.allocate(DType.INT64, 2);
          Tensor out = world.allocate(DType.INT64, 2);
          Group copy = world.duplicate();
          List<ThrowingCallable> calls =
              world.rank() == 0
                  ? List.of(
                      () -> world.allToAll(in, out), () -> copy.allGather(in.slice(0, 1), out))
                  : List.of(
                      () -> Uneven.allToAll(world, in, new long[] {1, 1}),
                      () -> Uneven.allGather(copy, in));
          calls.forEach(assertThatExceptionOfType(MismatchException.class)::isThrownBy);
        });
  }

  @Test
  void unevenBlocksScatterAndReduce() {
    run(
        3,
        world -> {
          int[] block = BLOCKS[world.rank()];
          Tensor whole = ints(world, 1, 2, 3, 4, 5);
          Tensor own = world.allocate(INT32, block.length);
          world.run(Uneven.scatter(whole, own, COUNTS, 2));
          assertThat(own.toIntArray()).isEqualTo(block);
          world.run(Uneven.reduceScatter(whole, own, COUNTS, SUM));
          assertThat(own.toIntArray()).isEqualTo(IntStream.of(block).map(x -> 3 * x).toArray());
          world.run(Uneven.gather(own, whole, COUNTS, 0));
          int factor = world.rank() == 0 ? 3 : 1;
          assertThat(whole.toIntArray())
              .isEqualTo(IntStream.rangeClosed(1, 5).map(x -> factor * x).toArray());
        });
  }

  @Test
  void onlyTwoOfFourRanksExchangeAnything() {
    int[][] sent = {{7, 8, 9}, {6}, {}, {}};
    int[][] received = {{6}, {7, 8, 9}, {}, {}};
    run(
        4,
        world -> {
          int rank = world.rank();
          long[] inCounts = new long[4];
          long[] outCounts = new long[4];
          inCounts[rank ^ 1] = sent[rank].length;
          outCounts[rank ^ 1] = received[rank].length;
          Tensor out = world.allocate(INT32, received[rank].length);
          world.run(Uneven.allToAll(ints(world, sent[rank]), inCounts, out, outCounts));
          assertThat(out.toIntArray()).isEqualTo(received[rank]);
        });
  }

  @Test
  void arraysAndTheirRangesMatchTensors() {
    run(
        2,
        world -> {
          int rank = world.rank();
          for (int count : new int[] {0, 3, 300_000, 5}) {
            int[] values = IntStream.range(0, count).toArray();
            if (rank == 0) {
              world.allReduce(values, SUM);
            } else {
              Tensor tensor = ints(world, values);
              world.allReduce(tensor, SUM);
              values = tensor.toIntArray();
            }
            assertThat(values).isEqualTo(IntStream.range(0, count).map(x -> 2 * x).toArray());
          }
          double[] doubles = {rank, rank, rank, rank};
          world.broadcast(ArrayRange.of(doubles).slice(1, 3).slice(0, 2), 1);
          assertThat(doubles).containsExactly(rank, 1, 1, rank);
          boolean[] flags = {false, rank == 0, rank == 1};
          ArrayRange both = ArrayRange.of(flags).slice(1, 2);
          world.allGather(both.slice(rank, 1), both);
          assertThat(flags).containsExactly(false, true, true);
        });
  }

  @Test
  void replicasRoundOnceAndAverageWithoutOverflow() {
    run(
        2,
        world -> {
          // Rounding each rank's fold would lose both ones.
          List<Tensor> halves =
              world.rank() == 0
                  ? replicas(world, DType.BFLOAT16, 256, 1, 0)
                  : replicas(world, DType.BFLOAT16, 1, 0, 0);
          world.run(TensorLists.allReduceReplicas(halves, SUM));
          halves.forEach(it -> assertThat(it.toFloatArray()).containsOnly(258));

          List<Tensor> large = replicas(world, DType.FLOAT16, 60_000, 60_000);
          world.submit(TensorLists.allReduceReplicas(large, AVG)).join();
          large.forEach(it -> assertThat(it.toFloatArray()).containsOnly(60_000));

          List<Tensor> bytes = replicas(world, DType.UINT8, 255, 250 + world.rank());
          world.run(TensorLists.allReduceReplicas(bytes, AVG));
          bytes.forEach(it -> assertThat(it.toByteArray()).containsOnly((byte) 252));

          List<Tensor> floats = replicas(world, FLOAT32, 1, 2 + world.rank());
          world.run(TensorLists.allReduceReplicas(floats, AVG));
          floats.forEach(it -> assertThat(it.toFloatArray()).containsOnly(1.75f));
        });
  }

  @Test
  void averagingDifferentNumbersOfReplicasIsAMismatch() {
    run(
        2,
        world -> {
          List<Tensor> own = replicas(world, FLOAT32, 1, 1).subList(world.rank(), 2);
          assertThatExceptionOfType(MismatchException.class)
              .isThrownBy(() -> world.run(TensorLists.allReduceReplicas(own, AVG)));
        });
  }

  @Test
  void coalescedTensorsKeepTheirOwnResults() {
    run(
        3,
        world -> {
          List<Tensor> tensors =
              IntStream.range(0, 40)
                  .mapToObj(i -> world.allocate(i % 2 == 0 ? FLOAT32 : DType.FLOAT16, i).fill(i))
                  .toList();
          world.run(TensorLists.allReduceCoalesced(tensors, SUM));
          world.run(TensorLists.allReduceCoalesced(List.of(), SUM));
          for (int i = 1; i < tensors.size(); i++) {
            assertThat(tensors.get(i).toFloatArray()).hasSize(i).containsOnly(3f * i);
          }
        });
  }

  @Test
  void coalescedListsMustAgreeOnEachLengthAndNotJustTheTotal() {
    run(
        2,
        world -> {
          Tensor first = world.allocate(FLOAT32, 2 + world.rank());
          Tensor second = world.allocate(FLOAT32, 3 - world.rank());
          assertThatExceptionOfType(MismatchException.class)
              .isThrownBy(
                  () -> world.run(TensorLists.allReduceCoalesced(List.of(first, second), SUM)))
              .withMessageContaining("list of tensors");
        });
  }

  @Test
  void nestedLeavesMatchByPath() {
    run(
        2,
        world -> {
          int rank = world.rank();
          Map<String, Object> map = new LinkedHashMap<>();
          for (String key : rank == 0 ? List.of("x", "y") : List.of("y", "x")) {
            int base = key.equals("x") ? 0 : 100;
            map.put(key, List.of(Map.of(), ints(world, base + rank, base + 5).reshape(1, 2)));
          }
          Nested input = Nested.of(map);
          Tensor result;
          try (Nested sum = input.allReduce(world, SUM);
              Nested stacked = input.stack(world);
              Nested joined = input.cat(world)) {
            result = sum.tensor("y", 1);
            assertThat(result.toIntArray()).containsExactly(201, 210);
            assertThat(stacked.tensor("x", 1).shape()).containsExactly(2, 1, 2);
            assertThat(stacked.tensor("x", 1).toIntArray()).containsExactly(0, 5, 1, 5);
            assertThat(joined.tensor("y", 1).shape()).containsExactly(2, 2);
            assertThat(joined.tensor("y", 1).toIntArray()).containsExactly(100, 105, 101, 105);
          }
          assertThatExceptionOfType(IllegalStateException.class).isThrownBy(result::toIntArray);
          input.close();
          assertThat(input.tensor("x", 1).toIntArray()).containsExactly(rank, 5);
        });
  }

  @Test
  void aDifferingStructureNamesItsPath() {
    run(
        3,
        world -> {
          Tensor leaf = world.allocate(INT32, 2, 3);
          Tensor odd = world.rank() == 2 ? leaf.reshape(3, 2) : leaf;
          Map<String, Object> extra =
              world.rank() == 1 ? Map.of("a", leaf, "tab\tand\nline", leaf) : Map.of("a", leaf);
          Group copy = world.duplicate();
          assertThatExceptionOfType(MismatchException.class)
              .isThrownBy(() -> Nested.of(Map.of("a", List.of(leaf, odd))).allReduce(world, SUM))
              .withMessageContaining(
                  "$[\"a\"][1] is INT32[2, 3] on rank 0, but INT32[3, 2] on rank 2");
          assertThatExceptionOfType(MismatchException.class).isThrownBy(world::barrier);
          assertThatExceptionOfType(MismatchException.class)
              .isThrownBy(() -> Nested.of(extra).stack(copy))
              .withMessageContaining("$[\"tab\tand\\nline\"] is missing on rank 0");
        });
  }

  @Test
  void badContainersAreRefusedWithTheirPath() {
    run(
        1,
        world -> {
          List<Object> cycle = new ArrayList<>();
          cycle.add(List.of(cycle));
          assertThatIllegalArgumentException()
              .isThrownBy(() -> Nested.of(cycle))
              .withMessageContaining("64 deep");
          assertThatIllegalArgumentException()
              .isThrownBy(() -> Nested.of(Map.of("a", List.of(1.5))))
              .withMessageContaining("$[\"a\"][0] is a java.lang.Double");
          Nested scalar = Nested.of(Map.of("s", world.allocate(DType.BOOL)));
          assertThatIllegalArgumentException()
              .isThrownBy(() -> scalar.cat(world))
              .withMessageContaining("$[\"s\"]");
          assertThatIllegalArgumentException()
              .isThrownBy(() -> scalar.allReduce(world, AVG))
              .withMessageContaining("$[\"s\"]");
          assertThatIllegalArgumentException().isThrownBy(() -> scalar.tensor("s", 0));
          assertThat(scalar.stack(world).tensor("s").shape()).containsExactly(1);
        });
  }

  private static Tensor ints(Group group, int... values) {
    return group.allocate(INT32, values.length).copyFrom(values);
  }

  private static List<Tensor> replicas(Group group, DType type, int... values) {
    return IntStream.of(values).mapToObj(value -> group.allocate(type, 33).fill(value)).toList();
  }
}
