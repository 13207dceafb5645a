package io.tutti.internal.worker.cuda;

import static jcuda.driver.CUresult.CUDA_ERROR_NOT_READY;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import jcuda.driver.CUevent;
import jcuda.driver.CUevent_flags;
import jcuda.driver.JCudaDriver;

/** A context's events, which are reused. Thread-safe. */
final class EventPool {
  /** Stands for the work that was on a stream when it was recorded. */
  static final class Event extends CUevent {
    private long value() {
      return getNativePointer();
    }
  }

  private final Context context;
  private final Queue<Event> spare = new ConcurrentLinkedQueue<>();

  EventPool(Context context) {
    this.context = context;
  }

  /** Takes any {@code CUstream} of the context. */
  Event record(long stream) {
    Event kept = spare.poll();
    Event event = kept != null ? kept : create();
    try {
      context.call("cuEventRecord", () -> Driver.call("cuEventRecord", event.value(), stream));
      return event;
    } catch (RuntimeException e) {
      recycle(event);
      throw e;
    }
  }

  private Event create() {
    Event event = new Event();
    int flags = CUevent_flags.CU_EVENT_DISABLE_TIMING;
    context.call("cuEventCreate", () -> JCudaDriver.cuEventCreate(event, flags));
    context.onClose(() -> JCudaDriver.cuEventDestroy(event));
    return event;
  }

  /** Returns whether its work is done, without waiting. */
  boolean hasPassed(Event event) {
    return context.callOr(
        CUDA_ERROR_NOT_READY, "cuEventQuery", () -> JCudaDriver.cuEventQuery(event));
  }

  void recycle(Event event) {
    spare.add(event);
  }
}
