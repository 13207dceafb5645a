package io.tutti.internal.worker.cuda;

import static io.tutti.internal.worker.cuda.Context.onDevice;

import io.tutti.internal.worker.cuda.Context.Address;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import jcuda.Pointer;
import jcuda.driver.CUfunction;
import jcuda.driver.CUstream;
import jcuda.driver.CUstream_flags;
import jcuda.driver.JCudaDriver;

/** One of the worker's own CUDA streams, which only its GPU's {@link DriverThread} uses. */
final class Stream {
  static final int BLOCK_THREADS = 256;

  private static final int MOST_PARAMETER_WORDS = 8;

  private static final class Handle extends CUstream {
    long value() {
      return getNativePointer();
    }
  }

  private final Context context;
  private final Handle stream = new Handle();

  /** Not an array, which JCuda would hold in a way that stalls the garbage collector. */
  private final ByteBuffer parameter =
      ByteBuffer.allocateDirect(MOST_PARAMETER_WORDS * Long.BYTES).order(ByteOrder.nativeOrder());

  private final Pointer parameters = Pointer.to(Pointer.to(parameter));

  Stream(Context context) {
    this.context = context;
    int flags = CUstream_flags.CU_STREAM_NON_BLOCKING;
    // The driver clamps it. Other ranks wait for this work, so it goes ahead of the application's.
    int priority = Short.MIN_VALUE;
    context.call(
        "cuStreamCreateWithPriority",
        () -> JCudaDriver.cuStreamCreateWithPriority(stream, flags, priority));
    context.onClose(() -> JCudaDriver.cuStreamDestroy(stream));
  }

  long handle() {
    return stream.value();
  }

  void upload(long target, long pinned, long bytes) {
    context.call(
        "cuMemcpyHtoDAsync",
        () -> JCudaDriver.cuMemcpyHtoDAsync(onDevice(target), new Address(pinned), bytes, stream));
  }

  void download(long pinned, long source, long bytes) {
    context.call(
        "cuMemcpyDtoHAsync",
        () -> JCudaDriver.cuMemcpyDtoHAsync(new Address(pinned), onDevice(source), bytes, stream));
  }

  /** Copies to this GPU, from itself or another. */
  void copy(long target, Context from, long source, long bytes) {
    var to = onDevice(target);
    var at = onDevice(source);
    if (context.equals(from)) {
      context.call("cuMemcpyDtoDAsync", () -> JCudaDriver.cuMemcpyDtoDAsync(to, at, bytes, stream));
    } else {
      context.call(
          "cuMemcpyPeerAsync",
          () -> JCudaDriver.cuMemcpyPeerAsync(to, context.handle, at, from.handle, bytes, stream));
    }
  }

  /** Queues a kernel whose one parameter is a structure of 64-bit words. */
  void launch(CUfunction kernel, int blocks, long... words) {
    parameter.asLongBuffer().put(words);
    context.call(
        "cuLaunchKernel",
        () ->
            JCudaDriver.cuLaunchKernel(
                kernel, blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, stream, parameters, null));
  }
}
