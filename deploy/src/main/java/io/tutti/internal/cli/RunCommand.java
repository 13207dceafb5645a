package io.tutti.internal.cli;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterables;
import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.tutti.internal.coordinator.server.CoordinatorServer;
import io.tutti.internal.launch.RankCommand;
import io.tutti.internal.launch.Ranks;
import io.tutti.internal.launch.UserProgram;
import io.tutti.internal.logging.LogFormat;
import io.tutti.internal.logging.LogLevel;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.TemporaryFolders;
import io.tutti.internal.settings.Setting;
import io.tutti.internal.settings.Values;
import io.tutti.internal.settings.WorkerOptions;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;
import picocli.CommandLine.TypeConversionException;

@Command(
    name = "run",
    description = {
      "Runs N copies of a program, each a rank of one job.",
      "Each calls Tutti.init() to join. Their output passes through, and the command fails if one"
          + " of them does."
    },
    footer = {
      "  tutti run -n 4 Train.java data/",
      "  tutti run -n 2 --embedded --transport tcp app.jar --epochs 5",
      "  tutti run -n 8 --coordinator head:29400 -J-Xmx4g --class-path 'lib/*' app.Main",
      "  tutti run -n 2 -- ./train.sh --epochs 5"
    })
final class RunCommand extends SettingsCommand {
  private static final Setting<Duration> STOP_TIMEOUT =
      Setting.duration(
          "--stop-timeout",
          "How long copies have between a signal to stop and SIGKILL. Default: 30s.");
  private static final Duration DEFAULT_STOP_TIMEOUT = Duration.ofSeconds(30);

  @Spec private @Nullable CommandSpec spec;

  @Option(
      names = {"-n", "--ranks"},
      required = true,
      paramLabel = "N",
      description = "How many copies. Required.")
  private int size;

  @Option(
      names = "--embedded",
      description = "Gives each copy a worker in its own JVM, in place of a daemon.")
  private boolean embedded;

  @Option(
      names = "--coordinator",
      paramLabel = "HOST:PORT",
      description = "Uses this running cluster, in place of one started for the job.")
  private @Nullable HostPort coordinator;

  @Option(
      names = "--job",
      paramLabel = "NAME",
      description = "The job's name. By default a new one, such as run-1a2b3c4d.")
  private @Nullable String name;

  @Option(
      names = "--max-restarts",
      paramLabel = "K",
      converter = RunCommand.FromZero.class,
      description =
          "Starts a replacement for a copy that fails, at most K times in all. The others call restore().")
  private int maxRestarts;

  @Option(names = "--keep-going", description = "Lets the others go on when a copy fails.")
  private boolean keepGoing;

  @Option(
      names = "--class-path",
      paramLabel = "PATH",
      description = "The jars and folders that the program needs.")
  private String libraries = "";

  @Option(
      names = {"-J", "--java-option"},
      paramLabel = "OPTION",
      description = "An option for each copy's JVM. May be repeated.")
  private List<String> javaOptions = new ArrayList<>();

  @Parameters(
      index = "0",
      paramLabel = "PROGRAM",
      description = "A .java file, a jar or a main class; or, after --, any command.")
  private String program = "";

  @Parameters(
      index = "1..*",
      paramLabel = "ARGS",
      description = "The program's arguments: everything after PROGRAM.")
  private List<String> arguments = new ArrayList<>();

  RunCommand() {
    super(Iterables.concat(List.of(STOP_TIMEOUT), LocalCluster.FLAGS), LogLevel.WARN);
  }

