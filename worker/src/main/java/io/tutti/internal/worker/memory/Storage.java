package io.tutti.internal.worker.memory;

import io.tutti.Device;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;

/**
 * Where a device's tensors come from, and how their owners reach them. Thread-safe. Only {@link
 * #borrow} and a device's {@link #free} are called under the executor's lock; the rest may wait.
 */
public interface Storage {
  /** Moves one part of a range to or from host memory that is lent for the call. */
  @FunctionalInterface
  interface Copier {
    /** Every part but the last is a multiple of any element's size. */
    void copy(long hostAddress, long position, long bytes);
  }

  Device device();

  /** Returns zeroed memory. */
  Block allocate(long bytes);

  /** Starts finding memory with any contents. */
  CompletableFuture<Block> borrow(long bytes);

  /** Returns whether its blocks have {@link Export}s, as far as is known. */
  default boolean exports() {
    return false;
  }

  /** Never throws. */
  void free(Block block);

  /** Returns a block as the host's memory, which stays safe to touch after the block is freed. */
  default MemorySegment view(Block block) {
    throw new IllegalStateException(
        "a tensor on " + device() + " is not in the host's memory: copy it, or wrap a buffer");
  }

  /** Writes the pattern's low {@code width} bytes {@code count} times. */
  void fill(long target, long count, int width, long pattern);

  /** Writes what the source puts into host memory. */
  void write(long target, long bytes, Copier source);

  /** Shows the target a range in host memory. */
  void read(long source, long bytes, Copier target);
}
