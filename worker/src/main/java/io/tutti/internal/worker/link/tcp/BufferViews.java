package io.tutti.internal.worker.link.tcp;

import io.tutti.internal.worker.memory.Raw;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** Shows native memory to the JDK's channels without a new buffer each time. */
final class BufferViews {
  private static final int STRIDE_SHIFT = 30;
  private static final int KEPT = 8;

  /** Each starts at a multiple of 1 GiB and spans nearly 2 GiB, so any range lies within one. */
  private final @Nullable ByteBuffer[] buffers = new ByteBuffer[KEPT];

  private final long[] starts = new long[KEPT];
  private int oldest;

  /** Returns a buffer whose remainder is the range, of under 1 GiB, until the next call. */
  ByteBuffer of(long address, int bytes) {
    long start = address >>> STRIDE_SHIFT << STRIDE_SHIFT;
    int position = (int) (address - start);
    return startingAt(start).limit(position + bytes).position(position);
  }

  private ByteBuffer startingAt(long start) {
    for (int index = 0; index < KEPT; index++) {
      ByteBuffer buffer = buffers[index];
      if (buffer != null && starts[index] == start) {
        return buffer;
      }
    }
    ByteBuffer buffer = Raw.view(start, Integer.MAX_VALUE - Long.BYTES);
    buffers[oldest] = buffer;
    starts[oldest] = start;
    oldest = (oldest + 1) % KEPT;
    return buffer;
  }
}
