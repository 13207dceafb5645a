package io.tutti.internal.bench;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.internal.rpc.Units;
import java.util.OptionalLong;

/**
 * One thing to time.
 *
 * @param bytes the size of one rank's block
 * @param calls how many calls to time in one go; without it, the median of a few short batches
 */
public record Cell(
    TimedOperation operation,
    long bytes,
    OptionalLong calls,
    DType type,
    Device device,
    Mode mode) {
  /** Who repeats the operation. */
  public enum Mode {
    /** The worker, with no round trip from the client. */
    PLAN,
    /** The client, with a blocking call each time. */
    CALLS
  }

  public Cell {
    if (bytes % type.bytes() != 0) {
      throw new IllegalArgumentException(
          "--sizes: %d bytes is not a whole number of %s elements, which take %d each"
              .formatted(bytes, type, type.bytes()));
    }
  }

  /** Returns the elements in a block. */
  long count() {
    return bytes / type.bytes();
  }

  @Override
  public String toString() {
    return operation
        + (operation == TimedOperation.BARRIER ? "" : " of " + Units.formatSize(bytes));
  }
}
