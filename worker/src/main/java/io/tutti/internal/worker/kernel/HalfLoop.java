package io.tutti.internal.worker.kernel;

import static io.tutti.internal.worker.kernel.Arithmetic.combine;
import static io.tutti.internal.worker.kernel.Shape.exact;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import io.tutti.DType;
import io.tutti.ReduceOp;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import org.jspecify.annotations.Nullable;

/**
 * The template for a block that reads or writes 16-bit floats, and computes in FLOAT32.
 *
 * <p>The compiler uses the processor's conversions for FLOAT16. BFLOAT16 is the upper half of a
 * float, but a loop that reinterprets bits is not vectorised. So it is widened and narrowed by
 * loops of their own, which see the arrays of floats as integers, two elements at a time.
 */
final class HalfLoop extends Loop {
  private static final Purpose PURPOSE = purposeOf(MethodHandles.lookup());
  private static final Recipe RECIPE = PURPOSE.recipe();
  private static final Shape SHAPE = PURPOSE.shape();
  private static final @Nullable ReduceOp OP = RECIPE.op();
  private static final DType TARGET = RECIPE.target();
  private static final DType LEFT = RECIPE.left();
  private static final DType RIGHT = RECIPE.right();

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
    MemorySegment wide = exact(Scratch.FLOATS, scratch.wideLeftSegment);
    MemorySegment halves = exact(Scratch.CHARS, scratch.chars);
    if (LEFT == DType.FLOAT32) {
      MemorySegment.copy(exact(SHAPE.left(), leftBase), left, wide, 0, 4L * count);
    } else if (LEFT == DType.BFLOAT16) {
      widen(SHAPE.left(), leftBase, left, wide, count);
    }
    if (OP != null && RIGHT == DType.BFLOAT16) {
      widen(SHAPE.right(), rightBase, right, scratch.wideRightSegment, count);
    }
    compute(leftBase, left, rightBase, right, count, divisor, scratch);
    if (TARGET == DType.BFLOAT16) {
      narrow(wide, halves, count);
    }
    MemorySegment.copy(
        TARGET == DType.FLOAT32 ? wide : halves, 0, out, target, (long) TARGET.bytes() * count);
  }

  private static void compute(
      MemorySegment leftBase,
      long left,
      MemorySegment rightBase,
      long right,
      int count,
      int divisor,
      Scratch scratch) {
    MemorySegment x = exact(SHAPE.left(), leftBase);
    MemorySegment y = exact(SHAPE.right(), rightBase);
    MemorySegment halves = exact(Scratch.CHARS, scratch.chars);
    float[] wideLeft = scratch.wideLeft;
    float[] wideRight = scratch.wideRight;
    for (int i = 0; i < count; i++) {
      float value = LEFT == DType.FLOAT16 ? loadFloat16(x, left + 2L * i) : wideLeft[i];
      if (OP != null) {
        value =
            combine(
                OP, value, RIGHT == DType.FLOAT16 ? loadFloat16(y, right + 2L * i) : wideRight[i]);
      }
      value = RECIPE.divides() ? value / divisor : value;
      if (TARGET == DType.FLOAT16) {
        halves.set(JAVA_SHORT_UNALIGNED, 2L * i, Float.floatToFloat16(value));
      } else {
        wideLeft[i] = value;
      }
    }
  }

  private static float loadFloat16(MemorySegment base, long offset) {
    return Float.float16ToFloat(base.get(JAVA_SHORT_UNALIGNED, offset));
  }

  private static void widen(
      Class<? extends MemorySegment> kind,
      MemorySegment base,
      long offset,
      MemorySegment wide,
      int count) {
    MemorySegment in = exact(kind, base);
    MemorySegment out = exact(Scratch.FLOATS, wide);
    for (int i = 0; i < count / 2; i++) {
      long pair = in.get(JAVA_INT_UNALIGNED, offset + 4L * i);
      out.set(JAVA_LONG_UNALIGNED, 8L * i, (pair & 0xffff) << 16 | (pair >>> 16) << 48);
    }
  }

  private static void narrow(MemorySegment wide, MemorySegment halves, int count) {
    MemorySegment in = exact(Scratch.FLOATS, wide);
    MemorySegment out = exact(Scratch.CHARS, halves);
    for (int i = 0; i < count; i++) {
      in.set(
          JAVA_INT_UNALIGNED,
          4L * i,
          Arithmetic.roundToBFloat16(in.get(JAVA_INT_UNALIGNED, 4L * i)));
    }
    for (int i = 0; i < count / 2; i++) {
      long pair = in.get(JAVA_LONG_UNALIGNED, 8L * i);
      out.set(JAVA_INT_UNALIGNED, 4L * i, (int) (((pair >>> 16) & 0xffff) | (pair >>> 48) << 16));
    }
  }
}
