package io.tutti.internal.worker.kernel;

import io.tutti.ReduceOp;

/**
 * The operators. Each call is compiled for a constant one, so a switch would only be in the way.
 */
@SuppressWarnings("IfChainToSwitch")
final class Arithmetic {
  private Arithmetic() {}

  static double combine(ReduceOp op, double a, double b) {
    if (op == ReduceOp.SUM) {
      return a + b;
    } else if (op == ReduceOp.PRODUCT) {
      return a * b;
    }
    return op == ReduceOp.MIN ? Math.min(a, b) : Math.max(a, b);
  }

  static float combine(ReduceOp op, float a, float b) {
    if (op == ReduceOp.SUM) {
      return a + b;
    } else if (op == ReduceOp.PRODUCT) {
      return a * b;
    }
    return op == ReduceOp.MIN ? Math.min(a, b) : Math.max(a, b);
  }

  static long combine(ReduceOp op, long a, long b) {
    if (op == ReduceOp.SUM) {
      return a + b;
    } else if (op == ReduceOp.PRODUCT) {
      return a * b;
    } else if (op == ReduceOp.MIN) {
      return Math.min(a, b);
    } else if (op == ReduceOp.MAX) {
      return Math.max(a, b);
    } else if (op == ReduceOp.BAND) {
      return a & b;
    }
    return op == ReduceOp.BOR ? a | b : a ^ b;
  }

  static int combine(ReduceOp op, int a, int b) {
    if (op == ReduceOp.SUM) {
      return a + b;
    } else if (op == ReduceOp.PRODUCT) {
      return a * b;
    } else if (op == ReduceOp.MIN) {
      return Math.min(a, b);
    } else if (op == ReduceOp.MAX) {
      return Math.max(a, b);
    } else if (op == ReduceOp.BAND) {
      return a & b;
    }
    return op == ReduceOp.BOR ? a | b : a ^ b;
  }

  /** Returns a float's bits with the nearest BFLOAT16 in their upper half; ties go to even. */
  static int roundToBFloat16(int bits) {
    // Every NaN gets the same bits, which rounding cannot carry into an infinity.
    int nan = (0x7f80_0000 - (bits & 0x7fff_ffff)) >> 31;
    return ((bits + 0x7fff + (bits >>> 16 & 1)) & ~nan) | (0x7fc0_0000 & nan);
  }

  /**
   * Of the two floats round an inexact value, returns the odd one. That is never a tie in a
   * narrower type, so rounding it again equals rounding the value once.
   */
  static float roundToOdd(double value) {
    float nearest = (float) value;
    int bits = Float.floatToRawIntBits(nearest);
    if (Math.abs(nearest) > Math.abs(value)) {
      return Float.intBitsToFloat((bits - 1) | 1);
    }
    return Math.abs(nearest) < Math.abs(value) ? Float.intBitsToFloat(bits | 1) : nearest;
  }
}
