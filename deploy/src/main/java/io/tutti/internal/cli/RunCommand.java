package io.tutti.internal.cli;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.tutti.internal.coordinator.server.CoordinatorServer;
import io.tutti.internal.launch.Ranks;
import io.tutti.internal.launch.UserProgram;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.settings.LogFormat;
import io.tutti.internal.settings.LogLevel;
import io.tutti.internal.settings.Values;
import io.tutti.internal.settings.WorkerOptions;
import java.io.IOException;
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
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "run",
    description = {
      "Runs N copies of a program, each a rank of one job.",
      "Each calls Tutti.init() to join. Their output passes through in whole lines, and the command"
          + " fails if one of them does."
    },
    footer = {
      "  tutti run -n 4 Train.java data/",
      "  tutti run -n 2 --embedded --transport tcp app.jar --epochs 5",
      "  tutti run -n 8 --coordinator head:29400 -J-Xmx4g app.jar"
    })
final class RunCommand extends SettingsCommand {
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

  @Option(names = "--keep-going", description = "Lets the others go on when a copy fails.")
  private boolean keepGoing;

  @Option(
      names = "--class-path",
      paramLabel = "PATH",
      description = "The jars and folders that the program needs, besides Tutti's.")
  private String libraries = "";

  @Option(
      names = {"-J", "--java-option"},
      paramLabel = "OPTION",
      description = "An option for each copy's JVM. May be repeated.")
  private List<String> javaOptions = new ArrayList<>();

  @Parameters(index = "0", paramLabel = "PROGRAM", description = "A .java file, or a jar.")
  private Path file = Path.of("");

  @Parameters(
      index = "1..*",
      paramLabel = "ARGS",
      description = "The program's arguments: everything after PROGRAM.")
  private List<String> arguments = new ArrayList<>();

  RunCommand() {
    super(LocalCluster.FLAGS, LogLevel.WARN);
  }

  @Override
  void run(Values values) throws IOException, InterruptedException, ExecutionException {
    UserProgram.check(file);
    if (coordinator != null && !embedded) {
      LocalCluster.refuseFlags(values);
    }
    Map<String, String> variables = LocalCluster.workerVariables(values, LogLevel.INFO);
    Path scratch = Files.createTempDirectory("tutti-run-");
    try (ExecutorService compiler = Executors.newSingleThreadExecutor();
        LocalCluster cluster = new LocalCluster();
        Ranks ranks = new Ranks()) {
      Future<UserProgram> program =
          compiler.submit(() -> UserProgram.prepare(file, libraries, scratch));
      String job = LocalCluster.jobName("run");
      HostPort address = coordinator != null ? coordinator : start(cluster, job, values);
      variables.put(WorkerOptions.COORDINATOR.variable(), address.toString());
      variables.put("TUTTI_JOB", job);
      if (embedded) {
        variables.put("TUTTI_WORKER", "embedded");
      }
      ranks.start(size, program.get(), arguments, rankOptions(values), variables);
      ranks.await(keepGoing);
    } finally {
      MoreFiles.deleteRecursively(scratch, RecursiveDeleteOption.ALLOW_INSECURE);
    }
  }

  private HostPort start(LocalCluster cluster, String job, Values values)
      throws IOException, InterruptedException {
    // Practice would take the cores from ranks that are starting, for a job that may be short.
    CoordinatorServer started =
        cluster.start(embedded ? 0 : size, values, LogLevel.INFO, Duration.ZERO);
    if (values.get(LogFormat.SETTING).orElse(LogFormat.TEXT) == LogFormat.TEXT) {
      System.err.printf(
          "tutti run: job %s, coordinator %s, status page %s%n",
          job, started.address(), started.pageLink().orElseThrow());
    }
    return started.address();
  }

  private List<String> rankOptions(Values values) {
    List<String> options = new ArrayList<>();
    options.add(
        "-D" + LogLevel.PROPERTY + "=" + values.get(LogLevel.SETTING).orElse(LogLevel.INFO));
    options.addAll(javaOptions);
    return options;
  }
}
