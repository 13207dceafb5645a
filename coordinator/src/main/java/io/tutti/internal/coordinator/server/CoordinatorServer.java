package io.tutti.internal.coordinator.server;

import io.tutti.internal.coordinator.persistence.StateStorage;
import io.tutti.internal.coordinator.persistence.StorageException;
import io.tutti.internal.coordinator.state.Events;
import io.tutti.internal.coordinator.state.StateMachine;
import io.tutti.internal.metrics.MetricsServer;
import io.tutti.internal.proto.DescribeResponse;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.RpcServer;
import io.tutti.internal.rpc.Security;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Optional;

/** A running coordinator. */
public final class CoordinatorServer implements AutoCloseable {
  private final String linkKey = "%016x%016x".formatted(Protocol.randomId(), Protocol.randomId());
  private final EventLoop loop;
  private final RpcServer rpc;
  private final Optional<MetricsServer> metrics;

  /**
   * Loads the state and starts serving.
   *
   * @throws FailureException if an address or the state cannot be used
   */
  public static CoordinatorServer start(CoordinatorSettings settings) {
    return start(settings, "--listen");
  }

  /** Starts serving at an address that errors attribute to this setting, not to --listen. */
  public static CoordinatorServer start(CoordinatorSettings settings, String listenFlag) {
    return new CoordinatorServer(settings, listenFlag);
  }

  private CoordinatorServer(CoordinatorSettings settings, String listenFlag) {
    Security security = settings.security();
    // Before the state is touched.
    InetSocketAddress bound = security.checkListen(settings.listen(), listenFlag);
    Events events = new Events();
    loop = load(settings, events);
    loop.start();
    MetricsServer.Readers readers =
        (key, onThisHost) ->
            Security.matches(key, linkKey) || security.admitsReader(key, onThisHost);
    Optional<MetricsServer> started = Optional.empty();
    try {
      started =
          settings.metrics().map(at -> ClusterMetrics.serve(at, security, readers, loop, events));
      Services services =
          new Services(
              loop,
              DescribeResponse.newBuilder()
                  .setListensBeyondLoopback(!bound.getAddress().isLoopbackAddress())
                  .build());
      rpc =
          RpcServer.start(
              settings.listen(), listenFlag, security, services.coordinator(), services.store());
    } catch (RuntimeException e) {
      started.ifPresent(MetricsServer::close);
      loop.close();
      throw e;
    }
    metrics = started;
    loop.onServingChange(rpc::setServing);
  }

  public HostPort address() {
    return rpc.address();
  }

  public Optional<HostPort> metricsAddress() {
    return metrics.map(MetricsServer::address);
  }

  /**
   * Returns a link that opens the status page. Links end up in logs, so its key permits only
   * reading, and ends with this coordinator. A browser sends no fragment to any server.
   */
  public Optional<String> pageLink() {
    return metricsAddress().map(address -> "http://" + address + "/#key=" + linkKey);
  }

  /**
   * Waits until no job has a running rank. Returns false if the limit passes first, the coordinator
   * stops serving, or the thread is interrupted.
   */
  public boolean awaitIdle(Duration limit) {
    // Even a limit of zero leaves the loop time to look.
    Duration patience = Duration.ofSeconds(2);
    return loop.<Boolean>await((machine, reply) -> reply.send(machine.isIdle()), patience)
            .orElse(false)
        || loop.await(StateMachine::whenIdle, limit).orElse(false);
  }

  /** Stops serving, and blames no worker or rank for it: a restart finds them as they were. */
  @Override
  public void close() {
    loop.close();
    rpc.close();
    metrics.ifPresent(MetricsServer::close);
  }

  private static EventLoop load(CoordinatorSettings settings, Events events) {
    StateStorage storage = null;
    try {
      storage = settings.state().open();
      return new EventLoop(storage, settings.limits(), settings.liveness(), events);
    } catch (StorageException e) {
      if (storage != null) {
        storage.close();
      }
      throw new FailureException(String.valueOf(e.getMessage()), e);
    }
  }
}
