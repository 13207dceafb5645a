import io.tutti.Group;
import io.tutti.ReduceOp;
import io.tutti.Tutti;
import java.util.Arrays;
import java.util.Locale;

/** Prints the microseconds that an allreduce of so many bytes takes, for {@code trace-cost.sh}. */
public final class AllReduceTime {
  /** More calls than a trace keeps, so that its file has stopped growing. */
  private static final int WARM_UP_CALLS = 100_000;

  private AllReduceTime() {}

  public static void main(String[] args) {
    float[] values = new float[Integer.parseInt(args[0]) / Float.BYTES];
    try (Group world = Tutti.init()) {
      var calls = Stopwatch.repeating(() -> world.allReduce(values, ReduceOp.SUM));
      calls.accept(WARM_UP_CALLS);
      Stopwatch stopwatch = new Stopwatch(world);
      double[] seconds = new double[3];
      Arrays.setAll(seconds, index -> stopwatch.time(calls));
      if (world.rank() == 0) {
        System.out.printf(Locale.ROOT, "%.3f%n", 1e6 * Arrays.stream(seconds).min().orElseThrow());
      }
    }
  }
}
