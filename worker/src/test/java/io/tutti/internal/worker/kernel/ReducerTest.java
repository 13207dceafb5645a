package io.tutti.internal.worker.kernel;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.worker.kernel.Buffer.Place;
import io.tutti.internal.worker.memory.Raw;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.channels.FileChannel.MapMode;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Holds the kernels, on native memory and on arrays, to the {@link Reference}. */
class ReducerTest {
  private static final int PLACEMENTS = 2;
  private static final int[] COUNTS = {0, 1, 2, 7, 8, 15, 16, 17, 33, 63, 64, 65, 130, 1025};
  private static final double[] SPECIAL = {
    0.0,
    -0.0,
    1,
    -1,
    0.5,
    3,
    65504,
    0x1p-24,
    0x1p-14,
    Float.MIN_VALUE,
    Float.MAX_VALUE,
    Double.MIN_VALUE,
    Double.MAX_VALUE,
    Double.POSITIVE_INFINITY,
    Double.NEGATIVE_INFINITY,
    Double.NaN
  };

  private final Random random = new Random(1);
  private final Reducer reducer = new Reducer();

  static Stream<Arguments> reductions() {
    return Arrays.stream(DType.values())
        .flatMap(
            type ->
                Arrays.stream(ReduceOp.values())
                    .filter(op -> Reference.isDefined(type, op))
                    .map(op -> Arguments.of(type, op)));
  }

  @ParameterizedTest
  @MethodSource("reductions")
  void foldsFromTheLeft(DType type, ReduceOp op) {
    for (int sources : new int[] {1, 2, 3, 5}) {
      for (int count : COUNTS) {
        checkFold(type, op, randomSources(type, sources, count));
      }
    }
    // Longer than one call of a loop, and than the accumulator.
    checkFold(type, op, randomSources(type, 2, 4096 + 67));
    checkFold(type, op, randomSources(type, 4, 8192 / type.bytes() + 67));
  }

  @ParameterizedTest
  @EnumSource(names = {"FLOAT16", "BFLOAT16"})
  void foldsEveryHalfValue(DType type) {
    long[] all = IntStream.range(0, 1 << 16).asLongStream().toArray();
    for (ReduceOp op :
        List.of(ReduceOp.SUM, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX, ReduceOp.AVG)) {
      checkFold(type, op, all, Arrays.stream(all).map(bits -> bits * 40_503 + 77).toArray());
    }
    for (DType to : List.of(DType.FLOAT16, DType.BFLOAT16, DType.FLOAT32, DType.FLOAT64)) {
      checkConversion(type, to, all, 1);
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"FLOAT16", "BFLOAT16"})
  void roundsAtAndBesideEveryTie(DType type) {
    long halfStep = type == DType.FLOAT16 ? 1 << 12 : 1 << 15;
    long[] floats = new long[5 << 16];
    for (int half = 0; half < 1 << 16; half++) {
      double value = Reference.value(type, half);
      long tie = Reference.bits(DType.FLOAT32, (value + Reference.value(type, half + 1)) / 2);
      long exact = Reference.bits(DType.FLOAT32, value);
      // The last two reach the tie with infinity, and NaNs whose payload is in their low bits.
      System.arraycopy(
          new long[] {tie - 1, tie, tie + 1, exact + halfStep, exact + 1}, 0, floats, 5 * half, 5);
    }
    checkConversion(DType.FLOAT32, type, floats, 1);
  }

  /** By way of FLOAT32, a double just beside a tie would become the tie. */
  @ParameterizedTest
  @EnumSource(names = {"FLOAT16", "BFLOAT16"})
  void roundsDoublesOnce(DType type) {
    long[] doubles = new long[3 << 16];
    for (int half = 0; half < 1 << 16; half++) {
      double tie = (Reference.value(type, half) + Reference.value(type, half + 1)) / 2;
      long bits = Double.doubleToLongBits(tie);
      System.arraycopy(new long[] {bits - 1, bits, bits + 1}, 0, doubles, 3 * half, 3);
    }
    checkConversion(DType.FLOAT64, type, doubles, 1);
    checkConversion(DType.FLOAT64, type, randomElements(DType.FLOAT64, 5000), 1);
  }

  @Test
  void convertsBetweenFloatsAndDoubles() {
    checkConversion(DType.FLOAT64, DType.FLOAT32, randomElements(DType.FLOAT64, 5000), 1);
    checkConversion(DType.FLOAT32, DType.FLOAT64, randomElements(DType.FLOAT32, 5000), 1);
  }

