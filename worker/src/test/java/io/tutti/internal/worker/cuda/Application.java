package io.tutti.internal.worker.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static jcuda.driver.CUresult.CUDA_ERROR_NOT_READY;
import static org.awaitility.Awaitility.await;

import io.tutti.internal.worker.memory.Raw;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.function.Supplier;
import jcuda.driver.CUcontext;
import jcuda.driver.JCudaDriver;

/** A program that uses a GPU beside Tutti, with memory and a stream of its own. */
public final class Application implements AutoCloseable {
  private final Context context;
  private final long stream;

  /** Some worker must have found the GPUs. */
  public Application(int ordinal) {
    context = new Context("the application's GPU", ordinal);
    String create = "cuStreamCreateWithPriority";
    stream = context.ask(create, result -> Driver.call(create, result, 1, 0));
  }

  public long stream() {
    return stream;
  }

  public <T> T asCurrent(Supplier<T> task) {
    Driver.call("cuCtxPushCurrent_v2", context.handle.value());
    try {
      return task.get();
    } finally {
      JCudaDriver.cuCtxPopCurrent(new CUcontext());
    }
  }

  public long allocateInts(int count) {
    return context.allocate(4L * count);
  }

  public void free(long address) {
    context.free(address);
  }

  /** Queues writing the value so many times. */
  public void write(long target, int count, int value) {
    MemorySegment pinned = pinnedInts(count);
    for (int index = 0; index < count; index++) {
      pinned.setAtIndex(JAVA_INT, index, value);
    }
    call("cuMemcpyHtoDAsync_v2", target, pinned.address(), pinned.byteSize(), stream);
  }

  /** Queues reading, and returns what waits for the different values that were there. */
  public Supplier<int[]> read(long source, int count) {
    MemorySegment pinned = pinnedInts(count);
    call("cuMemcpyDtoHAsync_v2", pinned.address(), source, pinned.byteSize(), stream);
    return () -> {
      await().pollInterval(Duration.ofMillis(1)).until(this::isIdle);
      return Arrays.stream(pinned.toArray(JAVA_INT)).distinct().toArray();
    };
  }

  /** Runs the stream as far as it can go. */
  private boolean isIdle() {
    String query = "cuStreamQuery";
    return context.callOr(CUDA_ERROR_NOT_READY, query, () -> Driver.call(query, stream));
  }

  private MemorySegment pinnedInts(int count) {
    return Raw.ALL.asSlice(context.allocatePinned(4L * count), 4L * count);
  }

  private void call(String function, long... arguments) {
    context.call(function, () -> Driver.call(function, arguments));
  }

  @Override
  public void close() {
    context.close();
  }
}
