import io.tutti.ArrayRange;
import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Op;
import io.tutti.Plan;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import io.tutti.Tutti;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.LongConsumer;

/**
 * Measures what it costs a program to work in its own memory. Run it on two ranks, as in {@code
 * ./tutti run -n 2 [--embedded] benchmarks/OwnMemory.java futures}, with one of:
 *
 * <ul>
 *   <li>{@code futures [BYTES,...]}: a submitted allreduce with its join, against a blocking one.
 *   <li>{@code array [BYTES]}: the allreduce of an array, of 16 MiB by default.
 *   <li>{@code memory [BYTES]}: what operations need beyond an array, of 1 GiB by default.
 *   <li>{@code start [SECONDS]}: a small allreduce in each of a job's first seconds, 20 by default.
 * </ul>
 */
public final class OwnMemory {
  private static final String USAGE = "Give futures, array, memory or start.";
  private static final String DAEMON = "io.tutti.internal.cli.ChildWorker";

  private final Group world;
  private final Stopwatch stopwatch;

  private OwnMemory(Group world) {
    this.world = world;
    this.stopwatch = new Stopwatch(world);
  }

  public static void main(String[] args) throws IOException {
    try (Group world = Tutti.init()) {
      OwnMemory benchmark = new OwnMemory(world);
      switch (args.length > 0 ? args[0] : "") {
        case "futures" -> benchmark.futures(numbers(args, "8,1024,16384,65536,1048576,16777216"));
        case "array" -> benchmark.array(numbers(args, "16777216")[0]);
        case "memory" -> benchmark.memory(numbers(args, "1073741824")[0]);
        case "start" -> benchmark.start(numbers(args, "20")[0]);
        default -> throw new IllegalArgumentException(USAGE);
      }
    }
  }

  private static int[] numbers(String[] args, String byDefault) {
    String list = args.length > 1 ? args[1] : byDefault;
    return Arrays.stream(list.split(",", -1)).mapToInt(Integer::parseInt).toArray();
  }

  /** Reports several rounds, since the first may still run code that is not compiled. */
  private void futures(int[] sizes) {
    for (int round = 1; round <= 3; round++) {
      report("memory      bytes  blocking us  submitted us  ratio   more us");
      for (int bytes : sizes) {
        try (Tensor tensor = world.allocate(DType.FLOAT32, bytes / Float.BYTES)) {
          compareFuture("tensor", bytes, tensor);
        }
        compareFuture("array", bytes, world.wrap(ArrayRange.of(new float[bytes / Float.BYTES])));
      }
    }
  }

  private void compareFuture(String memory, int bytes, Tensor tensor) {
    Runnable block = () -> world.allReduce(tensor, ReduceOp.SUM);
    Runnable submit = () -> world.submit(Op.allReduce(tensor, ReduceOp.SUM)).join();
    double blocking = micros(block);
    double submitted = micros(submit);
    report(
        "%-6s %10d %12.2f %13.2f %6.2f %9.2f",
        memory, bytes, blocking, submitted, submitted / blocking, submitted - blocking);
  }

  /** Reports several rounds too. */
  private void array(int bytes) {
    float[] values = new float[bytes / Float.BYTES];
    for (int round = 1; round <= 20; round++) {
      double micros = micros(() -> world.allReduce(values, ReduceOp.SUM));
      report("Java %d, %d bytes: %.1f us", Runtime.version().feature(), bytes, micros);
    }
  }

  /**
   * Each figure is a peak of resident memory, shared pages too, over what there was before the
   * first operation. An embedded worker counts as its client.
   */
  private void memory(int bytes) throws IOException {
    float[] values = new float[bytes / Float.BYTES];
    Arrays.fill(values, 1);
    Map<String, Runnable> operations = operationsWithin(world.wrap(ArrayRange.of(values)));
    world.barrier();
    Growth client = new Growth(List.of(ProcessHandle.current()));
    Growth daemons = new Growth(daemons());
    report("MiB beyond the array  client  daemon");
    for (Map.Entry<String, Runnable> operation : operations.entrySet()) {
      client.forgetPeak();
      daemons.forgetPeak();
      world.barrier();
      operation.getValue().run();
      world.barrier();
      double[] peaks = {client.peakMebibytes(), daemons.peakMebibytes()};
      world.allReduce(peaks, ReduceOp.MAX);
      report("%-20s %7.1f %7.1f", operation.getKey(), peaks[0], peaks[1]);
    }
  }

