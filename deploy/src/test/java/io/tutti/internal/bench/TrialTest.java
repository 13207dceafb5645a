package io.tutti.internal.bench;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.Cluster;
import io.tutti.DType;
import io.tutti.Device;
import io.tutti.Job;
import io.tutti.Tensor;
import io.tutti.Tutti;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.OptionalLong;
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
        .anyMatch(row -> row.endsWith(",WRONG\n"));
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
    return new Cell(operation, 1000, OptionalLong.of(1), type, Device.cpu(), Cell.Mode.CALLS);
  }
}
