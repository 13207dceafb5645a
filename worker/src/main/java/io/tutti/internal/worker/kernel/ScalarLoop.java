package io.tutti.internal.worker.kernel;

import static io.tutti.internal.worker.kernel.Arithmetic.combine;
import static io.tutti.internal.worker.kernel.Shape.exact;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import io.tutti.DType;
import io.tutti.ReduceOp;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import org.jspecify.annotations.Nullable;

/** The template for any recipe, an element at a time: the other loops' twin, and their tail. */
@SuppressWarnings("IfChainToSwitch") // A switch on an enum would not fold away.
final class ScalarLoop extends Loop {
  private static final Purpose PURPOSE = purposeOf(MethodHandles.lookup());
  private static final Recipe RECIPE = PURPOSE.recipe();
  private static final Shape SHAPE = PURPOSE.shape();
  private static final @Nullable ReduceOp OP = RECIPE.op();
  private static final DType TARGET = RECIPE.target();
  private static final DType LEFT = RECIPE.left();
  private static final DType RIGHT = RECIPE.right();
  private static final int TARGET_BYTES = TARGET.bytes();
  private static final int LEFT_BYTES = LEFT.bytes();
  private static final int RIGHT_BYTES = RIGHT.bytes();
  private static final boolean ON_FLOATS = RECIPE.onFloats();

  @Override
  void run(
      MemorySegment targetBase,
      long target,
      MemorySegment leftBase,
      long left,
      MemorySegment rightBase,
      long right,
      int count,
      int divisor,
      Scratch scratch) {
    MemorySegment out = exact(SHAPE.target(), targetBase);
    MemorySegment x = exact(SHAPE.left(), leftBase);
    MemorySegment y = exact(SHAPE.right(), rightBase);
    // Not a counted loop: the compiler's set-up for one costs more than a few elements do.
    long end = target + (long) count * TARGET_BYTES;
    for (long to = target, a = left, b = right;
        to != end;
        to += TARGET_BYTES, a += LEFT_BYTES, b += RIGHT_BYTES) {
      if (TARGET == DType.FLOAT64) {
        double value = LEFT == TARGET ? x.get(JAVA_DOUBLE_UNALIGNED, a) : loadFloat(LEFT, x, a);
        value = OP == null ? value : combine(OP, value, y.get(JAVA_DOUBLE_UNALIGNED, b));
        out.set(JAVA_DOUBLE_UNALIGNED, to, RECIPE.divides() ? value / divisor : value);
      } else if (LEFT == DType.FLOAT64) {
        double value = x.get(JAVA_DOUBLE_UNALIGNED, a);
        value = RECIPE.divides() ? value / divisor : value;
        storeFloat(out, to, TARGET == DType.FLOAT32 ? (float) value : Arithmetic.roundToOdd(value));
      } else if (ON_FLOATS) {
        float value = loadFloat(LEFT, x, a);
        value = OP == null ? value : combine(OP, value, loadFloat(RIGHT, y, b));
        storeFloat(out, to, RECIPE.divides() ? value / divisor : value);
      } else {
        long value = loadInteger(LEFT, x, a);
        value = OP == null ? value : combine(OP, value, loadInteger(RIGHT, y, b));
        storeInteger(out, to, RECIPE.divides() ? value / divisor : value);
      }
    }
  }

  private static float loadFloat(DType type, MemorySegment base, long offset) {
    if (type == DType.FLOAT32) {
      return base.get(JAVA_FLOAT_UNALIGNED, offset);
    }
    short half = base.get(JAVA_SHORT_UNALIGNED, offset);
    return type == DType.FLOAT16 ? Float.float16ToFloat(half) : Float.intBitsToFloat(half << 16);
  }

  private static void storeFloat(MemorySegment base, long offset, float value) {
    if (TARGET == DType.FLOAT32) {
      base.set(JAVA_FLOAT_UNALIGNED, offset, value);
    } else if (TARGET == DType.FLOAT16) {
      base.set(JAVA_SHORT_UNALIGNED, offset, Float.floatToFloat16(value));
    } else {
      int rounded = Arithmetic.roundToBFloat16(Float.floatToRawIntBits(value));
      base.set(JAVA_SHORT_UNALIGNED, offset, (short) (rounded >>> 16));
    }
  }

  private static long loadInteger(DType type, MemorySegment base, long offset) {
    if (type == DType.INT64) {
      return base.get(JAVA_LONG_UNALIGNED, offset);
    } else if (type == DType.INT32) {
      return base.get(JAVA_INT_UNALIGNED, offset);
    } else if (type == DType.INT16) {
      return base.get(JAVA_SHORT_UNALIGNED, offset);
    }
    byte value = base.get(JAVA_BYTE, offset);
    if (type == DType.BOOL) {
      return value == 0 ? 0 : 1;
    }
    return type == DType.UINT8 ? Byte.toUnsignedLong(value) : value;
  }

  private static void storeInteger(MemorySegment base, long offset, long value) {
    if (TARGET == DType.INT64) {
      base.set(JAVA_LONG_UNALIGNED, offset, value);
    } else if (TARGET == DType.INT32) {
      base.set(JAVA_INT_UNALIGNED, offset, (int) value);
    } else if (TARGET == DType.INT16) {
      base.set(JAVA_SHORT_UNALIGNED, offset, (short) value);
    } else {
      base.set(JAVA_BYTE, offset, (byte) value);
    }
  }
}
