import com.sun.management.ThreadMXBean;
import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Op;
import io.tutti.Plan;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import io.tutti.Tutti;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Locale;

/**
 * Measures what a worker uses, at rest and at work.
 *
 * <p>Run it with {@code ./tutti run -n 2 --embedded benchmarks/Footprint.java}, so that this
 * process is the worker, or without {@code --embedded} for the figures of a daemon at rest.
 */
public final class Footprint {
  private static final long GIB = 1 << 30;
  private static final Duration REST = Duration.ofSeconds(5);

  private Footprint() {}

  public static void main(String[] args) throws Exception {
    try (Group world = Tutti.init()) {
      boolean embedded = "embedded".equals(System.getenv("TUTTI_WORKER"));
      ProcessHandle worker = embedded ? ProcessHandle.current() : someDaemon();
      world.barrier();
      Thread.sleep(REST.toMillis()); // The compiler finishes its work on start-up.
      report(world, "idle: %.0f MiB resident", kibibytes(worker, "VmRSS") / 1024.0);
      Duration before = cpu(worker);
      Thread.sleep(REST.toMillis());
      report(world, "idle: %.2f%% of a core", percent(cpu(worker).minus(before)));
      waiting(world, worker);
      if (embedded) {
        heapOfPlans(world);
        largeAllReduce(world, worker);
      }
    }
  }

  /**
   * The daemons of {@code tutti run} are this process's siblings. This is the one with the lowest
   * id.
   */
  private static ProcessHandle someDaemon() {
    return ProcessHandle.current()
        .parent()
        .orElseThrow()
        .children()
        .filter(child -> Arrays.asList(child.info().arguments().orElseThrow()).contains("--name"))
        .sorted()
        .findFirst()
        .orElseThrow();
  }

  private static void waiting(Group world, ProcessHandle worker) throws InterruptedException {
    Duration before = cpu(worker);
    if (world.rank() != 0) {
      Thread.sleep(REST.toMillis());
    }
    world.barrier();
    report(world, "waiting: %.2f%% of a core", percent(cpu(worker).minus(before)));
  }

  private static void heapOfPlans(Group world) {
    ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
    for (int count : new int[] {2, 1 << 14}) {
      long calls = count == 2 ? 200_000 : 20_000;
      try (Tensor tensor = world.allocate(DType.FLOAT32, count);
          Plan plan = world.plan(Op.allReduce(tensor, ReduceOp.SUM))) {
        for (int warmUp = 0; warmUp < 5; warmUp++) {
          plan.run(calls);
        }
        long before = threads.getCurrentThreadAllocatedBytes();
        plan.run(calls);
        double bytes = (double) (threads.getCurrentThreadAllocatedBytes() - before) / calls;
        report(world, "plan of " + 4 * count + " bytes: %.3f heap bytes a call", bytes);
      }
    }
  }

  /**
   * Shared pages are left out, since the peer's tensor is among them. The worker counts its own.
   */
  private static void largeAllReduce(Group world, ProcessHandle worker) throws IOException {
    try (Tensor tensor = world.allocate(DType.FLOAT32, GIB / Float.BYTES).fill(1)) {
      world.barrier();
      long before = kibibytes(worker, "RssAnon") + sharedKibibytes() / world.size();
      world.allReduce(tensor, ReduceOp.SUM);
      long after = kibibytes(worker, "RssAnon") + sharedKibibytes() / world.size();
      report(world, "1 GiB allreduce: %.1f MiB beyond its tensor", (after - before) / 1024.0);
      world.barrier();
    }
  }

  private static long sharedKibibytes() throws IOException {
    return field(Path.of("/proc/meminfo"), "Shmem");
  }

  private static long kibibytes(ProcessHandle process, String name) throws IOException {
    return field(Path.of("/proc", Long.toString(process.pid()), "status"), name);
  }

  private static long field(Path file, String name) throws IOException {
    return Files.readAllLines(file).stream()
        .filter(line -> line.startsWith(name + ":"))
        .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
        .sum();
  }

  private static Duration cpu(ProcessHandle process) {
    return process.info().totalCpuDuration().orElseThrow();
  }

  private static double percent(Duration used) {
    return 100.0 * used.toNanos() / REST.toNanos();
  }

  private static void report(Group world, String format, double value) {
    if (world.rank() == 0) {
      System.out.println(String.format(Locale.ROOT, format, value));
    }
  }
}
