package io.tutti.internal.bench;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.tutti.Cluster;
import io.tutti.DType;
import io.tutti.Device;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Op;
import io.tutti.Tensor;
import io.tutti.Tutti;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

final class TrialTest {
  private static final int RANKS = 3;
  private static final long SEED = 7;

  private static Cluster cluster;
  private static Job job;

  @BeforeAll
  static void start() {
    cluster = Tutti.local(1);
    job = cluster.createJob("trials", RANKS);
  }

  @AfterAll
  static void stop() {
    job.close();
    cluster.close();
  }

  @ParameterizedTest
  @EnumSource
  void aRightSumPassesInEveryType(DType type) {
    Cell cell = cell(TimedOperation.ALLREDUCE, type);

    assertThat(job.map(world -> Trial.run(world, cell, SEED).faults())).containsOnly(List.of());
  }

  @ParameterizedTest
  @EnumSource(mode = EnumSource.Mode.EXCLUDE, names = "BARRIER")
  void aRealCallPassesAndOneThatDoesNothingFails(TimedOperation operation) {
    Cell cell = cell(operation, DType.FLOAT32);
    List<Result> right = job.map(world -> Trial.run(world, cell, SEED));
    List<Result> wrong = job.map(world -> Trial.run(world, cell, SEED, _ -> {}));

    assertThat(right).flatMap(Result::faults).isEmpty();
    assertThat(wrong).flatMap(Result::faults).isNotEmpty();
    assertThat(wrong.stream().map(result -> Format.CSV.row(result, true)))
        .anyMatch(row -> row.endsWith(",WRONG,live,tensor\n"));
  }

  @ParameterizedTest
  @EnumSource
  void aRightSumPassesInArraysOfEveryType(DType type) {
    Cell cell = cell(TimedOperation.ALLREDUCE, type).withoutViews();

    assertThat(job.map(world -> Trial.run(world, cell, SEED).faults())).containsOnly(List.of());
  }

  @ParameterizedTest
  @EnumSource
  void everyLineIsTouchedInTheTensorsOwnMemory(Cell.Memory memory) {
    Cell cell = cell(TimedOperation.ALLREDUCE, DType.INT32, 1000, Cell.Data.LIVE, memory);
    try (BenchData operand = BenchData.of(job.rank(0), cell, 1)) {
      operand.tensor().fill(3);
      assertThat(operand.readLines()).isEqualTo(16 * 3);

      operand.writeLines();

      assertThat(operand.tensor().toIntArray())
          .isEqualTo(IntStream.range(0, 250).map(index -> index % 16 == 0 ? 0 : 3).toArray());
    }
  }

  @ParameterizedTest
  @EnumSource
  void onlyLiveDataIsWrittenBeforeACall(Cell.Data data) {
    Cell cell = cell(TimedOperation.BROADCAST, DType.UINT8, 1, data, Cell.Memory.TENSOR);

    List<Byte> sent = job.map(world -> firstByteSent(world, cell));

    assertThat(sent).containsOnly((byte) (data == Cell.Data.LIVE ? 0 : 42));
  }

  /** The other ranks meet the root's calls with a tensor of their own, and so see what it sends. */
  private static byte firstByteSent(Group world, Cell cell) {
    List<Byte> sent = new ArrayList<>();
    try (Tensor spy = world.allocate(DType.UINT8, 1)) {
      Trial.run(
          world,
          cell,
          SEED,
          call -> {
            Op<?> own = world.rank() == 0 ? call : Op.broadcast(spy, 0);
            world.run(own);
            world.broadcast(spy, 1);
            sent.add(spy.toByteArray()[0]);
          });
    }
    return sent.getFirst();
  }

  @Test
  void anArrayThatJavaCannotMakeIsRefused() {
    Cell cell =
        cell(TimedOperation.ALLGATHER, DType.UINT8, 1 << 30, Cell.Data.LIVE, Cell.Memory.ARRAY);

    assertThatIllegalArgumentException()
        .isThrownBy(() -> BenchData.of(job.rank(0), cell, 2))
        .withMessageContainingAll("2 GiB", "--sizes", "--idle");
  }

  @Test
  void oneWrongBitIsFoundBeyondTheFirstChunk() {
    TestData data = new TestData(DType.INT32, RANKS, SEED);
    long last = 300_000;
    try (Tensor tensor = job.rank(0).allocate(DType.INT32, last + 1)) {
      data.fill(tensor, 1);
      assertThat(data.firstDifference(tensor, index -> data.value(1, index))).isEmpty();

      tensor.write(4 * last + 3, ByteBuffer.wrap(new byte[] {1}).order(ByteOrder.LITTLE_ENDIAN));

      assertThat(data.firstDifference(tensor, index -> data.value(1, index))).hasValue(last);
    }
  }

  private static Cell cell(TimedOperation operation, DType type) {
    return cell(operation, type, 1000, Cell.Data.LIVE, Cell.Memory.TENSOR);
  }

  private static Cell cell(
      TimedOperation operation, DType type, long bytes, Cell.Data data, Cell.Memory memory) {
    return new Cell(
        operation, bytes, OptionalLong.of(1), type, Device.cpu(), Cell.Mode.CALLS, data, memory);
  }
}
