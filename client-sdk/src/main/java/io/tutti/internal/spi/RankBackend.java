package io.tutti.internal.spi;

import io.tutti.Device;

/** One rank on its worker. It owns buffers and groups. */
public interface RankBackend extends AutoCloseable {
  /** Returns new, zeroed memory. */
  Buffer allocate(Device device, long bytes);

  /** Returns the caller's native memory, as a buffer that equals any other of the same range. */
  default Buffer wrap(Device device, long address, long bytes) {
    throw new IllegalStateException(
        "an address needs an embedded worker, but this rank's is a daemon: wrap a ByteBuffer");
  }

  /** Opens a mailbox for a group whose members are not known yet. */
  GroupBackend openGroup();

  /**
   * Ends the rank as if its process had died: its groups fail on every member, and its buffers are
   * freed.
   *
   * @param reason completes "rank 2 failed: ..."
   */
  void fail(String reason);

  /**
   * Closes the groups that are still open, as {@link GroupBackend#close} does, and frees the
   * buffers, even if closing a group throws. May be repeated.
   */
  @Override
  void close();
}
