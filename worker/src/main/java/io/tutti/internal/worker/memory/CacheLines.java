package io.tutti.internal.worker.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

/**
 * Readies memory that another core has read to be overwritten. A plain copy into it waits for that
 * core a few lines at a time, and runs at a fifth of its speed.
 */
public final class CacheLines {
  public static final int BYTES = 64;

  private static final int BLOCK_LINES = 1024;

  /** Odd, so that it meets every line of a block, and further than a prefetcher looks. */
  private static final int STRIDE_LINES = 37;

  private CacheLines() {}

  /**
   * For the writer: one short store to each line, in an order that no prefetcher follows, has many
   * lines under way at once. It spoils the first byte, and every 64th after it.
   */
  public static void claim(long address, long bytes) {
    for (long left = (bytes + BYTES - 1) / BYTES; left > 0; ) {
      int lines = (int) Long.highestOneBit(Math.min(left, BLOCK_LINES));
      left -= lines;
      claimBlock(address + left * BYTES, lines);
    }
  }

  /**
   * For the reader, where it may write: a line that it has written leaves it sooner still. It
   * spoils the range as a claim does.
   */
  public static void handBack(long address, long bytes) {
    int lines = (int) ((bytes + BYTES - 1) / BYTES);
    for (int line = 0; line < lines; line++) {
      Raw.ALL.set(JAVA_BYTE, address + (long) line * BYTES, (byte) 0);
    }
  }

  /** Takes a power of two of lines. */
  private static void claimBlock(long address, int lines) {
    int mask = lines * BYTES - 1;
    for (int line = 0; line < lines; line++) {
      Raw.ALL.set(JAVA_BYTE, address + (line * STRIDE_LINES * BYTES & mask), (byte) 0);
    }
  }
}
