package io.tutti.internal.cli;

import com.google.common.collect.Iterables;
import io.tutti.internal.launch.Daemons;
import io.tutti.internal.logging.LogLevel;
import io.tutti.internal.settings.HostOptions;
import io.tutti.internal.settings.Values;
import io.tutti.internal.settings.WorkerOptions;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import picocli.CommandLine.Command;

@Command(
    name = "workers",
    description = {
      "Runs as many worker daemons as suit this host's cores, and restarts any that ends.",
      "Prints their ready lines. Each daemon adds its number to --name, and ten times that to every"
          + " port. They share the memory limits equally. SIGTERM lets"
          + " their running ranks finish; SIGINT stops them at once."
    },
    footer = {
      "  tutti workers --coordinator head:29400",
      "  tutti workers --coordinator head:29400 --daemons 4 --listen 0.0.0.0:29410"
    })
final class WorkersCommand extends SettingsCommand {
  /** Keeps a daemon that cannot start from being started without rest. */
  private static final Duration RESTART_DELAY = Duration.ofSeconds(2);

  WorkersCommand() {
    super(
        Iterables.concat(
            List.of(WorkerOptions.COORDINATOR, HostOptions.DAEMONS),
            WorkerOptions.IDENTITY,
            WorkerOptions.TUNING,
            List.of(WorkerOptions.DRAIN_TIMEOUT)),
        LogLevel.INFO);
  }

  @Override
  void run(Values values) throws IOException {
    var settings = HostOptions.daemons(values, LocalCluster.workerVariables(values, LogLevel.INFO));
    try (var daemons = Daemons.standing()) {
      daemons.start(settings).forEach(System.out::println);
      Signals.onTerminateFirst(daemons::drain);
      while (true) {
        Daemons.End end = daemons.awaitEnd();
        Thread.sleep(RESTART_DELAY);
        if (daemons.restart(end)) {
          System.err.println("tutti workers: " + end + ", and has been started again");
        }
      }
    } catch (InterruptedException stop) {
      // This is how the command ends normally.
    }
  }
}
