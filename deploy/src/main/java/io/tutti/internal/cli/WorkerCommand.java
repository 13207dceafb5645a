package io.tutti.internal.cli;

import com.google.common.collect.Iterables;
import io.tutti.internal.logging.LogLevel;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.settings.Values;
import io.tutti.internal.settings.WorkerOptions;
import io.tutti.internal.worker.Worker;
import java.time.Duration;
import java.util.List;
import picocli.CommandLine.Command;

@Command(
    name = "worker",
    description = {
      "Runs a worker daemon, which holds tensors and runs operations.",
      "Prints 'worker ready name=NAME grpc=HOST:PORT data=HOST:PORT metrics=HOST:PORT' once it is"
          + " registered. SIGTERM lets its running ranks finish; SIGINT stops it at once."
    },
    footer = {
      "  tutti worker --coordinator 127.0.0.1:29400",
      "  tutti worker --coordinator head:29400 --name node7 --memory-limit 16GiB"
    })
final class WorkerCommand extends SettingsCommand {
  WorkerCommand() {
    super(
        Iterables.concat(
            List.of(WorkerOptions.COORDINATOR),
            WorkerOptions.IDENTITY,
            WorkerOptions.TUNING,
            List.of(WorkerOptions.DRAIN_TIMEOUT)),
        LogLevel.INFO);
  }

  @Override
  void run(Values values) {
    Duration drainTimeout =
        values.get(WorkerOptions.DRAIN_TIMEOUT).orElse(WorkerOptions.DEFAULT_DRAIN_TIMEOUT);
    try (Worker worker = Worker.start(WorkerOptions.daemon(values))) {
      if (drainTimeout.isPositive()) {
        Signals.onTerminateFirst(() -> worker.drain(drainTimeout));
      }
      WorkerInfo info = worker.info();
      System.out.println(
          "worker ready name=%s grpc=%s data=%s metrics=%s"
              .formatted(
                  info.getName(),
                  info.getGrpcAddress(),
                  info.getDataAddress(),
                  info.getMetricsAddress()));
      Signals.awaitStop();
    }
  }
}
