package io.tutti.internal.worker.cuda;

import static io.tutti.internal.worker.cuda.Context.onDevice;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.tutti.internal.worker.cuda.Context.Address;
import io.tutti.internal.worker.cuda.Events.Event;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayDeque;
import java.util.function.IntSupplier;
import jcuda.Pointer;
import jcuda.driver.CUfunction;
import jcuda.driver.CUstream;
import jcuda.driver.CUstream_flags;
import jcuda.driver.JCudaDriver;

/**
 * One of the worker's own streams. Thread-safe. It never waits for another: whoever needs its
 * results asks a {@link Ticket}, so no stream can be left waiting for a process that has died.
 */
final class WorkQueue {
  static final int BLOCK_THREADS = 256;

  /** The driver makes a thread wait when a stream holds about a thousand pieces of work. */
  private static final int MOST_QUEUED = 256;

  private static final int MOST_PARAMETER_WORDS = 8;

  /** Stands for a piece of work, and all that was queued before it. */
  record Ticket(WorkQueue queue, long number) {
    /** Never waits. */
    boolean isReached() {
      return queue.hasReached(number);
    }

    /** Notes that nobody will wait for it, since its call has failed. */
    void abandon() {
      queue.abandon(number);
    }
  }

  private record Mark(Event event, long number) {}

  private static final class Handle extends CUstream {
    long value() {
      return getNativePointer();
    }
  }

  private final Context context;
  private final Events events;
  private final Handle stream = new Handle();
  private final ArrayDeque<Mark> marks = new ArrayDeque<>();

  /** Not an array, which JCuda would hold in a way that stalls the garbage collector. */
  private final ByteBuffer parameter =
      ByteBuffer.allocateDirect(MOST_PARAMETER_WORDS * Long.BYTES).order(ByteOrder.nativeOrder());

  private final Pointer parameters = Pointer.to(Pointer.to(parameter));
  private long queued;
  private long reached;
  private long abandoned;

  WorkQueue(Context context, Events events) {
    this.context = context;
    this.events = events;
    int flags = CUstream_flags.CU_STREAM_NON_BLOCKING;
    // The driver clamps it. Other ranks wait for this work, so it goes ahead of the application's.
    int priority = Short.MIN_VALUE;
    context.call(
        "cuStreamCreateWithPriority",
        () -> JCudaDriver.cuStreamCreateWithPriority(stream, flags, priority));
    context.onClose(() -> JCudaDriver.cuStreamDestroy(stream));
  }

  @CanIgnoreReturnValue
  Ticket upload(long target, long pinned, long bytes) {
    return add(
        "cuMemcpyHtoDAsync",
        () -> JCudaDriver.cuMemcpyHtoDAsync(onDevice(target), new Address(pinned), bytes, stream));
  }

  Ticket download(long pinned, long source, long bytes) {
    return add(
        "cuMemcpyDtoHAsync",
        () -> JCudaDriver.cuMemcpyDtoHAsync(new Address(pinned), onDevice(source), bytes, stream));
  }

  /** Copies to this GPU, from itself or another. */
  @CanIgnoreReturnValue
  Ticket copy(long target, Context from, long source, long bytes) {
    var to = onDevice(target);
    var at = onDevice(source);
    return context.equals(from)
        ? add("cuMemcpyDtoDAsync", () -> JCudaDriver.cuMemcpyDtoDAsync(to, at, bytes, stream))
        : add(
            "cuMemcpyPeerAsync",
            () ->
                JCudaDriver.cuMemcpyPeerAsync(to, context.handle, at, from.handle, bytes, stream));
  }

  /** Queues a kernel whose one parameter is a structure of 64-bit words. */
  synchronized Ticket launch(CUfunction kernel, int blocks, long... words) {
    parameter.asLongBuffer().put(words);
    return add(
        "cuLaunchKernel",
        () ->
            JCudaDriver.cuLaunchKernel(
                kernel, blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, stream, parameters, null));
  }

  private synchronized Ticket add(String function, IntSupplier call) {
    context.call(function, call);
    return new Ticket(this, ++queued);
  }

  /** Returns the ticket of all that is queued now. */
  synchronized Ticket latest() {
    return new Ticket(this, queued);
  }

  synchronized boolean hasRoom() {
    return hasReached(queued - MOST_QUEUED);
  }

  /** Returns whether the work that failed calls left behind is over. */
  synchronized boolean isSettled() {
    return hasReached(abandoned);
  }

  private synchronized void abandon(long number) {
    abandoned = Math.max(abandoned, number);
  }

  private synchronized boolean hasReached(long number) {
    context.check();
    if (number > (marks.isEmpty() ? reached : marks.getLast().number)) {
      marks.add(new Mark(events.record(stream.value()), queued));
    }
    while (reached < number && events.hasPassed(marks.element().event)) {
      Mark passed = marks.remove();
      events.recycle(passed.event);
      reached = passed.number;
    }
    return reached >= number;
  }
}
