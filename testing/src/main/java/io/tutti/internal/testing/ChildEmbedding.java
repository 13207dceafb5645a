package io.tutti.internal.testing;

import com.google.protobuf.InvalidProtocolBufferException;
import io.tutti.TuttiException;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.remote.RemoteWorker;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.spi.ProcessEmbedding;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.spi.WorkerBackend;
import java.time.Duration;
import java.util.Base64;
import java.util.Map;

/** Each service in a JVM of its own, which ends with this one. */
public final class ChildEmbedding implements ProcessEmbedding {
  @Override
  public Coordinator startCoordinator(HostPort listen, Map<String, String> environment) {
    ServiceProcess process = new ServiceProcess(environment, "coordinator", listen.toString());
    return new ChildCoordinator(process, HostPort.parse(process.awaitReady()));
  }

  @Override
  public WorkerBackend startWorker(
      String name, HostPort coordinator, Map<String, String> environment) {
    ServiceProcess process =
        new ServiceProcess(environment, "worker", coordinator.toString(), name);
    String description = process.awaitReady();
    try {
      WorkerInfo info = WorkerInfo.parseFrom(Base64.getDecoder().decode(description));
      return new ChildDaemon(
          process, RemoteWorker.connect(info, Security.fromEnvironment(environment)));
    } catch (InvalidProtocolBufferException | RuntimeException e) {
      process.close();
      throw new TuttiException(
          "worker " + name + " has started, but cannot be used: " + e.getMessage(), e);
    }
  }

  private record ChildCoordinator(ServiceProcess process, HostPort address) implements Coordinator {
    @Override
    public boolean awaitIdle(Duration limit) {
      return process.ask(limit.toString()).filter(Boolean::parseBoolean).isPresent();
    }

    @Override
    public void close() {
      process.close();
    }
  }

  private record ChildDaemon(ServiceProcess process, RemoteWorker connection)
      implements WorkerBackend {
    @Override
    public WorkerInfo info() {
      return connection.info();
    }

    @Override
    public RankBackend attach(String job, int rank, long rankId) {
      return connection.attach(job, rank, rankId);
    }

    @Override
    public void close() {
      try (process) {
        connection.close();
      }
    }
  }
}
