package io.tutti.internal.embedding;

import io.tutti.internal.coordinator.server.CoordinatorServer;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.settings.CoordinatorOptions;
import io.tutti.internal.settings.Values;
import io.tutti.internal.settings.WorkerOptions;
import io.tutti.internal.spi.Embedding;
import io.tutti.internal.spi.WorkerBackend;
import io.tutti.internal.worker.Worker;
import java.time.Duration;
import java.util.Map;

/** The services in the caller's JVM, set up by the variables that their commands read. */
public final class ServerEmbedding implements Embedding {
  /** What chooses the address of an embedded coordinator, which has no flags. */
  private static final String LISTEN_SETTINGS = "MASTER_ADDR and MASTER_PORT (or TUTTI_PORT)";

  @Override
  public Coordinator startCoordinator(HostPort listen, Map<String, String> environment) {
    Values values = new Values(environment, Map.of());
    return new Running(
        CoordinatorServer.start(CoordinatorOptions.embedded(listen, values), LISTEN_SETTINGS));
  }

  @Override
  public WorkerBackend startWorker(
      String name, HostPort coordinator, Map<String, String> environment) {
    Values values = new Values(environment, Map.of());
    return Worker.start(WorkerOptions.embedded(name, coordinator, values));
  }

  private record Running(CoordinatorServer server) implements Coordinator {
    @Override
    public HostPort address() {
      return server.address();
    }

    @Override
    public boolean awaitIdle(Duration limit) {
      return server.awaitIdle(limit);
    }

    @Override
    public void close() {
      server.close();
    }
  }
}
