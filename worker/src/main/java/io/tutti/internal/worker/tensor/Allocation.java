package io.tutti.internal.worker.tensor;

import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.memory.Storage;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * A rank's buffer. Its memory outlives {@link #close} for as long as a call or a copy uses it.
 *
 * <p>Calls hold it under the lock, where that is free. Together with the open buffer they hold one
 * reference, and each copy in progress holds another.
 */
public final class Allocation extends StoredBuffer {
  private final Block block;
  private final long bytes;
  private final Executor executor;

  /** Its rank's open buffers. Guarded by the lock. */
  private final Set<Allocation> siblings;

  /** Its rank's buffers that calls hold. Likewise. */
  private final Set<Object> inUse;

  private final AtomicInteger references = new AtomicInteger(1);
  private volatile boolean closed;

  /** Whether a daemon's client may have mapped it. */
  private volatile boolean located;

  Allocation(
      Storage storage, long bytes, Executor executor, Set<Allocation> siblings, Set<Object> inUse) {
    super(storage);
    this.bytes = bytes;
    this.executor = executor;
    this.siblings = siblings;
    this.inUse = inUse;
    block = storage.allocate(bytes);
  }

  /** Returns the buffer of a span that is known to be this worker's. */
  public static Allocation of(Span span) {
    return (Allocation) span.buffer();
  }

  public Block block() {
    return block;
  }

  @SuppressWarnings("ReferenceEquality") // The set stands for its rank, whatever it holds.
  boolean isAmong(Set<Allocation> buffers) {
    return siblings == buffers;
  }

  void checkOpen() {
    if (closed) {
      throw new IllegalStateException("the tensor is closed");
    }
  }

  boolean isUsable() {
    return !closed && !isDisowned();
  }

  boolean isDisowned() {
    return located && block.region().isDisowned();
  }

  /** Closes it under the lock. */
  void retire() {
    if (!closed) {
      closed = true;
      siblings.remove(this);
      releaseIfUnused();
    }
  }

  void releaseIfUnused() {
    if (closed && !inUse.contains(this)) {
      executor.afterUnlock(this::release);
    }
  }

  @Override
  public void close() {
    executor.locked(this::retire);
  }

  @Override
  public long bytes() {
    return bytes;
  }

  @Override
  public Optional<Location> location() {
    Path file = block.memory() == null ? block.region().file() : null;
    located = file != null;
    return file == null ? Optional.empty() : Optional.of(new Location(file, block.offset()));
  }

  @Override
  public ByteBuffer view(long offset, int length) {
    acquire(offset, length);
    try {
      return storage
          .view(block)
          .asSlice(offset, length)
          .asByteBuffer()
          .order(ByteOrder.LITTLE_ENDIAN);
    } finally {
      release();
    }
  }

  @Override
  long acquire(long offset, long length) {
    checkRange(offset, length, bytes);
    int held;
    do {
      held = references.get();
      // The count reaches 0 only after closing, so this check also keeps it from rising again.
      checkOpen();
    } while (!references.compareAndSet(held, held + 1));
    return block.address() + offset;
  }

  static void checkRange(long offset, long length, long bytes) {
    if (offset < 0 || length < 0 || offset > bytes - length) {
      throw new IllegalArgumentException(
          "%d bytes at offset %d do not fit in a buffer of %d".formatted(length, offset, bytes));
    }
  }

  @Override
  void release() {
    if (references.decrementAndGet() == 0) {
      storage.free(block);
    }
  }
}
