package io.tutti.it.gpu;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.Group;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;

/** Times allreduces between two processes on GPU 0, beside the card's own copies of that size. */
public final class Speed {
  private static final int BATCHES = 5;
  private static final Duration BATCH = Duration.ofMillis(60);

  private final Group world;
  private final Cuda.Stream stream = Cuda.Stream.create();

  private Speed(Group world) {
    this.world = world;
  }

  /** Takes the time to warm up for each figure, in ms, and then the sizes, in bytes. */
  public static void main(String[] args) throws Exception {
    Duration warmUp = Duration.ofMillis(Long.parseLong(args[0]));
    long[] sizes = Arrays.stream(args).skip(1).mapToLong(Long::parseLong).toArray();
    Processes.run(Speed.class, args, 2, -1, world -> new Speed(world).printAll(sizes, warmUp));
  }

  private void printAll(long[] sizes, Duration warmUp) {
    print("Microseconds. A copy is the card's own, by one process alone and then by both in turn.");
    print(
        "%10s %9s %9s %9s %9s %9s %9s %9s"
            .formatted(
                "bytes", "copy", "in turn", "down, up", "tensor", "wrapped", "stream", "rate"));
    for (long bytes : sizes) {
      printRow(bytes, warmUp);
    }
    print("rate: the tensors' 4 x bytes, read and written, as a share of the copy's 2 x bytes.");
  }

  private void printRow(long bytes, Duration warmUp) {
    long source = Cuda.allocate(bytes);
    long target = Cuda.allocate(bytes);
    MemorySegment pinned = Cuda.pinned(bytes);
    Runnable copy =
        () -> {
          stream.copy(target, source, bytes);
          stream.finish();
        };
    double alone = micros(warmUp, world.rank() == 0 ? copy : () -> {});
    double inTurn =
        micros(
            warmUp,
            () -> {
              copy.run();
              world.barrier();
            });
    double throughHost =
        micros(
            warmUp,
            () -> {
              var _ = stream.download(pinned, source);
              stream.finish();
              world.barrier();
              stream.upload(target, pinned);
              stream.finish();
            });

    Device gpu = Device.cuda(0);
    long count = bytes / Float.BYTES;
    Tensor wrapped = world.wrap(gpu, source, DType.FLOAT32, count);
    Group view = world.onStream(stream.handle());
    try (Tensor own = world.allocate(gpu, DType.FLOAT32, count)) {
      double tensor = checked(own, warmUp, () -> world.allReduce(own, ReduceOp.AVG));
      double pointer = checked(wrapped, warmUp, () -> world.allReduce(wrapped, ReduceOp.AVG));
      double queued = checked(wrapped, warmUp, () -> view.allReduce(wrapped, ReduceOp.AVG));
      print(
          "%10d %9.1f %9.1f %9.1f %9.1f %9.1f %9.1f %8.0f%%"
              .formatted(
                  bytes,
                  alone,
                  inTurn,
                  throughHost,
                  tensor,
                  pointer,
                  queued,
                  200 * alone / tensor));
    }
  }

  private double checked(Tensor tensor, Duration warmUp, Runnable average) {
    tensor.fill(1.1 + world.rank());
    double micros = micros(warmUp, average);
    tensor.fill(1 + 2 * world.rank());
    average.run();
    for (float value : tensor.toFloatArray()) {
      if (value != 2) {
        throw new AssertionError("the mean of 1 and 3 came out as " + value);
      }
    }
    return micros;
  }

  /** Returns the median of several batches' times for a call, each by the slower rank. */
  private double micros(Duration warmUp, Runnable call) {
    int calls = 1;
    double nanos = batch(calls, call);
    for (double spent = nanos; spent < warmUp.toNanos(); spent += nanos * calls) {
      calls = Math.clamp((long) (BATCH.toNanos() / nanos), 1, 4 * calls);
      nanos = batch(calls, call);
    }
    double[] times = new double[BATCHES];
    for (int index = 0; index < BATCHES; index++) {
      times[index] = batch(calls, call) / 1e3;
    }
    Arrays.sort(times);
    return times[BATCHES / 2];
  }

  private double batch(int calls, Runnable call) {
    world.barrier();
    long start = System.nanoTime();
    for (int done = 0; done < calls; done++) {
      call.run();
    }
    return world.allReduce((double) (System.nanoTime() - start) / calls, ReduceOp.MAX);
  }

  private void print(String line) {
    if (world.rank() == 0) {
      System.out.println(line);
    }
  }
}