  @ParameterizedTest
  @EnumSource(mode = EnumSource.Mode.EXCLUDE, names = "BOOL")
  void convertsToAndFromTheWideType(DType type) {
    DType wide =
        type == DType.FLOAT64 ? type : Reference.isFloat(type) ? DType.FLOAT32 : DType.INT64;
    for (int count : COUNTS) {
      for (int divisor : new int[] {1, 3}) {
        checkConversion(type, type, randomElements(type, count), divisor);
        checkConversion(type, wide, randomElements(type, count), divisor);
        checkConversion(wide, type, randomElements(wide, count), divisor);
      }
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 8, 33, 1024, 1025})
  void getsTheWellKnownCasesRight(int count) {
    for (int large = 0; large < 5; large++) {
      double[] values = {1, 1, 1, 1, 1};
      values[large] = 256;
      assertFolds(DType.BFLOAT16, ReduceOp.SUM, count, 260, values);
    }
    for (double value : new double[] {60_000, 0x1p-24}) {
      assertFolds(DType.FLOAT16, ReduceOp.AVG, count, value, value, value, value, value);
    }
    assertFolds(DType.FLOAT32, ReduceOp.SUM, count, 1, 1e8, 1, -1e8, 1);
    for (int nan = 0; nan < 4; nan++) {
      double[] values = {1, 2, 3, 4};
      values[nan] = Double.NaN;
      assertFolds(DType.FLOAT32, ReduceOp.MIN, count, Double.NaN, values);
      assertFolds(DType.FLOAT32, ReduceOp.MAX, count, Double.NaN, values);
    }
    assertFolds(DType.FLOAT64, ReduceOp.MIN, count, -0.0, 0.0, -0.0);
    assertFolds(DType.INT16, ReduceOp.SUM, count, -32_768, 16_384, 16_384);
    assertFolds(DType.INT8, ReduceOp.AVG, count, -127, -128, -128, -127);
    assertFolds(DType.UINT8, ReduceOp.MAX, count, 200, 200, 100);
    assertFolds(DType.BOOL, ReduceOp.BAND, count, 1, 2, 4);
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3, 4, 7, 100})
  void averagesLongsWhoseSumPassesSixtyFourBits(int sourceCount) {
    long[] edges = {Long.MIN_VALUE, Long.MAX_VALUE, 1L << 62, -1L << 62, 1L << 32, 0};
    long[][] sources = new long[sourceCount][2000];
    for (int i = 0; i < sources[0].length; i++) {
      long common = edges[random.nextInt(edges.length)];
      for (long[] source : sources) {
        // Near the ends, a step wraps to the other end.
        long edge = i % 2 == 0 ? common : edges[random.nextInt(edges.length)];
        source[i] = edge + (i % 3 == 0 ? 0 : random.nextInt(-1, 4));
      }
    }
    checkFold(DType.INT64, ReduceOp.AVG, sources);
  }

  @ParameterizedTest
  @EnumSource(names = {"INT8", "INT16", "INT32", "INT64"})
  void fills(DType type) {
    for (int count : new int[] {0, 1, 3, 8, 9, 1000, 20_001}) {
      try (Arena arena = Arena.ofConfined()) {
        Buffer target = new Buffer(arena, Place.NATIVE, type, 3, new long[count]);
        long pattern = random.nextLong();
        reducer.fill(target.address(), count, type.bytes(), pattern);
        assertThat(target.elements()).isEqualTo(repeat(Reference.canonical(type, pattern), count));
      }
    }
  }

  @Test
  void foldsAcrossTheEdgeOfAWindow() throws IOException {
    int count = 5000;
    Path file = Files.createTempFile("tutti-sparse", null);
    try (Arena arena = Arena.ofConfined();
        FileChannel sparse = FileChannel.open(file, READ, WRITE, DELETE_ON_CLOSE)) {
      long start = sparse.map(MapMode.READ_WRITE, 0, Windows.STRIDE + 8L * count, arena).address();
      long source = Raw.alignUp(start + 4L * count, Windows.STRIDE) - 4L * 100;
      float[] values = new float[count];
      float[] expected = new float[count];
      for (int i = 0; i < count; i++) {
        values[i] = 1;
        expected[i] = i + 1;
        Raw.putInt(source + 4L * i, Float.floatToIntBits((float) i));
      }
      MemorySegment base = MemorySegment.ofArray(values);
      @Nullable MemorySegment[] bases = {base, null};

      reducer.fold(DType.FLOAT32, ReduceOp.SUM, base, 0, bases, new long[] {0, source}, 2, count);

      assertThat(values).isEqualTo(expected);
    }
  }

  @Test
  void refusesWhatIsNotDefined() {
    for (int sources = 1; sources <= 3; sources++) {
      int sourceCount = sources;
      assertThatThrownBy(
              () -> reducer.fold(DType.FLOAT32, ReduceOp.BOR, 0, new long[3], sourceCount, 0))
          .hasMessage("BOR is not defined on FLOAT32");
      assertThatThrownBy(
              () -> reducer.fold(DType.BOOL, ReduceOp.AVG, 0, new long[3], sourceCount, 0))
          .hasMessage("AVG is not defined on BOOL");
    }
    assertThatThrownBy(() -> reducer.convert(DType.INT32, DType.FLOAT32, 0, 0, 0, 1))
        .hasMessage("cannot convert INT32 to FLOAT32");
    assertThatThrownBy(() -> reducer.convert(DType.INT32, DType.INT32, 0, 0, 0, 0))
        .hasMessageContaining("divisor");
  }

  private void assertFolds(DType type, ReduceOp op, int count, double expected, double... values) {
    long[][] sources =
        Arrays.stream(values)
            .mapToObj(value -> repeat(Reference.bits(type, value), count))
            .toArray(long[][]::new);
    checkFold(type, op, sources, repeat(Reference.bits(type, expected), count));
  }

  private void checkFold(DType type, ReduceOp op, long[]... sources) {
    long[] expected = new long[sources[0].length];
    Arrays.setAll(
        expected,
        i ->
            Reference.fold(
                type, op, Arrays.stream(sources).mapToLong(source -> source[i]).toArray()));
    checkFold(type, op, sources, expected);
  }

  /**
   * The target is one of the sources or a buffer of its own, at random, and nothing else changes.
   */
  private void checkFold(DType type, ReduceOp op, long[][] sources, long[] expected) {
    for (int placement = 0; placement < PLACEMENTS; placement++) {
      try (Arena arena = Arena.ofConfined()) {
        List<Buffer> buffers =
            Stream.concat(Arrays.stream(sources), Stream.of(new long[expected.length]))
                .map(elements -> anywhere(arena, type, elements))
                .toList();
        List<long[]> wanted = new ArrayList<>(buffers.stream().map(Buffer::elements).toList());
        int target = random.nextInt(buffers.size());
        wanted.set(target, expected);
        long[] addresses = buffers.stream().mapToLong(Buffer::address).toArray();
        @Nullable MemorySegment[] bases = new MemorySegment[buffers.size()];
        for (int i = 0; i < bases.length; i++) {
          bases[i] = random.nextInt(4) == 0 ? buffers.get(i).readOnlyBase() : buffers.get(i).base();
        }

        reducer.fold(
            type,
            op,
            buffers.get(target).base(),
            addresses[target],
            bases,
            addresses,
            sources.length,
            expected.length);

        for (int i = 0; i < buffers.size(); i++) {
          assertThat(buffers.get(i).elements())
              .as("buffer %d after folding %d into %d", i, sources.length, target)
              .isEqualTo(wanted.get(i));
        }
      }
    }
  }

  private void checkConversion(DType from, DType to, long[] elements, int divisor) {
    long[] expected =
        Arrays.stream(elements).map(bits -> Reference.convert(from, to, bits, divisor)).toArray();
    for (int placement = 0; placement < PLACEMENTS; placement++) {
      try (Arena arena = Arena.ofConfined()) {
        Buffer source = anywhere(arena, from, elements);
        Buffer target =
            from == to && random.nextBoolean()
                ? source
                : anywhere(arena, to, new long[elements.length]);
        reducer.convert(
            from,
            to,
            target.base(),
            target.address(),
            source.base(),
            source.address(),
            elements.length,
            divisor);
        assertThat(target.elements()).as("%s to %s by %d", from, to, divisor).isEqualTo(expected);
      }
    }
  }

  private Buffer anywhere(Arena arena, DType type, long[] elements) {
    Place place = Place.values()[random.nextInt(Place.values().length)];
    int misalignment = random.nextBoolean() ? random.nextInt(64) : 8 * random.nextInt(8);
    return new Buffer(arena, place, type, misalignment, elements);
  }

  private long[][] randomSources(DType type, int sources, int count) {
    return Stream.generate(() -> randomElements(type, count)).limit(sources).toArray(long[][]::new);
  }

  /** Mixes special values, any bits, and values near enough to each other for order to matter. */
  private long[] randomElements(DType type, int count) {
    long[] elements = new long[count];
    Arrays.setAll(
        elements,
        i ->
            switch (random.nextInt(4)) {
              case 0 -> Reference.bits(type, SPECIAL[random.nextInt(SPECIAL.length)]);
              case 1 -> random.nextLong();
              default -> Reference.bits(type, random.nextGaussian() * 3);
            });
    return elements;
  }

  private static long[] repeat(long element, int count) {
    long[] elements = new long[count];
    Arrays.fill(elements, element);
    return elements;
  }
}
