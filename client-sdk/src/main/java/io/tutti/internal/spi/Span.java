package io.tutti.internal.spi;

import io.tutti.DType;

/**
 * {@code count} elements of a buffer, starting at a byte offset.
 *
 * @param shape a digest from {@link Shapes}
 */
public record Span(Buffer buffer, DType type, long offset, long count, int shape) {
  /** Creates a flat one. */
  public Span(Buffer buffer, DType type, long offset, long count) {
    this(buffer, type, offset, count, Shapes.FLAT);
  }

  public long bytes() {
    return count * type.bytes();
  }

  public Span withShape(int digest) {
    return new Span(buffer, type, offset, count, digest);
  }
}
