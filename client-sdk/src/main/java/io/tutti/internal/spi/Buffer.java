package io.tutti.internal.spi;

import io.tutti.Device;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Optional;

/**
 * A worker's allocation, or the caller's memory. Offsets are in bytes. A range outside it gives
 * {@code IllegalArgumentException}, and use after {@link #close} gives {@code
 * IllegalStateException}.
 */
public interface Buffer extends AutoCloseable {
  /**
   * Where a process on the worker's host can map a buffer.
   *
   * <p>The file starts with a 32-bit word, normally 0. A client that gives up on its worker sets it
   * to 1, and fences, before its calls fail: other workers may still be reading the file, and must
   * not trust what they find.
   */
  record Location(Path file, long offset) {}

  long bytes();

  Device device();

  /** Returns nothing unless the buffer is in this host's shared memory. */
  Optional<Location> location();

  /** Returns whether calls may only read it. */
  default boolean isReadOnly() {
    return false;
  }

  /** Returns whether a span of it must start at a multiple of its element's size. */
  default boolean needsAlignment() {
    return true;
  }

  /**
   * Returns a little-endian view of a range. One that outlives this buffer stays harmless.
   *
   * @throws IllegalStateException if this process cannot reach the memory
   */
  default ByteBuffer view(long offset, int bytes) {
    throw new IllegalStateException(
        "the tensor's memory is not on this host's CPU: wrap an array or a ByteBuffer instead");
  }

  /** Copies the source's remaining bytes in, and advances its position past them. */
  void write(long offset, ByteBuffer source);

  /** Fills the target's remaining bytes, and advances its position past them. */
  void read(long offset, ByteBuffer target);

  /** Copies elements in from a byte, short, int, long, float or double array. */
  void writeArray(long offset, Object array, int from, int count);

  /** Copies elements out to a byte, short, int, long, float or double array. */
  void readArray(long offset, Object array, int from, int count);

  /** Writes the pattern's low {@code width} bytes (1, 2, 4 or 8) {@code count} times. */
  void fill(long offset, long count, int width, long pattern);

  /** Frees the memory, once no operation uses it. May be repeated. */
  @Override
  void close();
}
