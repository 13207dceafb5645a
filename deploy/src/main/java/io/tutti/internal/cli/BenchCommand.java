package io.tutti.internal.cli;

import io.tutti.Cluster;
import io.tutti.DType;
import io.tutti.Device;
import io.tutti.Job;
import io.tutti.Tutti;
import io.tutti.TuttiException;
import io.tutti.internal.bench.Cell;
import io.tutti.internal.bench.Format;
import io.tutti.internal.bench.Sweep;
import io.tutti.internal.bench.TimedOperation;
import io.tutti.internal.logging.LogLevel;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Units;
import io.tutti.internal.settings.Values;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.OptionalLong;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "bench",
    description = {
      "Times and checks operations over a range of sizes.",
      "A size is one rank's block: gather's root receives that much from each rank. The root is"
          + " rank 0 and reductions are sums. After timing a cell it checks the whole result of one"
          + " more call, on fresh data. algbw and busbw are as nccl-tests defines them.",
      "The data is live: a rank writes every cache line of its input before each call and reads"
          + " every line of its output after it, as a program does, and that is timed too."
    },
    footer = {
      "  tutti bench",
      "  tutti bench -n 4 --ops allreduce --type bfloat16 --sizes 1K..64M --format csv",
      "  tutti bench --type uint8 --sizes 512K..256M --calls 100,1000 --idle"
    })
final class BenchCommand extends SettingsCommand {
  private static final long LARGEST_SIZE_BYTES = 1L << 40;

  @Option(
      names = {"-n", "--ranks"},
      paramLabel = "N",
      description = "How many ranks, each on a daemon of its own. Default: 2.")
  private int ranks = 2;

  @Option(
      names = "--ops",
      split = ",",
      paramLabel = "OP",
      description = "Any of ${COMPLETION-CANDIDATES}. Default: all.")
  private List<TimedOperation> operations = new ArrayList<>();

  @Option(
      names = "--sizes",
      split = ",",
      paramLabel = "SIZE",
      defaultValue = "8,1K,64K,1M,16M",
      description =
          "Sizes, or ranges such as 1K..1M that go by doubling. Default: ${DEFAULT-VALUE}.")
  private List<String> sizes = new ArrayList<>();

  @Option(
      names = "--calls",
      split = ",",
      paramLabel = "N",
      description = "Times so many calls in one go. Default: the median of five short batches.")
  private List<Integer> calls = new ArrayList<>();

  @Option(
      names = "--type",
      paramLabel = "TYPE",
      description = "One of ${COMPLETION-CANDIDATES}. Default: FLOAT32.")
  private DType type = DType.FLOAT32;

  @Option(
      names = "--device",
      paramLabel = "cpu|cuda[:N]",
      description = "Where the tensors are. On a GPU they are idle. Default: cpu.")
  private String device = "cpu";

  @Option(
      names = "--mode",
      paramLabel = "plan|calls",
      description =
          "calls makes a blocking call each time. plan runs a plan, which on idle data the workers"
              + " repeat by themselves. Default: calls on live data, and plan on idle.")
  private Cell.@Nullable Mode mode;

  @Option(names = "--idle", description = "Leaves the data alone between calls.")
  private boolean idle;

  @Option(
      names = "--arrays",
      description =
          "Keeps the data in wrapped arrays, not in the workers' tensors. Live data always is if a"
              + " worker is on another host.")
  private boolean arrays;

  @Option(names = "--format", paramLabel = "table|csv|json", description = "Default: table.")
  private Format format = Format.TABLE;

  @Option(
      names = "--plot",
      paramLabel = "FILE.svg",
      description = "Also draws time against size in this file.")
  private @Nullable Path plot;

  @Option(
      names = "--coordinator",
      paramLabel = "HOST:PORT",
      description = "Uses this running cluster, in place of one started for the purpose.")
  private @Nullable HostPort coordinator;

  BenchCommand() {
    super(LocalCluster.FLAGS, LogLevel.WARN);
  }

