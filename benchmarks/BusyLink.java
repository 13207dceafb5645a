import io.tutti.DType;
import io.tutti.Group;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import io.tutti.Tutti;
import java.util.concurrent.CompletableFuture;
import java.util.stream.DoubleStream;

/** Times one group's barriers, alone and beside another's large allreduce. See slow-link.sh. */
public final class BusyLink {
  private static final long BYTES = 48 << 20;
  private static final int BARRIERS_ALONE = 200;

  private BusyLink() {}

  public static void main(String[] args) {
    try (Group world = Tutti.init();
        Group other = world.duplicate();
        Tensor tensor = other.allocate(DType.FLOAT32, BYTES / Float.BYTES).fill(1)) {
      other.allReduce(tensor, ReduceOp.SUM); // Untimed, while the links are made.
      world.barrier();
      DoubleStream.Builder alone = DoubleStream.builder();
      for (int barrier = 0; barrier < BARRIERS_ALONE; barrier++) {
        alone.add(millis(world::barrier));
      }
      var bulk =
          CompletableFuture.supplyAsync(() -> millis(() -> other.allReduce(tensor, ReduceOp.SUM)));
      DoubleStream.Builder beside = DoubleStream.builder();
      // The ranks must agree on when to stop. That is one exchange too, and counts as a barrier.
      for (int[] done = {0}; done[0] == 0; ) {
        beside.add(millis(world::barrier));
        done[0] = bulk.isDone() ? 1 : 0;
        beside.add(millis(() -> world.allReduce(done, ReduceOp.MIN)));
      }
      if (world.rank() == 0) {
        report("alone", alone);
        report("beside the allreduce", beside);
        System.out.printf("the allreduce: %.0f Mbit/s each way%n", BYTES * 8e-3 / bulk.join());
      }
    }
  }

  private static double millis(Runnable call) {
    long start = System.nanoTime();
    call.run();
    return (System.nanoTime() - start) / 1e6;
  }

  private static void report(String when, DoubleStream.Builder times) {
    double[] sorted = times.build().sorted().toArray();
    System.out.printf(
        "%d barriers %s: median %.1f ms, worst %.1f ms%n",
        sorted.length, when, sorted[sorted.length / 2], sorted[sorted.length - 1]);
  }
}
