package io.tutti.internal.worker.memory;

/**
 * A kind of memory whose addresses the host cannot follow, such as a GPU's. Where one is expected,
 * null stands for the host's own.
 *
 * <p>It is used under the executor's lock, so nothing here may wait.
 */
public interface Memory {
  /** Throws if it has failed. */
  void check();

  /** Returns a mover for operands of this kind, and of the host's. */
  Mover newMover();

  /** Returns a reader of a range, which must stay as it is until the reader is closed. */
  Reader read(long address);

  /**
   * Brings a range to the host, in order and a little ahead of its use. It never throws: if its
   * memory fails, nothing more becomes readable. Not thread-safe.
   */
  interface Reader extends AutoCloseable {
    /** Fetches no further than the limit, and returns how many bytes are at {@link #address}. */
    long readable(long limitBytes);

    /** Returns where the host finds the first byte that is not consumed yet. */
    long address();

    void consume(long bytes);

    @Override
    void close();
  }
}