  @Override
  void run(Values values) throws IOException, InterruptedException, ExecutionException {
    RankCommand given = followsDashes() ? givenCommand() : null;
    if (given == null) {
      UserProgram.check(program, libraries);
    }
    if (name != null && name.isBlank()) {
      throw new IllegalArgumentException("--job needs a name");
    }
    if (coordinator != null && !embedded) {
      LocalCluster.refuseFlags(values);
    }
    Duration stopTimeout = values.get(STOP_TIMEOUT).orElse(DEFAULT_STOP_TIMEOUT);
    Signals.allow(stopTimeout);
    Map<String, String> variables = LocalCluster.workerVariables(values, LogLevel.INFO);
    Path scratch = Files.createTempDirectory(TemporaryFolders.folder(), "tutti-run-");
    try (ExecutorService compiler = Executors.newSingleThreadExecutor();
        LocalCluster cluster = new LocalCluster();
        Ranks ranks = new Ranks(scratch, stopTimeout, notice -> tell(values, notice))) {
      Future<RankCommand> command =
          compiler.submit(() -> given != null ? given : javaCommand(values, scratch));
      String job = name != null ? name.strip() : LocalCluster.jobName("run");
      HostPort address = coordinator != null ? coordinator : start(cluster, job, values);
      if (coordinator != null) {
        announce(values, "job %s, coordinator %s".formatted(job, address));
      }
      Supplier<Ranks.Stage> stage =
          maxRestarts == 0
              ? () -> Ranks.Stage.ENDED
              : new JobWatch(address, values.security(), job)::stage;
      variables.put(WorkerOptions.COORDINATOR.variable(), address.toString());
      variables.put("TUTTI_JOB", job);
      if (embedded) {
        variables.put("TUTTI_WORKER", "embedded");
      }
      if (given != null) {
        offerMaster(variables);
      }
      Signals.handle("TSTP", ranks::suspend);
      Signals.handle("CONT", ranks::resume);
      ranks.start(size, command.get(), variables);
      try {
        ranks.await(keepGoing, maxRestarts, stage);
      } catch (InterruptedException stop) {
        ranks.passOn(Signals.received());
        throw stop;
      }
    } finally {
      MoreFiles.deleteRecursively(scratch, RecursiveDeleteOption.ALLOW_INSECURE);
    }
  }

  /** The parser drops a {@code --} that comes before the program. */
  private boolean followsDashes() {
    List<String> words = requireNonNull(spec).commandLine().getParseResult().originalArgs();
    return words.get(words.size() - arguments.size() - 2).equals("--");
  }

  private RankCommand givenCommand() {
    if (!libraries.isEmpty() || !javaOptions.isEmpty()) {
      throw new IllegalArgumentException(
          "--class-path and -J are for a Java program: a command after -- gets only the variables");
    }
    return RankCommand.of(Stream.concat(Stream.of(program), arguments.stream()).toList());
  }

  private RankCommand javaCommand(Values values, Path scratch) throws IOException {
    LogLevel level = values.get(LogLevel.SETTING).orElse(LogLevel.INFO);
    return new RankCommand(
        UserProgram.prepare(program, libraries, scratch).command(javaOptions, level), arguments);
  }

  private HostPort start(LocalCluster cluster, String job, Values values)
      throws IOException, InterruptedException {
    CoordinatorServer started = cluster.start(embedded ? 0 : size, values, LogLevel.INFO);
    announce(
        values,
        "job %s, coordinator %s, status page %s"
            .formatted(job, started.address(), started.pageLink().orElseThrow()));
    return started.address();
  }

  private static void announce(Values values, String line) {
    if (logsText(values)) {
      System.err.println("tutti run: " + line);
    }
  }

  private static void tell(Values values, String notice) {
    if (logsText(values)) {
      System.err.println("tutti run: " + notice);
    } else {
      LoggerFactory.getLogger(RunCommand.class).warn(notice);
    }
  }

  private static boolean logsText(Values values) {
    return values.get(LogFormat.SETTING).orElse(LogFormat.TEXT) == LogFormat.TEXT;
  }

  /** Other counts begin at 1. */
  static final class FromZero implements ITypeConverter<Integer> {
    @Override
    public Integer convert(String text) {
      if (!text.strip().matches("\\d{1,9}")) {
        throw new TypeConversionException("\"" + text + "\" is not a number from 0 to 999999999");
      }
      return Integer.valueOf(text.strip());
    }
  }

  /** PyTorch starts a store of its own there, whatever its back end. */
  private static void offerMaster(Map<String, String> variables) throws IOException {
    if (System.getenv("MASTER_ADDR") == null) {
      variables.put("MASTER_ADDR", "127.0.0.1");
    }
    if (System.getenv("MASTER_PORT") == null) {
      try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
        variables.put("MASTER_PORT", Integer.toString(free.getLocalPort()));
      }
    }
  }
}
