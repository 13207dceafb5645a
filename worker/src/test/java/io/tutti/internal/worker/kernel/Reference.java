package io.tutti.internal.worker.kernel;

import io.tutti.DType;
import io.tutti.ReduceOp;
import java.math.BigInteger;
import java.util.Arrays;

/**
 * The arithmetic, written plainly and apart from the kernels. An element is its bits, in a long.
 */
final class Reference {
  private Reference() {}

  static boolean isFloat(DType type) {
    return type.name().contains("FLOAT");
  }

  static boolean isDefined(DType type, ReduceOp op) {
    return op.name().startsWith("B") ? !isFloat(type) : op != ReduceOp.AVG || type != DType.BOOL;
  }

  static long fold(DType type, ReduceOp op, long[] elements) {
    int divisor = op == ReduceOp.AVG ? elements.length : 1;
    if (isFloat(type)) {
      double result = value(type, elements[0]);
      for (int i = 1; i < elements.length; i++) {
        double next = value(type, elements[i]);
        result =
            roundStep(
                type,
                switch (op) {
                  case PRODUCT -> result * next;
                  case MIN -> Math.min(result, next);
                  case MAX -> Math.max(result, next);
                  default -> result + next;
                });
      }
      return bits(type, roundStep(type, result / divisor));
    }
    if (op == ReduceOp.AVG) {
      BigInteger sum =
          Arrays.stream(elements)
              .mapToObj(bits -> BigInteger.valueOf(integer(type, bits)))
              .reduce(BigInteger.ZERO, BigInteger::add);
      return canonical(type, sum.divide(BigInteger.valueOf(divisor)).longValueExact());
    }
    long result = integer(type, elements[0]);
    for (int i = 1; i < elements.length; i++) {
      long next = integer(type, elements[i]);
      result =
          switch (op) {
            case SUM, AVG -> type == DType.BOOL ? result | next : result + next;
            case PRODUCT -> result * next;
            case MIN -> Math.min(result, next);
            case MAX -> Math.max(result, next);
            case BAND -> result & next;
            case BOR -> result | next;
            case BXOR -> result ^ next;
          };
    }
    return canonical(type, result);
  }

  static long convert(DType from, DType to, long element, int divisor) {
    return isFloat(from)
        ? bits(to, roundStep(from, value(from, element) / divisor))
        : canonical(to, integer(from, element) / divisor);
  }

  /** A double is long enough that rounding one step twice gives FLOAT32's own result. */
  private static double roundStep(DType type, double value) {
    return type == DType.FLOAT64 ? value : (float) value;
  }

  /** Returns an element's own bits alone, and the same bits for every NaN. */
  static long canonical(DType type, long bits) {
    return isFloat(type) && Double.isNaN(value(type, bits))
        ? bits(type, Double.NaN)
        : bits & (-1L >>> (64 - 8 * type.bytes()));
  }

  static double value(DType type, long bits) {
    return switch (type) {
      case FLOAT16 -> Float.float16ToFloat((short) bits);
      case BFLOAT16 -> Float.intBitsToFloat((int) bits << 16);
      case FLOAT32 -> Float.intBitsToFloat((int) bits);
      case FLOAT64 -> Double.longBitsToDouble(bits);
      default -> (double) integer(type, bits);
    };
  }

  static long bits(DType type, double value) {
    double plain = Double.isNaN(value) ? Double.NaN : value;
    return switch (type) {
      case FLOAT16 -> {
        double step = Math.scalb(1.0, Math.max(Math.getExponent(plain), -14) - 10);
        double rounded = Double.isFinite(plain) ? Math.rint(plain / step) * step : plain;
        yield Float.floatToFloat16((float) rounded) & 0xffff;
      }
      case BFLOAT16 -> {
        double step = Math.scalb(1.0, Math.max(Math.getExponent(plain), Float.MIN_EXPONENT) - 7);
        double rounded = Double.isFinite(plain) ? Math.rint(plain / step) * step : plain;
        yield Float.floatToIntBits((float) rounded) >>> 16;
      }
      case FLOAT32 -> Integer.toUnsignedLong(Float.floatToIntBits((float) plain));
      case FLOAT64 -> Double.doubleToLongBits(plain);
      default -> canonical(type, (long) plain);
    };
  }

  private static long integer(DType type, long bits) {
    return switch (type) {
      case BOOL -> (byte) bits == 0 ? 0 : 1;
      case UINT8 -> bits & 0xff;
      case INT8 -> (byte) bits;
      case INT16 -> (short) bits;
      case INT32 -> (int) bits;
      default -> bits;
    };
  }
}
