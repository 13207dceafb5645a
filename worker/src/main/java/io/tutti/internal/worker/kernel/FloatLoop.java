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
 * <p>It writes to an array, and reads the same elements of that array, or native memory through
 * {@link Windows}. An operand that lies elsewhere is copied, through the first-level cache.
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
  private static final boolean DIRECT = SHAPE.target() == ARRAY;
  private static final boolean LEFT_IS_OUTPUT = DIRECT && SHAPE.leftIsTarget();
  private static final boolean RIGHT_IS_OUTPUT = DIRECT && SHAPE.rightIsTarget();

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
    long bytes = (long) count * BYTES;
    long a = LEFT_IS_OUTPUT ? 0 : address(SHAPE.left(), leftBase, left, bytes, scratch.nativeLeft);
    long b =
        RIGHT_IS_OUTPUT || OP == null
            ? 0
            : address(SHAPE.right(), rightBase, right, bytes, scratch.nativeRight);
    Windows.Window x = scratch.windows.around(a);
    Windows.Window y = scratch.windows.around(b);
    MemorySegment out =
        exact(ARRAY, DIRECT ? targetBase : SINGLE ? scratch.floats : scratch.doubles);
    Object array = out.heapBase().orElseThrow();
    int to = DIRECT ? (int) (target / BYTES) : 0;
    int i = Windows.offset(a) / BYTES;
    int j = Windows.offset(b) / BYTES;
    if (SINGLE) {
      run((float[]) array, to, x.floats(), i, y.floats(), j, count, divisor);
    } else {
      run((double[]) array, to, x.doubles(), i, y.doubles(), j, count, divisor);
    }
    if (!DIRECT) {
      MemorySegment.copy(out, 0, exact(SHAPE.target(), targetBase), target, bytes);
    }
  }

  private static void run(
      float[] out, int to, FloatBuffer x, int a, FloatBuffer y, int b, int count, int divisor) {
    for (int i = 0; i < (count & COUNT_MASK); i++) {
      float value = LEFT_IS_OUTPUT ? out[to + i] : x.get((a & INDEX_MASK) + i);
      if (OP != null) {
        value = combine(OP, value, RIGHT_IS_OUTPUT ? out[to + i] : y.get((b & INDEX_MASK) + i));
      }
      out[to + i] = RECIPE.divides() ? value / divisor : value;
    }
  }

  private static void run(
      double[] out, int to, DoubleBuffer x, int a, DoubleBuffer y, int b, int count, int divisor) {
    for (int i = 0; i < (count & COUNT_MASK); i++) {
      double value = LEFT_IS_OUTPUT ? out[to + i] : x.get((a & INDEX_MASK) + i);
      if (OP != null) {
        value = combine(OP, value, RIGHT_IS_OUTPUT ? out[to + i] : y.get((b & INDEX_MASK) + i));
      }
      out[to + i] = RECIPE.divides() ? value / divisor : value;
    }
  }

  /** Returns an aligned address that holds a source: its own, or that of a copy in the room. */
  private static long address(
      Class<? extends MemorySegment> kind,
      MemorySegment base,
      long offset,
      long bytes,
      MemorySegment room) {
    if (kind == Shape.NATIVE && offset % BYTES == 0) {
      return offset;
    }
    MemorySegment.copy(exact(kind, base), offset, Shape.NATIVE.cast(room), 0, bytes);
    return room.address();
  }
}
