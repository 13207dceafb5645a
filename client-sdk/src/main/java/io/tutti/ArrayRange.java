package io.tutti;

import io.tutti.internal.spi.CallerMemory;
import static io.tutti.Arguments.given;

import io.tutti.internal.client.session.GroupSession;
import io.tutti.internal.client.session.Guard.Exchange;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;

/**
 * A primitive array, or part of one, as an operation's argument. It is a view, not a copy.
 *
 * <pre>{@code
 * world.broadcast(ArrayRange.of(weights).slice(0, 784), 0);
 * }</pre>
 *
 * <p>The values pass through scratch memory on the worker, as one ordinary collective. So an array
 * on one rank matches a tensor of the same type and count on another.
 */
public final class ArrayRange {
  /** Elements that need converting go in pieces, so that a large array is never held twice. */
  private static final int PIECE = 32 * 1024;

  private final Object array;
  private final DType type;
  private final int offset;
  private final int count;

  private ArrayRange(Object array, DType type, int offset, int count) {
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

  Span span() {
    return new Span(CallerMemory.ofArray(array), type, (long) offset * type.bytes(), count);
  }

  void allReduce(GroupSession group, ReduceOp op, long timeoutNanos) {
    allReduce(group, array, type, offset, count, op, timeoutNanos);
  }

  /** Makes no range unless the array must be staged, so that a small call allocates nothing. */
  static void allReduce(
      GroupSession group,
      Object array,
      DType type,
      int offset,
      int count,
      ReduceOp op,
      long timeoutNanos) {
    CallChecks.checkReduction("allReduce", type, op);
    if (type == DType.BOOL
        || !group.guard().tryAllReduce(array, offset, count, type, op, timeoutNanos)) {
      ArrayRange range = new ArrayRange(array, type, offset, count);
      group.guard().run(timeoutNanos, exchange -> range.allReduceStaged(group, exchange, op));
    }
  }

  /** Allreduces as one step of a longer call. */
  void allReduce(GroupSession group, Exchange exchange, ReduceOp op) {
    exchange.writes(array, offset, count);
    if (type == DType.BOOL || !exchange.tryAllReduce(array, offset, count, type, op)) {
      allReduceStaged(group, exchange, op);
    }
  }

  private void allReduceStaged(GroupSession group, Exchange exchange, ReduceOp op) {
    exchange.writes(array, offset, count);
    Span staged = group.scratch().take(Device.cpu(), type, count);
    try {
      copyTo(staged);
      exchange.run(new Call(Kind.ALL_REDUCE, null, staged, op, 0, 0));
      copyFrom(staged);
    } finally {
      group.scratch().giveBack(staged);
    }
  }

  /** Returns the allreduce of a whole array, to submit or plan. */
  Op<Void> allReduceOp(ReduceOp op) {
    return new Op<>(
        program -> {
          Span staged = program.mirror(array, type, count, this::copyTo, this::copyFrom);
          program.add(new Call(Kind.ALL_REDUCE, null, staged, op, 0, 0));
        });
  }

  void broadcast(GroupSession group, Exchange exchange, int root) {
    if (group.rank() == root) {
      exchange.reads(array, offset, count);
    } else {
      exchange.writes(array, offset, count);
    }
    Span staged = group.scratch().take(Device.cpu(), type, count);
    try {
      if (group.rank() == root) {
        copyTo(staged);
      }
      exchange.run(new Call(Kind.BROADCAST, null, staged, null, root, 0));
      if (group.rank() != root) {
        copyFrom(staged);
      }
    } finally {
      group.scratch().giveBack(staged);
    }
  }

  void allGather(GroupSession group, Exchange exchange, ArrayRange out) {
    if (out.type != type || out.count != (long) count * group.size()) {
      throw new IllegalArgumentException(
          "allGather: the output is %s, but needs %s for each of %s ranks"
              .formatted(out, this, group.size()));
    }
    int ownStart = group.rank() * count;
    boolean overlapping =
        array.equals(out.array) && offset < out.offset + out.count && out.offset < offset + count;
    if (overlapping && offset != out.offset + ownStart) {
      throw new IllegalArgumentException(
          "allGather: the input overlaps the output, and is not this rank's own block of it");
    }
    exchange.reads(array, offset, count);
    exchange.writes(out.array, out.offset, out.count);
    Span staged = group.scratch().take(Device.cpu(), type, out.count);
    try {
      Span own = Spans.slice(staged, ownStart, count);
      copyTo(own);
      exchange.run(new Call(Kind.ALL_GATHER, own, staged, null, 0, 0));
      out.copyFrom(staged);
    } finally {
      group.scratch().giveBack(staged);
    }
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
