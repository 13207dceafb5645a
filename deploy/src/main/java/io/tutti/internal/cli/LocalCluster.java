package io.tutti.internal.cli;

import io.tutti.internal.coordinator.server.CoordinatorServer;
import io.tutti.internal.launch.Daemons;
import io.tutti.internal.logging.LogFormat;
import io.tutti.internal.logging.LogLevel;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.settings.CoordinatorOptions;
import io.tutti.internal.settings.Setting;
import io.tutti.internal.settings.Values;
import io.tutti.internal.settings.WorkerOptions;
import io.tutti.internal.worker.WorkerSettings;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The cluster that a command starts for one job: a coordinator in this process, and daemons. */
final class LocalCluster implements AutoCloseable {
  /** The flags of such a command. The other settings reach the cluster as variables. */
  static final List<Setting<?>> FLAGS = List.of(WorkerOptions.TRANSPORT, WorkerOptions.ALGORITHMS);

  private static final HostPort ANY_LOOPBACK_PORT = new HostPort("127.0.0.1", 0);

  private final Daemons daemons = Daemons.forOneJob();
  private @Nullable CoordinatorServer coordinator;

  /** Returns the coordinator, once every daemon is ready. */
  CoordinatorServer start(int workers, Values values, LogLevel workerLogLevel)
      throws IOException, InterruptedException {
    Map<String, String> variables = workerVariables(values, workerLogLevel);
    // With a time given they practise first. Beside the job, that would slow its first seconds.
    variables.putIfAbsent(
        WorkerOptions.WARM_UP.variable(), WorkerSettings.DEFAULT_WARM_UP.toSeconds() + "s");
    coordinator =
        CoordinatorServer.start(
            CoordinatorOptions.embedded(ANY_LOOPBACK_PORT, values).withMetrics(ANY_LOOPBACK_PORT));
    daemons.start(workers, coordinator.address(), variables);
    return coordinator;
  }

  @Override
  public void close() {
    daemons.close();
    if (coordinator != null) {
      coordinator.close();
    }
  }

  /**
   * Returns the variables that hand the user's settings and secret to workers in other processes.
   */
  static Map<String, String> workerVariables(Values values, LogLevel defaultLogLevel) {
    Map<String, String> variables = new HashMap<>(values.asVariables(WorkerOptions.TUNING));
    LogLevel level = values.get(LogLevel.SETTING).orElse(defaultLogLevel);
    variables.put(LogLevel.SETTING.variable(), level.name());
    variables.putAll(values.asVariables(List.of(LogFormat.SETTING)));
    variables.putAll(values.security().forChildren());
    return variables;
  }

  /** Refuses flags that could not reach daemons that are running already. */
  static void refuseFlags(Values values) {
    for (Setting<?> setting : FLAGS) {
      if (values.hasFlag(setting)) {
        throw new IllegalArgumentException(
            setting.flag() + " cannot change the workers of --coordinator: give it to them");
      }
    }
  }

  /** Returns a name that no other job has. */
  static String jobName(String purpose) {
    return "%s-%08x".formatted(purpose, (int) Protocol.randomId());
  }
}
