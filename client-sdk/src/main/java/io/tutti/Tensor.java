package io.tutti;

import static io.tutti.Arguments.given;

import io.tutti.internal.client.session.RankSession;
import io.tutti.internal.client.session.Spans;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.Shapes;
import io.tutti.internal.spi.Span;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Typed, shaped, contiguous, little-endian memory: a worker's, on its CPU or GPU, from {@link
 * Group#allocate}, or the program's own, from {@link Group#wrap(ArrayRange) wrap}. Where two
 * tensors that meet in a call both have several dimensions, their shapes must agree. A flat one,
 * such as a {@link #slice}, matches by its count.
 *
 * <p>It belongs to one rank, serves in any of that rank's groups, and lives until it or the rank's
 * world group is closed. Leave it alone while an operation uses it.
 */
public final class Tensor implements AutoCloseable {
  private static final int MAX_ARRAY_LENGTH = Integer.MAX_VALUE - 8;

  private final RankSession rank;
  private final Span span;

  /** Null for a flat view, which so costs no array. */
  private final long @Nullable [] shape;

  /** The tensor that owns the memory, or null if this one does. */
  private final @Nullable Tensor base;

  private volatile boolean closed;

  // Any thread may replace these, since operations are immutable.
  @Nullable LatestOp asInput;
  @Nullable LatestOp asOutput;

  private Tensor(RankSession rank, Span span, long @Nullable [] shape, @Nullable Tensor base) {
    this.rank = rank;
    this.span = span;
    this.shape = shape;
    this.base = base;
  }

  static Tensor allocate(RankSession rank, Device device, DType type, long[] shape) {
    long[] own = given(shape, "the shape").clone();
    long count = countOf(given(type, "the type"), own);
    Buffer buffer = rank.allocate(given(device, "the device"), count * type.bytes());
    return new Tensor(rank, new Span(buffer, type, 0, count, Shapes.digest(own)), own, null);
  }

  static Tensor wrap(RankSession rank, ArrayRange values) {
    return new Tensor(rank, values.span(), null, null);
  }

  static Tensor wrap(RankSession rank, ByteBuffer buffer, DType type, long[] shape) {
    checkOrder(given(buffer, "the buffer"), given(type, "the type"));
    long[] own = given(shape, "the shape").length == 0 ? null : shape.clone();
    long count = own == null ? buffer.remaining() / type.bytes() : countOf(type, own);
    if (count * type.bytes() != buffer.remaining()) {
      throw new IllegalArgumentException(
          "the buffer has %s bytes remaining, but %s x %s takes %s: set its position and limit"
              .formatted(buffer.remaining(), type, count, count * type.bytes()));
    }
    int digest = own == null ? Shapes.FLAT : Shapes.digest(own);
    Span span = new Span(rank.wrap(buffer), type, CallerMemory.offsetOf(buffer), count, digest);
    return new Tensor(rank, span, own, null);
  }

  static Tensor wrap(RankSession rank, Device device, long address, DType type, long[] shape) {
    long[] own = given(shape, "the shape").clone();
    long count = countOf(given(type, "the type"), own);
    Span span = rank.wrap(given(device, "the device"), address, type, count, Shapes.digest(own));
    return new Tensor(rank, span, own, null);
  }

  /** Returns the type of the elements. */
  public DType dtype() {
    return span.type();
  }

  /** Returns the length of each dimension, outermost first. */
  public long[] shape() {
    return shape == null ? new long[] {span.count()} : shape.clone();
  }

  /** Returns the number of elements. */
  public long count() {
    return span.count();
  }

  /** Returns where on its worker the tensor lives. */
  public Device device() {
    return span.buffer().device();
  }

  /** Returns a flat view of {@code count} elements of the same memory, from {@code offset} on. */
  public Tensor slice(long offset, long count) {
    Arguments.checkRange(offset, count, span().count(), "elements");
    return new Tensor(rank, Spans.slice(span, offset, count), null, base == null ? this : base);
  }

  /** Returns a view of the same memory with another shape, which must have as many elements. */
  public Tensor reshape(long... shape) {
    long[] own = given(shape, "the shape").clone();
    if (countOf(dtype(), own) != span().count()) {
      throw new IllegalArgumentException("cannot reshape " + this + " to " + Arrays.toString(own));
    }
    return new Tensor(rank, span.withShape(Shapes.digest(own)), own, base == null ? this : base);
  }

  /**
   * Returns a little-endian view of the same memory, for the program to compute in. A view that
   * outlives its tensor has unspecified contents, but is harmless. It may keep the memory from
   * being used again until it has been collected.
   *
   * @throws IllegalStateException if the tensor has 2 GiB or more, is on a GPU or another host, or
   *     wraps an array of anything but bytes
   */
  public ByteBuffer asByteBuffer() {
    if (span().bytes() > Integer.MAX_VALUE) {
      throw new IllegalStateException(
          this + " is too large for a ByteBuffer: view slices of it, or wrap your own memory");
    }
    return span.buffer().view(span.offset(), (int) span.bytes());
  }

  /**
   * Sets every element, and returns this. A float type rounds the value once, to nearest even; an
   * integer type truncates it toward zero; BOOL takes anything but 0 as true.
   *
   * @throws IllegalArgumentException if the result is outside an integer type's range, as NaN is,
   *     or a finite value would round to infinity
   */
  public Tensor fill(double value) {
    return fillBits(Elements.bits(dtype(), value));
  }

  /** As {@link #fill(double)}, and exact for every INT64. */
  public Tensor fill(long value) {
    return fillBits(Elements.bits(dtype(), value));
  }

  /**
   * Copies a tensor of this rank, type and count, on any device, on the worker. Returns this. If
   * both have several dimensions, their shapes must agree.
   */
  public Tensor copyFrom(Tensor source) {
    rank.copy(given(source, "the source").span(), span());
    return this;
  }

  /**
   * As {@link #copyFrom(Tensor)}, from any float type to any other. Each element is rounded once,
   * to nearest even, and one that is too large becomes an infinity. Returns this.
   */
  public Tensor convertFrom(Tensor source) {
    DType from = given(source, "the source").dtype();
    if (!CallChecks.isFloat(from) || !CallChecks.isFloat(dtype())) {
      throw new IllegalArgumentException(
          "convertFrom takes float types, not " + from + " to " + dtype());
    } else if (from == dtype()) {
      return copyFrom(source);
    } else if (source.device().equals(device())) {
      rank.convert(source.span(), span());
      return this;
    }
    try (Tensor beside = allocate(rank, device(), from, source.shape())) {
      return convertFrom(beside.copyFrom(source));
    }
  }

  /** Fills this from part of an array, as the method for the whole array does. Returns this. */
  public Tensor copyFrom(ArrayRange source) {
    given(source, "the source").checkServes(span());
    source.copyTo(span);
    return this;
  }

  /** Copies the elements to as many of an array's, of a kind that {@code copyFrom} takes. */
  public void copyTo(ArrayRange target) {
    given(target, "the target").checkServes(span());
    target.copyFrom(span);
  }

  /**
   * Fills a FLOAT32, FLOAT16 or BFLOAT16 tensor from as many values, rounding to nearest even.
   * Returns this.
   */
  public Tensor copyFrom(float[] values) {
    return copyFrom(ArrayRange.of(values));
  }

  /** Fills a FLOAT64 tensor from as many values. Returns this. */
  public Tensor copyFrom(double[] values) {
    return copyFrom(ArrayRange.of(values));
  }

  /** Fills an INT64 tensor from as many values. Returns this. */
  public Tensor copyFrom(long[] values) {
    return copyFrom(ArrayRange.of(values));
  }

  /** Fills an INT32 tensor from as many values. Returns this. */
  public Tensor copyFrom(int[] values) {
    return copyFrom(ArrayRange.of(values));
  }

  /** Fills an INT16 tensor from as many values. Returns this. */
  public Tensor copyFrom(short[] values) {
    return copyFrom(ArrayRange.of(values));
  }

  /** Fills an INT8 or UINT8 tensor from as many values. Returns this. */
  public Tensor copyFrom(byte[] values) {
    return copyFrom(ArrayRange.of(values));
  }

  /** Fills a BOOL tensor from as many values. Returns this. */
  public Tensor copyFrom(boolean[] values) {
    return copyFrom(ArrayRange.of(values));
  }

  /** Returns the elements of a FLOAT32, FLOAT16 or BFLOAT16 tensor. */
  public float[] toFloatArray() {
    float[] values = new float[arrayLength(DType.FLOAT32)];
    ArrayRange.of(values).copyFrom(span);
    return values;
  }

  /** Returns the elements of a FLOAT64 tensor. */
  public double[] toDoubleArray() {
    double[] values = new double[arrayLength(DType.FLOAT64)];
    ArrayRange.of(values).copyFrom(span);
    return values;
  }

  /** Returns the elements of an INT64 tensor. */
  public long[] toLongArray() {
    long[] values = new long[arrayLength(DType.INT64)];
    ArrayRange.of(values).copyFrom(span);
    return values;
  }

  /** Returns the elements of an INT32 tensor. */
  public int[] toIntArray() {
    int[] values = new int[arrayLength(DType.INT32)];
    ArrayRange.of(values).copyFrom(span);
    return values;
  }

  /** Returns the elements of an INT16 tensor. */
  public short[] toShortArray() {
    short[] values = new short[arrayLength(DType.INT16)];
    ArrayRange.of(values).copyFrom(span);
    return values;
  }

  /** Returns the elements of an INT8 or UINT8 tensor. */
  public byte[] toByteArray() {
    byte[] values = new byte[arrayLength(DType.INT8)];
    ArrayRange.of(values).copyFrom(span);
    return values;
  }

  /** Returns the elements of a BOOL tensor. */
  public boolean[] toBooleanArray() {
    boolean[] values = new boolean[arrayLength(DType.BOOL)];
    ArrayRange.of(values).copyFrom(span);
    return values;
  }

  /**
   * Copies the source's remaining bytes in, as they are, and advances its position past them. For a
   * type wider than a byte, its order must be little-endian, which is not Java's default.
   */
  public void write(long byteOffset, ByteBuffer source) {
    int bytes = given(source, "the source").remaining();
    Arguments.checkRange(byteOffset, bytes, span().bytes(), "bytes");
    checkOrder(source, dtype());
    span.buffer().write(span.offset() + byteOffset, source);
  }

  /** Fills the target's remaining bytes, under the rules of {@link #write}. */
  public void read(long byteOffset, ByteBuffer target) {
    int bytes = given(target, "the target").remaining();
    Arguments.checkRange(byteOffset, bytes, span().bytes(), "bytes");
    if (target.isReadOnly()) {
      throw new IllegalArgumentException("the target is read-only");
    }
    checkOrder(target, dtype());
    span.buffer().read(span.offset() + byteOffset, target);
  }

  /**
   * Frees the memory, once no operation uses it, which also closes its views. Closing a view leaves
   * the memory, and every other view of it, usable. Nothing that was wrapped is freed.
   */
  @Override
  public void close() {
    closed = true;
    if (base == null) {
      span.buffer().close();
    }
  }

  /** Returns, for example, {@code FLOAT32[2, 3] on cpu}. */
  @Override
  public String toString() {
    return dtype() + Arrays.toString(shape()) + " on " + device();
  }

  Span span() {
    if (closed || (base != null && base.closed) || rank.isClosed()) {
      throw closedError();
    }
    return span;
  }

  /** Refuses a closed tensor or another rank's, where the worker's own refusal would be late. */
  void checkBelongsTo(Group group) {
    span();
    if (!rank.equals(group.session().owner())) {
      throw new IllegalArgumentException(this + " belongs to " + rank + ", not to " + group);
    }
  }

  /** Leaves a missing tensor for the call's check to name. */
  static @Nullable Span spanOf(@Nullable Tensor tensor) {
    return tensor == null ? null : tensor.span();
  }

  /** Returns the elements in a shape, and refuses one whose bytes cannot be counted. */
  static long countOf(DType type, long[] shape) {
    for (long length : shape) {
      if (length < 0) {
        throw new IllegalArgumentException("a dimension is negative: " + Arrays.toString(shape));
      }
    }
    try {
      long bytes = type.bytes();
      for (long length : shape) {
        bytes = Math.multiplyExact(bytes, length);
      }
      return bytes / type.bytes();
    } catch (ArithmeticException e) {
      throw new IllegalArgumentException(type + Arrays.toString(shape) + " is too large", e);
    }
  }

  private IllegalStateException closedError() {
    return new IllegalStateException("the tensor " + this + " of " + rank + " is closed");
  }

  private static void checkOrder(ByteBuffer buffer, DType type) {
    if (type.bytes() > 1 && !buffer.order().equals(ByteOrder.LITTLE_ENDIAN)) {
      throw new IllegalArgumentException(
          "the buffer is big-endian, but %s is little-endian: call order(LITTLE_ENDIAN) on it first"
              .formatted(type));
    }
  }

  private Tensor fillBits(long bits) {
    span().buffer().fill(span.offset(), span.count(), span.type().bytes(), bits);
    return this;
  }

  private int arrayLength(DType arrayType) {
    ArrayRange.checkServes(arrayType, span());
    if (span.count() > MAX_ARRAY_LENGTH) {
      throw new IllegalArgumentException(this + " is too long for an array: copy slices of it");
    }
    return (int) span.count();
  }
}
