package io.tutti.internal.cli;

import io.tutti.internal.coordinator.server.CoordinatorServer;
import io.tutti.internal.logging.LogLevel;
import io.tutti.internal.settings.CoordinatorOptions;
import io.tutti.internal.settings.Values;
import picocli.CommandLine.Command;

@Command(
    name = "coordinator",
    description = {
      "Runs the coordinator, which knows the workers, jobs and groups.",
      "Prints 'coordinator ready grpc=HOST:PORT metrics=HOST:PORT' once it serves. To listen"
          + " beyond loopback, set TUTTI_TOKEN to one secret on every service and client."
    },
    footer = {
      "  tutti coordinator",
      "  tutti coordinator --listen 0.0.0.0:29400 --state redis://db:6379/tutti"
    })
final class CoordinatorCommand extends SettingsCommand {
  CoordinatorCommand() {
    super(CoordinatorOptions.ALL, LogLevel.INFO);
  }

  @Override
  void run(Values values) {
    try (var coordinator = CoordinatorServer.start(CoordinatorOptions.standalone(values))) {
      System.out.println(readyLine(coordinator));
      Signals.awaitStop();
    }
  }

  static String readyLine(CoordinatorServer coordinator) {
    return "coordinator ready grpc=%s metrics=%s"
        .formatted(coordinator.address(), coordinator.metricsAddress().orElseThrow());
  }
}
