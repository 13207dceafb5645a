package io.tutti.internal.bench;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.internal.rpc.Units;
import java.util.Locale;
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
    Mode mode,
    Data data,
    Memory memory) {
  /** How the operation is asked for. */
  public enum Mode {
    /** As a plan, which on idle data the worker repeats with no round trip from the client. */
    PLAN,
    /** By a blocking call each time. */
    CALLS
  }

  /** What a rank does with its data between calls. */
  public enum Data {
    /** Writes every cache line of its input, and reads every line of its output. */
    LIVE,
    IDLE
  }

  /** Where the data is. */
  public enum Memory {
    /** In the worker's tensors, which a rank touches through views. */
    TENSOR,
    /** In wrapped arrays. */
    ARRAY
  }

  public Cell {
    if (bytes % type.bytes() != 0) {
      throw new IllegalArgumentException(
          "--sizes: %d bytes is not a whole number of %s elements, which take %d each"
              .formatted(bytes, type, type.bytes()));
    }
  }

  /** Returns the same cell for ranks that cannot view their workers' memory. */
  Cell withoutViews() {
    return data == Data.LIVE
        ? new Cell(operation, bytes, calls, type, device, mode, data, Memory.ARRAY)
        : this;
  }

  /** Returns, for example, "live tensors". */
  String describeData() {
    return (data + " " + memory + "s").toLowerCase(Locale.ROOT);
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
