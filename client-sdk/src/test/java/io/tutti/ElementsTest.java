package io.tutti;

import static io.tutti.DType.BFLOAT16;
import static io.tutti.DType.FLOAT16;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

final class ElementsTest {
  @ParameterizedTest
  @CsvSource({
    "FLOAT16, 0x3c00, 1",
    "FLOAT16, 0xc000, -2",
    "FLOAT16, 0x7bff, 65504",
    "FLOAT16, 0x0001, 0x1p-24",
    "FLOAT16, 0x0400, 0x1p-14",
    "FLOAT16, 0x8000, -0.0",
    "FLOAT16, 0xfc00, -Infinity",
    "BFLOAT16, 0x3f80, 1",
    "BFLOAT16, 0x4382, 260",
    "BFLOAT16, 0x7f80, Infinity"
  })
  void knownValuesConvertBothWays(DType type, int bits, float value) {
    assertThat(Float.valueOf(Elements.widen(type, (short) bits))).isEqualTo(Float.valueOf(value));
    assertThat(Elements.narrow(type, value)).isEqualTo((short) bits);
  }

  @ParameterizedTest
  @CsvSource({"FLOAT16, 0x7bff", "BFLOAT16, 0x7f7f"})
  void everyGapRoundsOnceToNearestEven(DType type, int largest) {
    for (int below = 0; below < largest; below++) {
      double low = Elements.widen(type, (short) below);
      double gap = Elements.widen(type, (short) (below + 1)) - low;
      double tie = low + gap / 2;
      int even = below + (below & 1);
      int[] actual = {
        (int) Elements.bits(type, low),
        (int) Elements.bits(type, Math.nextDown(tie)),
        (int) Elements.bits(type, tie),
        (int) Elements.bits(type, Math.nextUp(tie)),
        (int) Elements.bits(type, -Math.nextUp(tie)) & 0xffff,
        Elements.narrow(type, Math.nextDown((float) tie)),
        Elements.narrow(type, Math.nextUp((float) tie))
      };
      assertThat(actual)
          .isEqualTo(
              new int[] {below, below, even, below + 1, 0x8000 | (below + 1), below, below + 1});
    }
  }

  @Test
  void extremesKeepTheirKind() {
    for (DType type : new DType[] {FLOAT16, BFLOAT16}) {
      assertThat(Elements.widen(type, Elements.narrow(type, Float.MAX_VALUE))).isInfinite();
      assertThat(Elements.bits(type, 1e-300)).isZero();
      assertThat(Elements.widen(type, (short) Elements.bits(type, Double.NaN))).isNaN();
      float smallestPayload = Float.intBitsToFloat(0x7f800001);
      assertThat(Elements.widen(type, Elements.narrow(type, smallestPayload))).isNaN();
    }
  }

  @ParameterizedTest
  @CsvSource({
    "FLOAT16, 0x7bff, 65520",
    "BFLOAT16, 0x7f7f, 0x1.ffp127",
    "FLOAT32, 0x7f7fffff, 0x1.ffffffp127"
  })
  void aFiniteValueNeverBecomesInfinite(DType type, long largest, double tie) {
    assertThat(Elements.bits(type, Math.nextDown(tie))).isEqualTo(largest);
    assertThat(Elements.bits(type, Double.POSITIVE_INFINITY)).isEqualTo(largest + 1);
    for (double value : new double[] {tie, -tie, 1e300}) {
      assertThatIllegalArgumentException().isThrownBy(() -> Elements.bits(type, value));
    }
    assertThatIllegalArgumentException().isThrownBy(() -> Elements.bits(FLOAT16, 65520L));
  }

  @ParameterizedTest
  @CsvSource({
    "INT8, -128, 127",
    "UINT8, 0, 255",
    "INT16, -32768, 32767",
    "INT32, -2147483648, 2147483647"
  })
  void anIntegerMustBeInItsTypesRange(DType type, long least, long most) {
    assertThat(Elements.bits(type, least)).isEqualTo(Elements.bits(type, (double) least - 0.9));
    assertThat(Elements.bits(type, most)).isEqualTo(Elements.bits(type, (double) most + 0.9));
    for (long value : new long[] {least - 1, most + 1, Long.MIN_VALUE}) {
      assertThatIllegalArgumentException().isThrownBy(() -> Elements.bits(type, value));
      assertThatIllegalArgumentException().isThrownBy(() -> Elements.bits(type, (double) value));
    }
  }

  @Test
  void noIntegerTakesWhatALongCannotHold() {
    assertThat(Elements.bits(DType.INT64, -0x1p63)).isEqualTo(Long.MIN_VALUE);
    for (double value : new double[] {0x1p63, -1e19, Double.NaN, Double.POSITIVE_INFINITY}) {
      assertThatIllegalArgumentException().isThrownBy(() -> Elements.bits(DType.INT64, value));
      assertThatIllegalArgumentException().isThrownBy(() -> Elements.bits(DType.INT32, value));
    }
  }

  @Test
  void aLongRoundsOnce() {
    long justOverATie = (1L << 60) + (1L << 52) + 1;
    short bits = (short) Elements.bits(BFLOAT16, justOverATie);
    assertThat(Elements.widen(BFLOAT16, bits)).isEqualTo(0x1.02p60f);
    assertThat(Elements.bits(DType.INT64, justOverATie)).isEqualTo(justOverATie);
  }

  @Test
  void integersTruncateAndBooleansNormalize() {
    assertThat(Elements.bits(DType.INT32, -2.9)).isEqualTo(-2);
    assertThat(Elements.bits(DType.BOOL, 0.5)).isEqualTo(1);
    assertThat(Elements.bits(DType.BOOL, 256L)).isEqualTo(1);
    assertThat(Elements.bits(DType.BOOL, -0.0)).isZero();
  }
}