  /** An operation that has an input and an output takes one from each half of the array. */
  private Map<String, Runnable> operationsWithin(Tensor all) {
    long block = all.count() / 2 / world.size();
    Tensor in = all.slice(0, block * world.size());
    Tensor out = all.slice(in.count(), in.count());
    Tensor oneIn = in.slice(0, block);
    Tensor oneOut = out.slice(0, block);
    boolean isRoot = world.rank() == 0;
    Map<String, Runnable> operations = new LinkedHashMap<>();
    operations.put("allreduce", () -> world.allReduce(all, ReduceOp.SUM));
    operations.put("broadcast", () -> world.broadcast(all, 0));
    operations.put("reduce", () -> world.reduce(all, ReduceOp.SUM, 0));
    operations.put("sendrecv", () -> sendToRankOne(all));
    operations.put("scatter", () -> world.scatter(isRoot ? in : null, oneOut, 0));
    operations.put("gather", () -> world.gather(oneIn, isRoot ? out : null, 0));
    operations.put("allgather", () -> world.allGather(oneIn, out));
    operations.put("reducescatter", () -> world.reduceScatter(in, oneOut, ReduceOp.SUM));
    operations.put("alltoall", () -> world.allToAll(in, out));
    operations.put(
        "submitted allreduce", () -> world.submit(Op.allReduce(all, ReduceOp.SUM)).join());
    operations.put("planned allreduce", () -> runAsPlan(Op.allReduce(all, ReduceOp.SUM)));
    return operations;
  }

  private void sendToRankOne(Tensor tensor) {
    if (world.rank() == 0) {
      world.send(tensor, 1, 0);
    } else if (world.rank() == 1) {
      world.recv(tensor, 0, 0);
    }
  }

  private void runAsPlan(Op<?> op) {
    try (Plan plan = world.plan(op)) {
      plan.run(1);
    }
  }

  /** The daemons of {@code tutti run} are this process's siblings. */
  private static List<ProcessHandle> daemons() {
    return ProcessHandle.current()
        .parent()
        .orElseThrow()
        .children()
        .filter(child -> List.of(child.info().arguments().orElseThrow()).contains(DAEMON))
        .toList();
  }

  /** The steady time is the median of the last five seconds. */
  private void start(int seconds) {
    float[] values = new float[2];
    LongConsumer run = Stopwatch.repeating(() -> world.allReduce(values, ReduceOp.SUM));
    double[] micros = new double[seconds];
    Arrays.setAll(micros, second -> microsOverASecond(run));
    double[] last = Arrays.copyOfRange(micros, Math.max(0, seconds - 5), seconds);
    Arrays.sort(last);
    double steady = last[last.length / 2];
    for (int second = 0; second < seconds; second++) {
      report(
          "after %2d s: %8.2f us, %5.2f times the steady time",
          second, micros[second], micros[second] / steady);
    }
  }

  private double microsOverASecond(LongConsumer run) {
    int batch = 1000;
    long calls = 0;
    double spent = 0;
    while (spent < 1) {
      spent += stopwatch.batch(run, batch) * batch;
      calls += batch;
    }
    return 1e6 * spent / calls;
  }

  private double micros(Runnable call) {
    return 1e6 * stopwatch.time(Stopwatch.repeating(call));
  }

  @SuppressWarnings("AnnotateFormatMethod") // The annotation is not among a client's needs.
  private void report(String format, Object... values) {
    if (world.rank() == 0) {
      System.out.println(String.format(Locale.ROOT, format, values));
    }
  }

  /** How far the resident memory of any of some processes rises above what it is now. */
  private static final class Growth {
    private final Map<Path, Long> kibibytesBefore = new LinkedHashMap<>();

    Growth(List<ProcessHandle> processes) throws IOException {
      for (ProcessHandle process : processes) {
        Path folder = Path.of("/proc", Long.toString(process.pid()));
        kibibytesBefore.put(folder, kibibytes(folder, "VmRSS"));
      }
    }

    void forgetPeak() throws IOException {
      for (Path folder : kibibytesBefore.keySet()) {
        Files.writeString(folder.resolve("clear_refs"), "5"); // see proc_pid_clear_refs(5)
      }
    }

    double peakMebibytes() throws IOException {
      long peak = 0;
      for (Map.Entry<Path, Long> before : kibibytesBefore.entrySet()) {
        peak = Math.max(peak, kibibytes(before.getKey(), "VmHWM") - before.getValue());
      }
      return peak / 1024.0;
    }

    private static long kibibytes(Path folder, String name) throws IOException {
      return Files.readAllLines(folder.resolve("status")).stream()
          .filter(line -> line.startsWith(name + ":"))
          .map(line -> Long.valueOf(line.replaceAll("\\D", "")))
          .findFirst()
          .orElseThrow();
    }
  }
}
