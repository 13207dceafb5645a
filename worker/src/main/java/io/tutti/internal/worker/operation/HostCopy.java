package io.tutti.internal.worker.operation;

import io.tutti.internal.worker.memory.Memory;
import io.tutti.internal.worker.memory.Mover;
import io.tutti.internal.worker.memory.Pool;
import org.jspecify.annotations.Nullable;

/** The host's copy of a small range of other memory, to be sent as a frame's payload. Reusable. */
final class HostCopy {
  private final Pool pool;

  /** Null while there is no copy. */
  private @Nullable Mover mover;

  private long source;
  private long bytes;
  private long queuedBytes;
  private long address;

  HostCopy(Pool pool) {
    this.pool = pool;
  }

  /** Returns whether the copy has arrived. Until it is dropped, the same range is copied once. */
  boolean take(Memory memory, long rangeAddress, long rangeBytes) {
    if (mover == null || source != rangeAddress || bytes != rangeBytes) {
      drop();
      address = pool.take(rangeBytes);
      mover = memory.newMover();
      source = rangeAddress;
      bytes = rangeBytes;
      queuedBytes = 0;
    }
    if (queuedBytes < bytes) {
      queuedBytes +=
          mover.copy(
              null, address + queuedBytes, memory, source + queuedBytes, bytes - queuedBytes);
    }
    return mover.isIdle() && queuedBytes == bytes;
  }

  long address() {
    return address;
  }

  void drop() {
    if (mover != null) {
      mover.cancel();
      mover = null;
      pool.give(address, bytes);
    }
  }
}
