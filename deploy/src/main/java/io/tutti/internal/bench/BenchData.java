package io.tutti.internal.bench;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.tutti.ArrayRange;
import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Tensor;
import io.tutti.internal.rpc.Units;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;

/** A call's input or output, which a rank can touch in place, as a program would. */
final class BenchData implements AutoCloseable {
  private static final int LINE_BYTES = 64;
  private static final long VIEW_BYTES = 1 << 30;
  private static final long LONGEST_ARRAY = Integer.MAX_VALUE - 8;

  private final Tensor tensor;

  /** The tensor's own memory, in order; none of it for an idle tensor. */
  private final MemorySegment[] parts;

  private BenchData(Tensor tensor, MemorySegment... parts) {
    this.tensor = tensor;
    this.parts = parts;
  }

  static BenchData of(Group world, Cell cell, int blocks) {
    long count = Math.multiplyExact(cell.count(), blocks);
    if (cell.memory() == Cell.Memory.ARRAY) {
      return array(world, cell.type(), count);
    }
    Tensor tensor = world.allocate(cell.device(), cell.type(), count);
    return cell.data() == Cell.Data.LIVE
        ? new BenchData(tensor, views(tensor))
        : new BenchData(tensor);
  }

  /** Whether this rank can view its tensors, as it cannot if its worker is on another host. */
  static boolean canView(Group world) {
    try (Tensor tensor = world.allocate(DType.UINT8)) {
      return tensor.asByteBuffer().hasRemaining();
    } catch (IllegalStateException e) {
      return false;
    }
  }

  Tensor tensor() {
    return tensor;
  }

  /** Clears the lowest byte of an element in each line, which makes no NaN or subnormal of it. */
  void writeLines() {
    for (MemorySegment part : parts) {
      for (long at = 0; at < part.byteSize(); at += LINE_BYTES) {
        part.set(JAVA_BYTE, at, (byte) 0);
      }
    }
  }

  /** Returns the sum of a byte from each line. */
  long readLines() {
    long sum = 0;
    for (MemorySegment part : parts) {
      for (long at = 0; at < part.byteSize(); at += LINE_BYTES) {
        sum += part.get(JAVA_BYTE, at);
      }
    }
    return sum;
  }

  @Override
  public void close() {
    tensor.close();
  }

  private static MemorySegment[] views(Tensor tensor) {
    long step = VIEW_BYTES / tensor.dtype().bytes();
    List<MemorySegment> views = new ArrayList<>();
    for (long start = 0; start < tensor.count(); start += step) {
      Tensor slice = tensor.slice(start, Math.min(step, tensor.count() - start));
      views.add(MemorySegment.ofBuffer(slice.asByteBuffer()));
    }
    return views.toArray(MemorySegment[]::new);
  }

  private static BenchData array(Group world, DType type, long count) {
    long bytes = count * type.bytes();
    if (bytes > LONGEST_ARRAY) {
      throw new IllegalArgumentException(
          "an array of %s is too large: lower --sizes, or time tensors with --idle"
              .formatted(Units.formatSize(bytes)));
    }
    return switch (type) {
      case FLOAT32 -> {
        float[] values = new float[(int) count];
        yield new BenchData(world.wrap(ArrayRange.of(values)), MemorySegment.ofArray(values));
      }
      case FLOAT64 -> {
        double[] values = new double[(int) count];
        yield new BenchData(world.wrap(ArrayRange.of(values)), MemorySegment.ofArray(values));
      }
      case INT16 -> {
        short[] values = new short[(int) count];
        yield new BenchData(world.wrap(ArrayRange.of(values)), MemorySegment.ofArray(values));
      }
      case INT32 -> {
        int[] values = new int[(int) count];
        yield new BenchData(world.wrap(ArrayRange.of(values)), MemorySegment.ofArray(values));
      }
      case INT64 -> {
        long[] values = new long[(int) count];
        yield new BenchData(world.wrap(ArrayRange.of(values)), MemorySegment.ofArray(values));
      }
      case FLOAT16, BFLOAT16, INT8, UINT8, BOOL -> {
        ByteBuffer values = ByteBuffer.allocate((int) bytes).order(ByteOrder.LITTLE_ENDIAN);
        yield new BenchData(world.wrap(values, type), MemorySegment.ofBuffer(values));
      }
    };
  }
}
