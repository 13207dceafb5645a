package io.tutti.internal.worker.group;

import io.tutti.internal.spi.Shapes;
import io.tutti.internal.spi.Span;

/**
 * A count of elements and, above its 42 bits, the digest of their shape, as one word of a frame.
 */
public final class Extent {
  private static final int SHAPE_SHIFT = Long.SIZE - Shapes.BITS;

  private Extent() {}

  public static long of(Span span) {
    return of(span.count(), span.shape());
  }

  static long of(long count, int shape) {
    return count(count) | (long) shape << SHAPE_SHIFT;
  }

  public static long count(long extent) {
    return extent & ((1L << SHAPE_SHIFT) - 1);
  }

  private static int shape(long extent) {
    return (int) (extent >>> SHAPE_SHIFT);
  }

  public static boolean isFlat(long extent) {
    return shape(extent) == Shapes.FLAT;
  }

  static boolean isOfObject(long extent) {
    return shape(extent) == Shapes.OBJECT;
  }

  /** Returns whether the counts are equal, and so are the shapes unless one is flat. */
  public static boolean agree(long first, long second) {
    return count(first) == count(second) && Shapes.agree(shape(first), shape(second));
  }

  /** Returns whether a message may land in a receive, which may be longer. */
  public static boolean fits(long message, long receive) {
    return count(message) < count(receive)
        ? (shape(message) == Shapes.OBJECT) == (shape(receive) == Shapes.OBJECT)
        : agree(message, receive);
  }

  /** Returns, for example, {@code 6 in shape [2, 3]}. */
  public static String describe(long extent) {
    return count(extent) + Shapes.describe(shape(extent), count(extent));
  }
}
