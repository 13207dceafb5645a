package io.tutti.internal.worker.kernel;

import io.tutti.DType;
import io.tutti.ReduceOp;
import org.jspecify.annotations.Nullable;

/**
 * What one loop computes: {@code target = (left op right) / divisor}, in the widest of its types.
 *
 * @param op null where there is no right operand. Never AVG, and on BOOL always bitwise.
 */
record Recipe(DType target, DType left, DType right, @Nullable ReduceOp op, boolean divides) {

  /** Returns the recipe for a change of type, a division, or both. */
  static Recipe conversion(DType from, DType to, boolean divides) {
    boolean allowed =
        from == to
            || (isFloat(from) && isFloat(to))
            || accumulator(from, ReduceOp.AVG) == to
            || accumulator(to, ReduceOp.AVG) == from;
    if (!allowed || (divides && from == DType.BOOL)) {
      throw new IllegalArgumentException(
          "cannot convert " + from + " to " + to + (divides ? " with a divisor" : ""));
    }
    return new Recipe(to, from, from, null, divides);
  }

  /** Returns the recipe that brings one more source into a fold; the first brings in two. */
  static Recipe step(DType type, ReduceOp op, boolean first, boolean last) {
    checkDefined(type, op);
    DType wide = accumulator(type, op);
    return new Recipe(
        last ? type : wide,
        first ? type : wide,
        type,
        operator(type, op),
        last && op == ReduceOp.AVG);
  }

  /** Returns the type in which a fold's partial results are kept. */
  static DType accumulator(DType type, ReduceOp op) {
    return switch (type) {
      case FLOAT16, BFLOAT16 -> DType.FLOAT32;
      case INT8, UINT8, INT16, INT32 -> op == ReduceOp.AVG ? DType.INT64 : type;
      case FLOAT32, FLOAT64, INT64, BOOL -> type;
    };
  }

  static void checkDefined(DType type, ReduceOp op) {
    boolean defined =
        switch (op) {
          case SUM, PRODUCT, MIN, MAX -> true;
          case AVG -> type != DType.BOOL;
          case BAND, BOR, BXOR -> !isFloat(type);
        };
    if (!defined) {
      throw new IllegalArgumentException(op + " is not defined on " + type);
    }
  }

  private static ReduceOp operator(DType type, ReduceOp op) {
    if (type != DType.BOOL) {
      return op == ReduceOp.AVG ? ReduceOp.SUM : op;
    }
    return switch (op) {
      case SUM, MAX -> ReduceOp.BOR;
      case PRODUCT, MIN -> ReduceOp.BAND;
      default -> op;
    };
  }

  private static boolean isFloat(DType type) {
    return type == DType.FLOAT16
        || type == DType.BFLOAT16
        || type == DType.FLOAT32
        || type == DType.FLOAT64;
  }

  boolean onFloats() {
    return isFloat(target);
  }

  boolean onHalves() {
    return touches(DType.FLOAT16) || touches(DType.BFLOAT16);
  }

  /** Returns whether it converts between floats of which neither is the other's accumulator. */
  boolean crossesFloats() {
    return !hasOneType() && (touches(DType.FLOAT64) || (onHalves() && !touches(DType.FLOAT32)));
  }

  boolean hasOneType() {
    return target == left && target == right;
  }

  /** Returns the size of the largest element that it reads, writes or computes in. */
  int widestBytes() {
    return onHalves() ? Float.BYTES : Math.max(target.bytes(), left.bytes());
  }

  private boolean touches(DType type) {
    return target == type || left == type || right == type;
  }
}
