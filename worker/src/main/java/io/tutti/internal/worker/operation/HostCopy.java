package io.tutti.internal.worker.operation;

import io.tutti.internal.worker.memory.Memory;
import io.tutti.internal.worker.memory.Pool;
import io.tutti.internal.worker.memory.Raw;
import org.jspecify.annotations.Nullable;

/** The host's copy of a small range of other memory, to be sent as a frame's payload. Reusable. */
final class HostCopy {
  private final Pool pool;

  /** Null while there is no copy. */
  private Memory.@Nullable Reader reader;

  private long bytes;
  private long copiedBytes;
  private long address;

  HostCopy(Pool pool) {
    this.pool = pool;
  }

  /** Returns whether the copy has arrived. Until it is dropped, it must be of the same range. */
  boolean take(Memory memory, long rangeAddress, long rangeBytes) {
    if (reader == null) {
      address = pool.take(rangeBytes);
      reader = memory.read(rangeAddress, rangeBytes);
      bytes = rangeBytes;
      copiedBytes = 0;
    }
    while (copiedBytes < bytes) {
      long length = reader.readable();
      if (length == 0) {
        return false;
      }
      Raw.copy(reader.address(), address + copiedBytes, length);
      reader.consume(length);
      copiedBytes += length;
    }
    return true;
  }

  long address() {
    return address;
  }

  void drop() {
    if (reader != null) {
      reader.close();
      reader = null;
      pool.give(address, bytes);
    }
  }
}