  @Override
  void run(Values values) throws IOException, InterruptedException {
    List<Cell> cells = cells();
    if (plot != null && !isWritable(plot.toAbsolutePath())) {
      throw new IllegalArgumentException("--plot: cannot write " + plot);
    }
    if (coordinator != null) {
      LocalCluster.refuseFlags(values);
    }
    try (LocalCluster local = new LocalCluster()) {
      HostPort address =
          coordinator != null ? coordinator : local.start(ranks, values, LogLevel.WARN).address();
      try (Cluster cluster = Tutti.connect(address.toString());
          Job job = cluster.createJob(LocalCluster.jobName("bench"), ranks)) {
        Sweep sweep = new Sweep(format, System.out);
        List<String> faults = sweep.run(job, cells);
        if (plot != null) {
          Files.writeString(plot, sweep.plot());
        }
        if (!faults.isEmpty()) {
          throw new TuttiException(
              faults.size() + " results were wrong; the first is " + faults.getFirst());
        }
      }
    }
  }

  /** Asked beforehand, so that a long sweep is not run in vain. */
  private static boolean isWritable(Path file) {
    Path folder = file.getParent();
    return Files.exists(file)
        ? Files.isWritable(file) && !Files.isDirectory(file)
        : folder != null && Files.isDirectory(folder) && Files.isWritable(folder);
  }

  private List<Cell> cells() {
    List<Long> blocks = sizes.stream().flatMapToLong(BenchCommand::parseSizes).boxed().toList();
    List<OptionalLong> counts =
        calls.isEmpty()
            ? List.of(OptionalLong.empty())
            : calls.stream().map(OptionalLong::of).toList();
    Device where = parseDevice(device);
    if (arrays && where.isCuda()) {
      throw new IllegalArgumentException("--arrays are on the CPU: leave out --device " + where);
    }
    Cell.Memory memory = arrays ? Cell.Memory.ARRAY : Cell.Memory.TENSOR;
    Cell.Data data = idle || where.isCuda() ? Cell.Data.IDLE : Cell.Data.LIVE;
    Cell.Mode how = mode != null ? mode : data == Cell.Data.LIVE ? Cell.Mode.CALLS : Cell.Mode.PLAN;
    List<Cell> cells = new ArrayList<>();
    for (TimedOperation operation : chosenOperations()) {
      for (long bytes : operation == TimedOperation.BARRIER ? List.of(0L) : blocks) {
        for (OptionalLong count : counts) {
          cells.add(new Cell(operation, bytes, count, type, where, how, data, memory));
        }
      }
    }
    if (cells.isEmpty()) {
      throw new IllegalArgumentException("--sizes: give at least one size");
    }
    return cells;
  }

  private List<TimedOperation> chosenOperations() {
    if (operations.isEmpty()) {
      return List.of(TimedOperation.values()).stream()
          .filter(operation -> ranks > 1 || operation != TimedOperation.SENDRECV)
          .toList();
    }
    if (ranks == 1 && operations.contains(TimedOperation.SENDRECV)) {
      throw new IllegalArgumentException("sendrecv needs --ranks of 2 or more");
    }
    return operations;
  }

  private static LongStream parseSizes(String text) {
    String[] ends = text.split("\\.\\.", 2);
    long first = parseSize(ends[0]);
    if (ends.length == 1) {
      return LongStream.of(first);
    }
    long last = parseSize(ends[1]);
    if (first == 0 || first > last) {
      throw new IllegalArgumentException("--sizes: the range " + text + " must rise from above 0");
    }
    return LongStream.iterate(first, bytes -> bytes <= last, bytes -> 2 * bytes);
  }

  private static long parseSize(String text) {
    try {
      long bytes = Units.parseSize(text);
      if (bytes > LARGEST_SIZE_BYTES) {
        throw new IllegalArgumentException(text + " is more than 1 TiB");
      }
      return bytes;
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException("--sizes: " + e.getMessage(), e);
    }
  }

  private static Device parseDevice(String text) {
    return switch (text.strip().toLowerCase(Locale.ROOT)) {
      case "cpu" -> Device.cpu();
      case "cuda" -> Device.cuda(0);
      case String name when name.matches("cuda:\\d{1,4}") ->
          Device.cuda(Integer.parseInt(name.substring("cuda:".length())));
      default ->
          throw new IllegalArgumentException(
              "--device: \"" + text + "\" is not cpu, cuda or cuda:N");
    };
  }
}
