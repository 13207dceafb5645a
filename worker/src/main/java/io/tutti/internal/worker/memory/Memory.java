package io.tutti.internal.worker.memory;

import org.jspecify.annotations.Nullable;

/**
 * A kind of memory that has no native address on the host, such as a GPU's or a Java array. Where
 * one is expected, null stands for the host's native memory.
 *
 * <p>It is used under the executor's lock, so nothing here may wait. The executor polls instead.
 */
public interface Memory {
  /** Throws if it has failed. Readers and writers never throw: they only stop. */
  void check();

  /** Returns whether the work that failed calls left behind is over, so that peers may read it. */
  default boolean isSettled() {
    return true;
  }

  /** Returns a reader of a range, which must stay as it is until it has been consumed. */
  Reader read(long address, long bytes);

  /** Returns a writer of a range. A memory with a mover is never asked for one. */
  default Writer write(long address, long bytes) {
    throw new UnsupportedOperationException();
  }

  /** Returns whether this kind copies and folds by itself. Otherwise the host does that. */
  default boolean hasMover() {
    return false;
  }

  /** Returns null unless it {@link #hasMover}. */
  default @Nullable Mover newMover() {
    return null;
  }

  /** Brings a range to the host in order, in pieces that are whole elements. */
  interface Reader extends AutoCloseable {
    /** Returns how many bytes are at {@link #address} now. */
    long readable();

    /** Returns where the host finds the first byte that is not consumed yet. */
    long address();

    void consume(long bytes);

    @Override
    void close();
  }

  /** Takes a range from the host in order, in pieces that are whole elements. */
  interface Writer extends AutoCloseable {
    /** Returns how many bytes there is room for at {@link #address} now. */
    long writable();

    long address();

    void commit(long bytes);

    /** Returns whether all that was committed has arrived. */
    boolean isIdle();

    @Override
    void close();
  }
}
