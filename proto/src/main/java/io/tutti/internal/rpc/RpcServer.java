package io.tutti.internal.rpc;

import io.grpc.BindableService;
import io.grpc.Server;
import io.grpc.ServerInterceptors;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.netty.shaded.io.netty.channel.epoll.Epoll;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollChannelOption;
import io.grpc.protobuf.services.HealthStatusManager;
import io.grpc.protobuf.services.ProtoReflectionServiceV1;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * A gRPC server with health, reflection and the token check. Health alone is open to anyone.
 *
 * <p>Handlers run on the network's threads, so they must never block.
 */
public final class RpcServer implements AutoCloseable {
  private static final long CLOSING_GRACE_MILLIS = 250;

  private final Server server;
  private final HealthStatusManager health;
  private final HostPort address;

  private RpcServer(Server server, HealthStatusManager health, HostPort address) {
    this.server = server;
    this.health = health;
    this.address = address;
  }

  /**
   * Starts serving.
   *
   * @param flag the setting that chose the address, for error messages
   * @throws FailureException if the address is refused, or cannot be bound
   */
  public static RpcServer start(
      HostPort listen, String flag, Security security, BindableService... services) {
    InetSocketAddress bound = security.checkListen(listen, flag);
    HealthStatusManager health = new HealthStatusManager();
    NettyServerBuilder builder =
        NettyServerBuilder.forAddress(bound, Doorkeeper.credentials(security))
            .directExecutor()
            .keepAliveTime(2 * Channels.KEEPALIVE_SECONDS, TimeUnit.SECONDS)
            .keepAliveTimeout(Channels.KEEPALIVE_TIMEOUT_SECONDS, TimeUnit.SECONDS)
            .permitKeepAliveTime(Channels.KEEPALIVE_SECONDS / 2, TimeUnit.SECONDS)
            .permitKeepAliveWithoutCalls(true)
            .maxInboundMessageSize(Protocol.MAX_MESSAGE_BYTES)
            .addService(health.getHealthService());
    if (Epoll.isAvailable()) {
      builder.withChildOption(EpollChannelOption.TCP_KEEPCNT, ForkMark.KEEP_COUNT);
    }
    List<BindableService> guarded = new ArrayList<>(List.of(services));
    guarded.add(ProtoReflectionServiceV1.newInstance());
    TokenCheck check = new TokenCheck(security);
    for (BindableService service : guarded) {
      builder.addService(ServerInterceptors.intercept(service, check));
    }
    Server server = builder.build();
    try {
      server.start();
    } catch (IOException e) {
      server.shutdownNow();
      throw listen.cannotListen(flag, e);
    }
    RpcServer started = new RpcServer(server, health, listen.withPort(server.getPort()));
    started.setServing(true);
    return started;
  }

  /** Returns the address asked for, with the port that was bound. */
  public HostPort address() {
    return address;
  }

  /** Sets what the health service answers, for the server and for each of its services. */
  public void setServing(boolean serving) {
    ServingStatus status = serving ? ServingStatus.SERVING : ServingStatus.NOT_SERVING;
    health.setStatus(HealthStatusManager.SERVICE_NAME_ALL_SERVICES, status);
    server.getServices().forEach(s -> health.setStatus(s.getServiceDescriptor().getName(), status));
  }

  /** Lets answers that are on their way leave, and then cancels the calls that remain. */
  @Override
  public void close() {
    if (!server.isShutdown()) {
      health.enterTerminalState();
    }
    try {
      if (!server.shutdown().awaitTermination(CLOSING_GRACE_MILLIS, TimeUnit.MILLISECONDS)) {
        server.shutdownNow().awaitTermination(2, TimeUnit.SECONDS);
      }
    } catch (InterruptedException e) {
      server.shutdownNow();
      Thread.currentThread().interrupt();
    }
  }
}
