package io.tutti.internal.wire;

/** The rules for reading and writing a buffer from another process. */
public final class Transfers {
  /** The most that one command reads or writes. A multiple of every element's size. */
  public static final int CHUNK_BYTES = 256 << 10;

  /** How many of a rank's chunks may be unanswered: enough for 4 GB/s over a 2 ms round trip. */
  public static final int WINDOW_CHUNKS = 32;

  private Transfers() {}

  /** Checks that {@code count} elements of {@code width} bytes at this offset lie in a buffer. */
  public static void checkRange(long offset, long count, int width, long bufferBytes) {
    if (width < 1 || width > Long.BYTES || Integer.bitCount(width) != 1) {
      throw new IllegalArgumentException("an element has 1, 2, 4 or 8 bytes, not " + width);
    }
    if (offset < 0 || offset > bufferBytes || count < 0 || count > (bufferBytes - offset) / width) {
      throw new IllegalArgumentException(
          "%d elements of %d bytes at byte %d do not fit in a tensor of %d bytes"
              .formatted(count, width, offset, bufferBytes));
    }
  }
}
