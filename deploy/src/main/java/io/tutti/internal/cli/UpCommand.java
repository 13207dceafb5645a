package io.tutti.internal.cli;

import com.google.common.collect.Iterables;
import io.tutti.TuttiException;
import io.tutti.internal.coordinator.server.CoordinatorServer;
import io.tutti.internal.launch.Daemons;
import io.tutti.internal.logging.LogLevel;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.settings.CoordinatorOptions;
import io.tutti.internal.settings.HostOptions;
import io.tutti.internal.settings.Values;
import io.tutti.internal.settings.WorkerOptions;
import java.io.IOException;
import java.util.Map;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "up",
    description = {
      "Runs a coordinator and worker daemons on this machine, until interrupted.",
      "Prints their ready lines, a link to the status page, and then 'cluster ready grpc=HOST:PORT"
          + " workers=N'. --listen and --metrics are the coordinator's."
    },
    footer = {
      "  tutti up --workers 4",
      "  tutti up --workers 2 --transport tcp --memory-limit 1GiB"
    })
final class UpCommand extends SettingsCommand {
  @Option(
      names = "--workers",
      paramLabel = "N",
      description = "How many daemons. Default: one for two cores, from 2 to 8.")
  private int workers = Math.max(2, HostOptions.suitableDaemons());

  UpCommand() {
    super(Iterables.concat(CoordinatorOptions.ALL, WorkerOptions.TUNING), LogLevel.INFO);
  }

  @Override
  void run(Values values) throws IOException {
    Map<String, String> variables = LocalCluster.workerVariables(values, LogLevel.INFO);
    try (var coordinator = CoordinatorServer.start(CoordinatorOptions.temporary(values));
        var daemons = Daemons.standing()) {
      System.out.println(CoordinatorCommand.readyLine(coordinator));
      HostPort address = coordinator.address();
      daemons.start(workers, address, variables).forEach(System.out::println);
      System.out.println("status page " + coordinator.pageLink().orElseThrow());
      System.out.println("cluster ready grpc=" + address + " workers=" + workers);
      for (int alive = workers; alive > 0; alive--) {
        Daemons.End end = daemons.awaitEnd();
        if (Signals.stopRequested()) {
          return;
        }
        System.err.println("tutti up: " + end);
      }
      throw new TuttiException("no worker is left");
    } catch (InterruptedException stop) {
      // This is how the command ends normally.
    }
  }
}
