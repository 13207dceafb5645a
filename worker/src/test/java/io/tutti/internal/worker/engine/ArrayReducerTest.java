package io.tutti.internal.worker.engine;

import static io.tutti.internal.worker.engine.Ensemble.allReduce;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.DType;
import io.tutti.MismatchException;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.link.transport.Medium;
import java.io.IOException;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ArrayReducerTest {
  private static final int MARGIN = 3;

  @ParameterizedTest
  @EnumSource(Medium.class)
  void anArrayMatchesATensorAtEverySizeAndTouchesOnlyItsRange(Medium medium) throws IOException {
    // One segment among three ranks is 196,608 elements.
    int[] counts = {0, 1, 5, 1024, 1025, 24_576, 24_577, 196_608, 196_609, 1_000_003, 5, 1025};
    try (Ensemble three = new Ensemble(3, medium)) {
      three.each(
          member -> {
            for (int count : counts) {
              int[] values = ramp(count, member.rank() + 1);
              if (member.rank() == 1) {
                Span span = member.ints(count, 0);
                span.buffer().writeArray(0, values, MARGIN, count);
                member.run(allReduce(span));
                span.buffer().readArray(0, values, MARGIN, count);
              } else {
                assertThat(sum(member, values, MARGIN, count)).isTrue();
              }
              assertThat(Arrays.mismatch(values, ramp(count, 6))).as("of %d", count).isNegative();
            }
          });
    }
  }

  @Test
  void aLargeArrayNeedsOnlyAWindow() throws IOException {
    try (Ensemble two = new Ensemble(2, Medium.SHARED_MEMORY)) {
      two.each(member -> assertThat(sum(member, new int[1 << 23], 0, 1 << 23)).isTrue());
      assertThat(two.engines.getFirst().metrics().getMemoryBytesOrThrow("cpu"))
          .isBetween(1L, 1L << 20);
    }
  }

  @Test
  void declinesAnArrayThatItsScheduleNeedsWhole() throws IOException {
    try (Ensemble two = new Ensemble(2, Medium.TCP)) {
      assertThat(sum(two.rank(0), new int[1 << 21], 0, 1 << 21)).isFalse();
      two.each(member -> assertThat(sum(member, new int[1], 0, 1)).isTrue());
    }
  }

  @Test
  void arraysOfDifferentLengthsAreAMismatch() throws IOException {
    try (Ensemble two = new Ensemble(2, Medium.SHARED_MEMORY)) {
      two.each(
          member ->
              assertThatThrownBy(() -> sum(member, new int[9], 0, 8 + member.rank()))
                  .isInstanceOf(MismatchException.class)
                  .hasMessageContainingAll("INT32 x 8", "INT32 x 9"));
    }
  }

  private static boolean sum(Ensemble.Member member, int[] values, int from, int count) {
    return member
        .group()
        .tryAllReduce(values, from, count, DType.INT32, ReduceOp.SUM, Ensemble.TIMEOUT);
  }

  /** Returns multiples of the step, between margins of -1. */
  private static int[] ramp(int count, int step) {
    return IntStream.range(-MARGIN, count + MARGIN)
        .map(index -> index < 0 || index >= count ? -1 : index * step)
        .toArray();
  }
}
