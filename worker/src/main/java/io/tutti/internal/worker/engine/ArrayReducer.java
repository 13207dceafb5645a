package io.tutti.internal.worker.engine;

import static java.util.Objects.requireNonNull;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.meter.Meters;
import io.tutti.internal.worker.operation.ArrayWindow;
import io.tutti.internal.worker.operation.BoundCall;
import io.tutti.internal.worker.operation.CompiledSchedule;
import io.tutti.internal.worker.operation.ScheduleCache;
import io.tutti.internal.worker.tensor.Allocation;
import io.tutti.internal.worker.tensor.RankMemory;
import java.lang.foreign.ValueLayout;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Runs a group's allreduces of Java arrays through an {@link ArrayWindow}, for one thread at a
 * time.
 */
final class ArrayReducer {
  private static final long SMALLEST_WINDOW_BYTES = 4096;

  /** A buffer is filled in one step, for which every other operation waits. */
  private static final long LARGEST_WINDOW_BYTES = 4 << 20;

  private static final int INDEX_BITS = 4;

  /** An allreduce of any array of this length. There is no call if it needs too large a buffer. */
  private record Shape(
      DType type,
      int count,
      ReduceOp op,
      ValueLayout element,
      ArrayWindow window,
      long address,
      @Nullable PreparedCall call) {}

  private final RankMemory memory;
  private final ScheduleCache schedules;
  private final Meters meters;
  private final Function<BoundCall, PreparedCall> blocking;
  private final AtomicBoolean busy = new AtomicBoolean();
  private @Nullable Shape[] shapes = new Shape[1 << INDEX_BITS];
  private volatile @Nullable Buffer buffer;
  private volatile boolean closed;

  ArrayReducer(
      RankMemory memory,
      ScheduleCache schedules,
      Meters meters,
      Function<BoundCall, PreparedCall> blocking) {
    this.memory = memory;
    this.schedules = schedules;
    this.meters = meters;
    this.blocking = blocking;
  }

  /** As {@link io.tutti.internal.spi.GroupBackend#tryAllReduce}. */
  boolean tryRun(Object array, int from, int count, DType type, ReduceOp op, long timeoutNanos) {
    if (!busy.compareAndSet(false, true)) {
      return false;
    }
    try {
      int hash = count + type.ordinal() + 31 * op.ordinal();
      int index = (hash * 0x9e3779b9) >>> (Integer.SIZE - INDEX_BITS);
      Shape shape = shapes[index];
      if (shape == null || shape.count != count || shape.type != type || shape.op != op) {
        shape = prepare(element(array), count, type, op);
        shapes[index] = shape;
      }
      return run(shape, array, from, timeoutNanos);
    } finally {
      busy.setRelease(false);
    }
  }

  private static boolean run(Shape shape, Object array, int from, long timeoutNanos) {
    if (shape.call == null) {
      return false;
    }
    shape.window.attach(array, shape.element, from, shape.address);
    try {
      shape.call.run(timeoutNanos);
    } finally {
      shape.window.detach();
    }
    return true;
  }

  private Shape prepare(ValueLayout element, int count, DType type, ReduceOp op) {
    CompiledSchedule schedule = schedules.of(call(buffer(0), count, type, op));
    ArrayWindow window = new ArrayWindow(schedule, (long) count * type.bytes(), type.bytes());
    if (window.windowBytes() > LARGEST_WINDOW_BYTES) {
      return new Shape(type, count, op, element, window, 0, null);
    }
    Call call = call(buffer(window.windowBytes()), count, type, op);
    long address = Allocation.of(requireNonNull(call.out())).block().address();
    PreparedCall prepared = blocking.apply(new BoundCall(call, schedule, window, meters));
    return new Shape(type, count, op, element, window, address, prepared);
  }

  private static ValueLayout element(Object array) {
    return switch (array) {
      case float[] _ -> ValueLayout.JAVA_FLOAT_UNALIGNED;
      case double[] _ -> ValueLayout.JAVA_DOUBLE_UNALIGNED;
      case int[] _ -> ValueLayout.JAVA_INT_UNALIGNED;
      case long[] _ -> ValueLayout.JAVA_LONG_UNALIGNED;
      case short[] _ -> ValueLayout.JAVA_SHORT_UNALIGNED;
      default -> ValueLayout.JAVA_BYTE;
    };
  }

  /** Its span is longer than the buffer, which only the window makes right. */
  private static Call call(Buffer buffer, int count, DType type, ReduceOp op) {
    return new Call(Kind.ALL_REDUCE, null, new Span(buffer, type, 0, count), op, 0, 0);
  }

  private Buffer buffer(long bytes) {
    Buffer old = buffer;
    if (old != null && old.bytes() >= bytes) {
      return old;
    }
    long rounded = Long.highestOneBit(Math.max(bytes, SMALLEST_WINDOW_BYTES) * 2 - 1);
    Buffer larger = memory.allocate(Device.cpu(), rounded);
    buffer = larger;
    shapes = new Shape[1 << INDEX_BITS];
    if (old != null) {
      old.close();
    }
    if (closed) {
      larger.close();
    }
    return larger;
  }

  /** Frees the buffer, once the group is closed. */
  void close() {
    closed = true;
    Buffer last = buffer;
    if (last != null) {
      last.close();
    }
  }
}
