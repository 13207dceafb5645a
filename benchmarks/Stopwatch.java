import io.tutti.Group;
import io.tutti.ReduceOp;
import java.util.Arrays;
import java.util.function.LongConsumer;

/** Times calls by the method in docs/performance.md. Every rank gets the same figures. */
final class Stopwatch {
  private static final int BATCHES = 5;
  private static final double BATCH_SECONDS = 0.05;
  private static final double WARM_UP_SECONDS = 0.3;

  private final Group world;

  Stopwatch(Group world) {
    this.world = world;
  }

  static LongConsumer repeating(Runnable call) {
    return calls -> {
      for (long i = 0; i < calls; i++) {
        call.run();
      }
    };
  }

  /** The median batch's seconds per call. */
  double time(LongConsumer run) {
    long calls = 3;
    for (double spent = 0; spent < WARM_UP_SECONDS; ) {
      double each = batch(run, calls);
      spent += each * calls;
      calls = Math.max(3, Math.min(10 * calls, (long) (BATCH_SECONDS / each)));
    }
    double[] times = new double[BATCHES];
    for (int i = 0; i < BATCHES; i++) {
      times[i] = batch(run, calls);
    }
    Arrays.sort(times);
    return times[BATCHES / 2];
  }

  /** Seconds per call on the slowest rank. */
  double batch(LongConsumer run, long calls) {
    world.barrier();
    long start = System.nanoTime();
    run.accept(calls);
    double[] seconds = {(System.nanoTime() - start) / 1e9};
    world.allReduce(seconds, ReduceOp.MAX);
    return seconds[0] / calls;
  }
}
