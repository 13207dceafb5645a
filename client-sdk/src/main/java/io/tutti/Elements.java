package io.tutti;

import java.math.BigDecimal;

/** The bits of single elements. Java 17 has no 16-bit floats, so their rounding is here too. */
final class Elements {
  private static final int FLOAT16_INFINITY = 0x7c00;
  private static final int FLOAT16_QUIET = 0x200;
  private static final int BFLOAT16_QUIET = 0x40;

  /** The fraction bits that FLOAT32 has beyond FLOAT16's. */
  private static final int EXTRA_BITS = 13;

  /** The difference of the two exponent biases, in a FLOAT32's exponent field. */
  private static final int REBIAS = (127 - 15) << 23;

  private Elements() {}

  /** Returns the value as an element, or refuses one that is outside the type's range. */
  static long bits(DType type, double value) {
    float nearest = (float) value;
    return switch (type) {
      case FLOAT64 -> Double.doubleToRawLongBits(value);
      case FLOAT32 -> {
        checkFits(Float.isFinite(nearest) || !Double.isFinite(value), type, value);
        yield Float.floatToRawIntBits(nearest);
      }
      case FLOAT16, BFLOAT16 -> {
        short bits = narrow(type, toOdd(nearest, value > nearest ? 1 : value < nearest ? -1 : 0));
        checkFits(Float.isFinite(widen(type, bits)) || !Double.isFinite(value), type, value);
        yield bits;
      }
      case BOOL -> value != 0 ? 1 : 0;
      case INT8, UINT8, INT16, INT32, INT64 -> {
        checkFits(value >= -0x1p63 && value < 0x1p63 && holds(type, (long) value), type, value);
        yield (long) value;
      }
    };
  }

  /** As {@link #bits(DType, double)}. */
  static long bits(DType type, long value) {
    float nearest = (float) value;
    return switch (type) {
      case FLOAT64 -> Double.doubleToRawLongBits((double) value);
      case FLOAT32 -> Float.floatToRawIntBits(nearest);
      case FLOAT16, BFLOAT16 -> {
        int side = new BigDecimal(value).compareTo(new BigDecimal(nearest));
        short bits = narrow(type, toOdd(nearest, side));
        checkFits(Float.isFinite(widen(type, bits)), type, value);
        yield bits;
      }
      case BOOL -> value != 0 ? 1 : 0;
      case INT8, UINT8, INT16, INT32, INT64 -> {
        checkFits(holds(type, value), type, value);
        yield value;
      }
    };
  }

  private static boolean holds(DType integers, long value) {
    int spare = Long.SIZE - Byte.SIZE * integers.bytes();
    return value == (integers == DType.UINT8 ? value & 0xff : value << spare >> spare);
  }

  private static void checkFits(boolean fits, DType type, Number value) {
    if (!fits) {
      throw new IllegalArgumentException("fill: " + value + " is outside the range of " + type);
    }
  }

  /** Rounds to a 16-bit float type, to nearest even. */
  static short narrow(DType type, float value) {
    int bits = Float.floatToRawIntBits(value);
    int sign = (bits >>> 16) & 0x8000;
    int magnitude = bits & Integer.MAX_VALUE;
    if (type == DType.BFLOAT16) {
      return (short)
          (Float.isNaN(value) ? (bits >>> 16) | BFLOAT16_QUIET : sign | dropBits(magnitude, 16));
    } else if (Float.isNaN(value)) {
      return (short) (sign | FLOAT16_INFINITY | FLOAT16_QUIET);
    } else if (Math.abs(value) < 0x1p-14f) {
      // A subnormal counts steps of 2^-24.
      return (short) (sign | (int) Math.rint(Math.abs(value) * 0x1p24));
    }
    return (short) (sign | Math.min(dropBits(magnitude - REBIAS, EXTRA_BITS), FLOAT16_INFINITY));
  }

  /** Returns a 16-bit float's exact value. */
  static float widen(DType type, short bits) {
    if (type == DType.BFLOAT16) {
      return Float.intBitsToFloat(bits << 16);
    }
    int magnitude = bits & Short.MAX_VALUE;
    float value;
    if (magnitude >= FLOAT16_INFINITY) {
      value = magnitude == FLOAT16_INFINITY ? Float.POSITIVE_INFINITY : Float.NaN;
    } else if (magnitude < 0x400) {
      value = magnitude * 0x1p-24f;
    } else {
      value = Float.intBitsToFloat((magnitude << EXTRA_BITS) + REBIAS);
    }
    return bits < 0 ? -value : value;
  }

  /** Shifts right, rounding to nearest even. A carry runs on into the exponent, as it should. */
  private static int dropBits(int magnitude, int count) {
    int odd = (magnitude >>> count) & 1;
    return (magnitude + (1 << (count - 1)) - 1 + odd) >>> count;
  }

  /**
   * Of the two floats round an inexact value, returns the odd one. That is never a tie in a
   * narrower type, so rounding it again equals rounding the value once.
   *
   * @param side the sign of the value minus its nearest float
   */
  private static float toOdd(float nearest, int side) {
    if (side == 0 || (Float.floatToRawIntBits(nearest) & 1) == 1) {
      return nearest;
    }
    return side > 0 ? Math.nextUp(nearest) : Math.nextDown(nearest);
  }
}
