package io.tutti.internal.client.session;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Span;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * A group's memory for staging. It keeps one CPU buffer between calls, the largest so far, because
 * allocating costs more than a small operation.
 */
final class GroupScratch {
  private static final long SMALLEST_BYTES = 4096;

  /** Smaller buffers come in powers of two, so that growing sizes seldom allocate. */
  private static final long EXACT_FROM_BYTES = 1 << 20;

  private final RankSession rank;
  private final AtomicReference<@Nullable Buffer> idle = new AtomicReference<>();
  private volatile boolean closed;

  GroupScratch(RankSession rank) {
    this.rank = rank;
  }

  /** Lends memory with unspecified contents, until it is given back. */
  Span take(Device device, DType type, long count) {
    long bytes = count * type.bytes();
    Buffer buffer = device.isCuda() ? null : idle.getAndSet(null);
    if (buffer != null && buffer.bytes() < bytes) {
      buffer.close();
      buffer = null;
    }
    if (buffer == null) {
      long rounded = Long.highestOneBit(Math.max(bytes, SMALLEST_BYTES) * 2 - 1);
      buffer = rank.allocate(device, bytes < EXACT_FROM_BYTES ? rounded : bytes);
    }
    return new Span(buffer, type, 0, count);
  }

  void giveBack(Span span) {
    Buffer buffer = span.buffer();
    if (buffer.device().isCuda() || !idle.compareAndSet(null, buffer)) {
      buffer.close();
    } else if (closed) {
      close();
    }
  }

  void close() {
    closed = true;
    Buffer buffer = idle.getAndSet(null);
    if (buffer != null) {
      buffer.close();
    }
  }
}
