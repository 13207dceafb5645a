package io.tutti.it.cases;

import io.tutti.Tensor;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Objects;

/** Assertions that need no library. */
final class Expect {
  private static final int SHOWN_BYTES = 16;

  private Expect() {}

  static void equal(Object actual, Object expected, Object what) {
    if (!Objects.deepEquals(actual, expected)) {
      throw new AssertionError(
          what + ": got, then expected: " + Arrays.deepToString(new Object[] {actual, expected}));
    }
  }

  /** Checks that every element has these very bits, or is a NaN where that is expected. */
  static void all(float[] actual, float expected, Object what) {
    for (int i = 0; i < actual.length; i++) {
      if (Float.compare(actual[i], expected) != 0) {
        equal(actual[i], expected, what + ", element " + i);
      }
    }
  }

  static void holds(Tensor tensor, byte[] expected, Object what) {
    byte[] actual = bytesOf(tensor);
    int at = Arrays.mismatch(actual, expected);
    if (at >= 0) {
      equal(hex(actual, at), hex(expected, at), what + ", from byte " + at);
    }
  }

  static byte[] bytesOf(Tensor tensor) {
    byte[] bytes = new byte[Math.toIntExact(tensor.count() * tensor.dtype().bytes())];
    tensor.read(0, ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN));
    return bytes;
  }

  private static String hex(byte[] bytes, int from) {
    return HexFormat.of().formatHex(bytes, from, Math.min(bytes.length, from + SHOWN_BYTES));
  }
}
