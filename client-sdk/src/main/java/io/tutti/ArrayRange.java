package io.tutti;

import static io.tutti.Arguments.given;

import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;

/**
 * A primitive array, or part of one, as an operation's argument. It is a view, not a copy.
 *
 * <pre>{@code
 * world.broadcast(ArrayRange.of(weights).slice(0, 784), 0);
 * }</pre>
 *
 * <p>{@link Group#wrap(ArrayRange)} makes it a tensor, for any call. So an array on one rank
 * matches a tensor of the same type and count on another.
 */
public final class ArrayRange {
  /** Elements that need converting go in pieces, so that a large array is never held twice. */
  private static final int PIECE = 32 * 1024;

  private final Object array;
  private final DType type;
  private final int offset;
  private final int count;

  ArrayRange(Object array, DType type, int offset, int count) {
    this.array = array;
    this.type = type;
    this.offset = offset;
    this.count = count;
  }

  /** Returns the whole array, as FLOAT32 elements. */
  public static ArrayRange of(float[] values) {
    return new ArrayRange(values, DType.FLOAT32, 0, given(values, "the array").length);
  }

  /** Returns the whole array, as FLOAT64 elements. */
  public static ArrayRange of(double[] values) {
    return new ArrayRange(values, DType.FLOAT64, 0, given(values, "the array").length);
  }

  /** Returns the whole array, as INT64 elements. */
  public static ArrayRange of(long[] values) {
    return new ArrayRange(values, DType.INT64, 0, given(values, "the array").length);
  }

  /** Returns the whole array, as INT32 elements. */
  public static ArrayRange of(int[] values) {
    return new ArrayRange(values, DType.INT32, 0, given(values, "the array").length);
  }

  /** Returns the whole array, as INT16 elements. */
  public static ArrayRange of(short[] values) {
    return new ArrayRange(values, DType.INT16, 0, given(values, "the array").length);
  }

  /** Returns the whole array, as INT8 elements. */
  public static ArrayRange of(byte[] values) {
    return new ArrayRange(values, DType.INT8, 0, given(values, "the array").length);
  }

  /** Returns the whole array, as BOOL elements. */
  public static ArrayRange of(boolean[] values) {
    return new ArrayRange(values, DType.BOOL, 0, given(values, "the array").length);
  }

  /** Returns {@code count} elements of this range, starting at {@code offset} within it. */
  public ArrayRange slice(int offset, int count) {
    Arguments.checkRange(offset, count, this.count, "elements");
    return new ArrayRange(array, type, this.offset + offset, count);
  }

  /** Returns the type and count, such as {@code FLOAT32 x 3}. */
  @Override
  public String toString() {
    return type + " x " + count;
  }

  /** Returns the call that joins all ranks' ranges in {@code out}. */
  Call allGatherInto(ArrayRange out) {
    return new Call(Kind.ALL_GATHER, span(), out.span(), null, 0, 0);
  }

  Span span() {
    return new Span(CallerMemory.ofArray(array), type, (long) offset * type.bytes(), count);
  }

  /** Refuses a span of another length, or of a type that this kind of array does not serve. */
  void checkServes(Span span) {
    checkServes(type, span);
    if (span.count() != count) {
      throw new IllegalArgumentException(
          "the array has " + count + " elements, but the tensor has " + span.count());
    }
  }

  static void checkServes(DType arrayType, Span span) {
    DType wanted = span.type() == DType.UINT8 ? DType.INT8 : span.type();
    if (arrayType != (CallChecks.isHalf(wanted) ? DType.FLOAT32 : wanted)) {
      throw new IllegalArgumentException(
          "an array of %s values does not serve a %s tensor".formatted(arrayType, span.type()));
    }
  }

  void copyTo(Span span) {
    Buffer buffer = span.buffer();
    if (array instanceof boolean[] values) {
      byte[] piece = new byte[Math.min(count, PIECE)];
      for (int done = 0, length; done < count; done += length) {
        length = Math.min(count - done, PIECE);
        for (int i = 0; i < length; i++) {
          piece[i] = (byte) (values[offset + done + i] ? 1 : 0);
        }
        buffer.writeArray(span.offset() + done, piece, 0, length);
      }
    } else if (CallChecks.isHalf(span.type()) && array instanceof float[] values) {
      short[] piece = new short[Math.min(count, PIECE)];
      for (int done = 0, length; done < count; done += length) {
        length = Math.min(count - done, PIECE);
        for (int i = 0; i < length; i++) {
          piece[i] = Elements.narrow(span.type(), values[offset + done + i]);
        }
        buffer.writeArray(span.offset() + 2L * done, piece, 0, length);
      }
    } else {
      buffer.writeArray(span.offset(), array, offset, count);
    }
  }

  void copyFrom(Span span) {
    Buffer buffer = span.buffer();
    if (array instanceof boolean[] values) {
      byte[] piece = new byte[Math.min(count, PIECE)];
      for (int done = 0, length; done < count; done += length) {
        length = Math.min(count - done, PIECE);
        buffer.readArray(span.offset() + done, piece, 0, length);
        for (int i = 0; i < length; i++) {
          values[offset + done + i] = piece[i] != 0;
        }
      }
    } else if (CallChecks.isHalf(span.type()) && array instanceof float[] values) {
      short[] piece = new short[Math.min(count, PIECE)];
      for (int done = 0, length; done < count; done += length) {
        length = Math.min(count - done, PIECE);
        buffer.readArray(span.offset() + 2L * done, piece, 0, length);
        for (int i = 0; i < length; i++) {
          values[offset + done + i] = Elements.widen(span.type(), piece[i]);
        }
      }
    } else {
      buffer.readArray(span.offset(), array, offset, count);
    }
  }
}
