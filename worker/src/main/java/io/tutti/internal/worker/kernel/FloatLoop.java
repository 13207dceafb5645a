package io.tutti.internal.worker.kernel;

import static io.tutti.internal.worker.kernel.Arithmetic.combine;
import static io.tutti.internal.worker.kernel.Shape.exact;

import io.tutti.DType;
import io.tutti.ReduceOp;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The template for a block of FLOAT32 or of FLOAT64.
 *
 * <p>Its loops work in place, on one array and one of the {@link Windows}. An operand that lies
 * elsewhere is copied, through the first-level cache. Two buffers would save a copy, but once a
 * program has used buffers of its own, the compiler cannot lift the checks of both out of a loop.
 */
final class FloatLoop extends Loop {
  private static final Purpose PURPOSE = purposeOf(MethodHandles.lookup());
  private static final Recipe RECIPE = PURPOSE.recipe();
  private static final Shape SHAPE = PURPOSE.shape();
  private static final @Nullable ReduceOp OP = RECIPE.op();
  private static final boolean SINGLE = RECIPE.target() == DType.FLOAT32;
  private static final int BYTES = RECIPE.target().bytes();
  private static final Class<? extends MemorySegment> ARRAY =
      SINGLE ? Scratch.FLOATS : Scratch.DOUBLES;
  private static final boolean TO_ARRAY = SHAPE.target() == ARRAY;
  private static final boolean TO_NATIVE = SHAPE.target() == Shape.NATIVE;
  private static final boolean IN_PLACE = SHAPE.leftIsTarget() || SHAPE.rightIsTarget();

  /** Every operator commutes. The first source is the target, or else one that is on the heap. */
  private static final boolean SWAPS =
      IN_PLACE ? SHAPE.rightIsTarget() : SHAPE.left() == Shape.NATIVE;

  private static final Class<? extends MemorySegment> FIRST = SWAPS ? SHAPE.right() : SHAPE.left();
  private static final Class<? extends MemorySegment> SECOND = SWAPS ? SHAPE.left() : SHAPE.right();

  /** These change no value. They show that no index overflows, or the loop is not vectorised. */
  private static final int COUNT_MASK = 2 * Scratch.BYTES - 1;

  private static final int INDEX_MASK = Windows.STRIDE - 1;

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
    MemorySegment firstBase = exact(FIRST, SWAPS ? rightBase : leftBase);
    MemorySegment secondBase = exact(SECOND, SWAPS ? leftBase : rightBase);
    long first = SWAPS ? right : left;
    long second = SWAPS ? left : right;
    long bytes = (long) count * BYTES;
    MemorySegment array =
        exact(ARRAY, TO_ARRAY ? targetBase : SINGLE ? scratch.floats : scratch.doubles);
    if (TO_NATIVE && IN_PLACE && OP != null && target % BYTES == 0) {
      MemorySegment.copy(secondBase, second, array, 0, bytes);
      intoNative(OP, target, array, count, divisor, scratch.windows);
      return;
    }
    if (OP != null && (SECOND != Shape.NATIVE || second % BYTES != 0)) {
      MemorySegment.copy(secondBase, second, Shape.NATIVE.cast(scratch.aligned), 0, bytes);
      second = scratch.aligned.address();
    }
    long at = TO_ARRAY ? target : 0;
    if (!(TO_ARRAY && IN_PLACE)) {
      MemorySegment.copy(firstBase, first, array, at, bytes);
    }
    intoArray(array, at, second, count, divisor, scratch.windows);
    if (!TO_ARRAY) {
      MemorySegment.copy(array, 0, exact(SHAPE.target(), targetBase), target, bytes);
    }
  }

  private static void intoArray(
      MemorySegment array, long offset, long other, int count, int divisor, Windows windows) {
    Object elements = exact(ARRAY, array).heapBase().orElseThrow();
    int at = (int) (offset / BYTES);
    int from = Windows.offset(other) / BYTES;
    if (SINGLE) {
      intoArray((float[]) elements, at, windows.around(other).floats(), from, count, divisor);
    } else {
      intoArray((double[]) elements, at, windows.around(other).doubles(), from, count, divisor);
    }
  }

  private static void intoArray(
      float[] array, int at, FloatBuffer other, int from, int count, int divisor) {
    for (int i = 0; i < (count & COUNT_MASK); i++) {
      float value = array[at + i];
      value = OP == null ? value : combine(OP, value, other.get((from & INDEX_MASK) + i));
      array[at + i] = RECIPE.divides() ? value / divisor : value;
    }
  }

  private static void intoArray(
      double[] array, int at, DoubleBuffer other, int from, int count, int divisor) {
    for (int i = 0; i < (count & COUNT_MASK); i++) {
      double value = array[at + i];
      value = OP == null ? value : combine(OP, value, other.get((from & INDEX_MASK) + i));
      array[at + i] = RECIPE.divides() ? value / divisor : value;
    }
  }

  private static void intoNative(
      ReduceOp op, long target, MemorySegment other, int count, int divisor, Windows windows) {
    Object elements = exact(ARRAY, other).heapBase().orElseThrow();
    int at = Windows.offset(target) / BYTES;
    if (SINGLE) {
      intoBuffer(op, windows.around(target).floats(), at, (float[]) elements, count, divisor);
    } else {
      intoBuffer(op, windows.around(target).doubles(), at, (double[]) elements, count, divisor);
    }
  }

  private static void intoBuffer(
      ReduceOp op, FloatBuffer buffer, int at, float[] other, int count, int divisor) {
    for (int i = 0; i < (count & COUNT_MASK); i++) {
      float value = combine(op, buffer.get((at & INDEX_MASK) + i), other[i]);
      buffer.put((at & INDEX_MASK) + i, RECIPE.divides() ? value / divisor : value);
    }
  }

  private static void intoBuffer(
      ReduceOp op, DoubleBuffer buffer, int at, double[] other, int count, int divisor) {
    for (int i = 0; i < (count & COUNT_MASK); i++) {
      double value = combine(op, buffer.get((at & INDEX_MASK) + i), other[i]);
      buffer.put((at & INDEX_MASK) + i, RECIPE.divides() ? value / divisor : value);
    }
  }
}
