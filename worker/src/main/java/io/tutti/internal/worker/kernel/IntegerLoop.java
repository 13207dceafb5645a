package io.tutti.internal.worker.kernel;

import static io.tutti.internal.worker.kernel.Arithmetic.combine;
import static io.tutti.internal.worker.kernel.Shape.exact;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import io.tutti.DType;
import io.tutti.ReduceOp;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import org.jspecify.annotations.Nullable;

/** The template for a block of one integer type, or of BOOL. */
@SuppressWarnings("IfChainToSwitch") // A switch on an enum would not fold away.
final class IntegerLoop extends Loop {
  private static final Purpose PURPOSE = purposeOf(MethodHandles.lookup());
  private static final Recipe RECIPE = PURPOSE.recipe();
  private static final Shape SHAPE = PURPOSE.shape();
  private static final @Nullable ReduceOp OP = RECIPE.op();
  private static final DType TYPE = RECIPE.target();
  private static final long BYTES = TYPE.bytes();
  private static final boolean DIRECT = SHAPE.writesApart();
  private static final boolean LEFT_IS_OUTPUT = DIRECT && SHAPE.leftIsTarget();
  private static final boolean RIGHT_IS_OUTPUT = DIRECT && SHAPE.rightIsTarget();

  /** The compiler cannot compare narrow lanes, so these go by whole words. */
  private static final boolean PACKED =
      TYPE == DType.BOOL || OP == ReduceOp.MIN || OP == ReduceOp.MAX;

  private static final long STEP = PACKED ? Math.max(BYTES, Integer.BYTES) : BYTES;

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
    MemorySegment out =
        DIRECT ? exact(SHAPE.target(), targetBase) : exact(Scratch.CHARS, scratch.chars);
    MemorySegment x = LEFT_IS_OUTPUT ? out : exact(SHAPE.left(), leftBase);
    MemorySegment y = RIGHT_IS_OUTPUT ? out : exact(SHAPE.right(), rightBase);
    int steps = (int) (count * BYTES / STEP);
    for (int i = 0; i < steps; i++) {
      long to = (DIRECT ? target : 0) + i * STEP;
      long a = LEFT_IS_OUTPUT ? to : left + i * STEP;
      long b = RIGHT_IS_OUTPUT ? to : right + i * STEP;
      if (OP == null) {
        // Only BOOL is converted to itself.
        out.set(JAVA_INT_UNALIGNED, to, truths(x.get(JAVA_INT_UNALIGNED, a)));
      } else if (STEP == Long.BYTES) {
        long value = combine(OP, x.get(JAVA_LONG_UNALIGNED, a), y.get(JAVA_LONG_UNALIGNED, b));
        out.set(JAVA_LONG_UNALIGNED, to, value);
      } else if (STEP == Integer.BYTES) {
        int word = words(OP, x.get(JAVA_INT_UNALIGNED, a), y.get(JAVA_INT_UNALIGNED, b));
        out.set(JAVA_INT_UNALIGNED, to, word);
      } else if (STEP == Short.BYTES) {
        int value = combine(OP, x.get(JAVA_SHORT_UNALIGNED, a), y.get(JAVA_SHORT_UNALIGNED, b));
        out.set(JAVA_SHORT_UNALIGNED, to, (short) value);
      } else {
        out.set(JAVA_BYTE, to, (byte) combine(OP, x.get(JAVA_BYTE, a), y.get(JAVA_BYTE, b)));
      }
    }
    if (!DIRECT) {
      MemorySegment.copy(out, 0, exact(SHAPE.target(), targetBase), target, count * BYTES);
    }
  }

  /** Combines the one, two or four elements of each word. */
  private static int words(ReduceOp op, int a, int b) {
    if (TYPE == DType.INT32) {
      return combine(op, a, b);
    } else if (TYPE == DType.BOOL) {
      return combine(op, truths(a), truths(b));
    }
    // An element is compared at the top of a word, where the bits below it only break ties.
    if (TYPE == DType.INT16) {
      return combine(op, a << 16, b << 16) >>> 16 | (combine(op, a, b) & 0xffff_0000);
    }
    int flip = TYPE == DType.UINT8 ? 0x8080_8080 : 0;
    int x = a ^ flip;
    int y = b ^ flip;
    int first = combine(op, x << 24, y << 24) >>> 24;
    int second = (combine(op, x << 16, y << 16) >>> 16) & 0xff00;
    int third = (combine(op, x << 8, y << 8) >>> 8) & 0xff_0000;
    return (first | second | third | (combine(op, x, y) & 0xff00_0000)) ^ flip;
  }

  /** Turns each byte that is not 0 into 1. */
  private static int truths(int bytes) {
    return ((((bytes & 0x7f7f_7f7f) + 0x7f7f_7f7f) | bytes) >>> 7) & 0x0101_0101;
  }
}
