package io.tutti.internal.worker.cuda;

import static jcuda.driver.CUresult.CUDA_ERROR_INVALID_CONTEXT;
import static jcuda.driver.CUresult.CUDA_SUCCESS;

import io.tutti.Device;
import io.tutti.internal.worker.cuda.Events.Event;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A {@code CUstream} of the application's, in which calls take their turns. */
public final class CallerStream {
  /** The null stream, {@code CU_STREAM_LEGACY} and {@code CU_STREAM_PER_THREAD} are 0, 1 and 2. */
  private static final long LAST_DEFAULT_STREAM = 2;

  private static final long FIRST_ADDRESS = 4096;

  private final Gpu gpu;
  private final long handle;

  private CallerStream(Gpu gpu, long handle) {
    this.gpu = gpu;
    this.handle = handle;
  }

  /** A default stream is that of this thread's GPU, which as in CUDA's runtime is 0 until set. */
  static CallerStream of(long handle, Function<Device, Gpu> gpus) {
    if (handle < 0 || (handle > LAST_DEFAULT_STREAM && handle < FIRST_ADDRESS)) {
      throw refusal(handle, "it is neither a default stream nor an address");
    }
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment answer = arena.allocate(ValueLayout.JAVA_LONG);
      int result = Driver.call("cuStreamGetCtx", handle, answer.address());
      if (result == CUDA_ERROR_INVALID_CONTEXT && handle <= LAST_DEFAULT_STREAM) {
        return new CallerStream(gpus.apply(Device.cuda(0)), handle);
      } else if (result != CUDA_SUCCESS) {
        throw refusal(handle, Driver.describe("cuStreamGetCtx", result));
      }
      long context = answer.get(ValueLayout.JAVA_LONG, 0);
      Gpu gpu = gpus.apply(Device.cuda(Driver.ordinalOf(context)));
      if (gpu.context.handle.value() != context) {
        throw refusal(handle, "it is not of its GPU's primary context");
      }
      return new CallerStream(gpu, handle);
    }
  }

  private static IllegalArgumentException refusal(long handle, String reason) {
    return new IllegalArgumentException(
        "calls cannot run on the stream 0x%x: %s".formatted(handle, reason));
  }

  /**
   * Takes the next turn. Called on the caller's thread, without the executor's lock, since a full
   * stream makes it wait.
   *
   * @param holds whether later work on the stream is to wait until the turn ends
   */
  public Turn takeTurn(boolean holds) {
    String function = "cuStreamIsCapturing";
    if (gpu.context.ask(function, result -> Driver.call(function, handle, result)) != 0) {
      throw refusal(handle, "it is being captured, and a graph cannot replay a call");
    }
    Event ready = gpu.events.record(handle);
    return new Turn(ready, holds ? gpu.gates.close(handle) : null);
  }

  /** A call's place among the stream's work. */
  public final class Turn {
    private final Event ready;
    private final Gates.@Nullable Gate gate;
    private boolean begun;

    private Turn(Event ready, Gates.@Nullable Gate gate) {
      this.ready = ready;
      this.gate = gate;
    }

    /** Returns whether the work before it is done, without waiting. */
    public boolean hasBegun() {
      begun = begun || gpu.events.hasPassed(ready);
      return begun;
    }

    /** Lets later work start. Called once, when the call has ended in any way. */
    public void end() {
      gpu.events.recycle(ready);
      if (gate != null) {
        gpu.gates.open(gate);
      }
    }
  }
}
