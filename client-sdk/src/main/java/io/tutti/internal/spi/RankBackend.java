package io.tutti.internal.spi;

import io.tutti.Device;
import io.tutti.internal.proto.Failure;
import java.nio.ByteBuffer;
import java.util.function.BooleanSupplier;

/** One rank on its worker. It owns buffers and groups. */
public interface RankBackend extends AutoCloseable {
  /** Returns new, zeroed memory. */
  Buffer allocate(Device device, long bytes);

  /** Returns the caller's native memory, as a buffer that equals any other of the same range. */
  default Buffer wrap(long address, long bytes) {
    throw new IllegalStateException(
        "an address needs an embedded worker, but this rank's is a daemon: wrap a ByteBuffer");
  }

  /**
   * Checks a range of the caller's memory on a GPU. Returns all such memory there as one buffer, in
   * which offsets are addresses.
   */
  default Buffer wrapOnGpu(Device device, long address, long bytes) {
    throw new IllegalStateException(
        "an address needs an embedded worker, but this rank's is a daemon: allocate a tensor on "
            + device);
  }

  /** Returns the memory behind a buffer, or throws if the worker cannot use it. */
  default CallerMemory wrap(ByteBuffer buffer) {
    return CallerMemory.of(buffer);
  }

  /**
   * Lends this thread to the worker's submitted calls, which so need no other woken for them. It
   * may return at any time after asking once, and they go on without it.
   *
   * @param wanted asked between turns whether to go on. It may submit calls, but not wait for any.
   */
  default void drive(BooleanSupplier wanted) {
    var unused = wanted.getAsBoolean();
  }

  /** Opens a mailbox for a group whose members are not known yet. */
  GroupBackend openGroup();

  /** Returns whether the worker has been asked to stop. */
  boolean isDraining();

  /** Says how the rank's program has failed, for the worker to pass on when the rank ends. */
  void noteTrouble(Failure trouble);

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
