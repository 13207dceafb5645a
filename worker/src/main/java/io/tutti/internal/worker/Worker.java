package io.tutti.internal.worker;

import io.tutti.TuttiException;
import io.tutti.internal.metrics.MetricsServer;
import io.tutti.internal.metrics.WorkerMeters;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.rpc.ForkMark;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Hosts;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.RpcServer;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.spi.WorkerBackend;
import io.tutti.internal.worker.engine.Engine;
import io.tutti.internal.worker.link.LinkSettings;
import io.tutti.internal.worker.memory.SharedFolder;
import io.tutti.internal.worker.service.WorkerService;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.time.Duration;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentLinkedDeque;
import jdk.net.ExtendedSocketOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A worker, registered with its coordinator. The same class is a daemon or embedded. */
public final class Worker implements WorkerBackend {
  private static final Logger log = LoggerFactory.getLogger(Worker.class);
  private static final int ACCEPT_BACKLOG = 1024;

  private final WorkerSettings settings;

  /** What has been started, the latest first. */
  private final Deque<AutoCloseable> parts;

  private final Registration registration;
  private final Endpoints endpoints;
  private final Engine engine;
  private volatile WorkerInfo info;

  /** Returns once the worker is registered and, if its settings say so, warm. */
  public static Worker start(WorkerSettings settings) {
    Deque<AutoCloseable> parts = new ConcurrentLinkedDeque<>();
    try {
      Worker worker = new Worker(settings, parts);
      worker.serve();
      return worker;
    } catch (IOException e) {
      closeAll(parts);
      throw new TuttiException("worker " + settings.name() + " cannot start: " + e.getMessage(), e);
    } catch (RuntimeException e) {
      closeAll(parts);
      throw e instanceof FailureException known ? Failures.toException(known.failure()) : e;
    }
  }

  private Worker(WorkerSettings settings, Deque<AutoCloseable> parts) throws IOException {
    this.settings = settings;
    this.parts = parts;
    long id = Protocol.randomId();
    registration =
        keep(
            new Registration(settings.coordinator(), settings.security(), settings.startTimeout()));
    endpoints = new Endpoints(settings, registration);
    HostPort data = endpoints.listen(settings.data());
    ServerSocketChannel server = keep(ServerSocketChannel.open());
    server.setOption(ExtendedSocketOptions.TCP_KEEPCOUNT, ForkMark.KEEP_COUNT);
    int port = bind(server, data);
    SharedFolder.sweep();
    SharedFolder folder = keep(new SharedFolder(id));
    removeAtExit(folder);
    List<String> offered = endpoints.offered(data.withPort(port), settings.advertiseData());
    var links =
        new LinkSettings(
            id,
            settings.name(),
            folder,
            settings.tcpOnly(),
            settings.security(),
            registration::liveness);
    engine = keep(new Engine(settings.engine(), links, server, registration::departed));
    info =
        WorkerInfo.newBuilder()
            .setId(id)
            .setName(settings.name())
            .setHostId(Hosts.id())
            .setTcpOnly(settings.tcpOnly())
            .setAlgorithms(settings.algorithms())
            .setCpus(Runtime.getRuntime().availableProcessors())
            .setMaxRanks(settings.engine().maxRanks())
            .addAllDevices(engine.devices())
            .setDataAddress(offered.getFirst())
            .addAllOtherDataAddresses(offered.subList(1, offered.size()))
            .build();
  }

  private int bind(ServerSocketChannel server, HostPort address) throws IOException {
    InetSocketAddress bound = settings.security().checkListen(address, "--data");
    try {
      server.bind(bound, ACCEPT_BACKLOG);
    } catch (IOException e) {
      throw address.cannotListen("--data", e);
    }
    return ((InetSocketAddress) server.getLocalAddress()).getPort();
  }

  private void removeAtExit(SharedFolder folder) {
    Thread hook = new Thread(folder::close, "tutti-remove-files");
    Runtime.getRuntime().addShutdownHook(hook);
    keep(() -> Runtime.getRuntime().removeShutdownHook(hook));
  }

  private void serve() {
    WorkerInfo.Builder served = info.toBuilder();
    if (settings.servesClients()) {
      int maxOperations = settings.engine().maxOperationsInFlight();
      WorkerService service = keep(new WorkerService(this, registration::liveness, maxOperations));
      RpcServer server =
          keep(
              RpcServer.start(
                  endpoints.listen(settings.listen()), "--listen", settings.security(), service));
      List<String> offered = endpoints.offered(server.address(), settings.advertiseListen());
      served
          .setGrpcAddress(offered.getFirst())
          .addAllOtherGrpcAddresses(offered.subList(1, offered.size()));
      // Clients should hear why their ranks end, so these stop again before the server does.
      keep(service);
      keep(engine);
    }
    if (settings.metrics() != null) {
      MetricsServer server =
          keep(
              MetricsServer.start(
                  settings.metrics(),
                  "--metrics",
                  settings.security(),
                  scrape -> WorkerMeters.addTo(scrape, Map.of(settings.name(), engine.metrics())),
                  () -> registration.isConnected() && !engine.isDraining()));
      served.setMetricsAddress(endpoints.all(server.address()).getFirst().toString());
    }
    info = served.build();
    boolean meetsOtherHosts = !HostPort.parse(info.getDataAddress()).isLoopback();
    Practice.Caller caller =
        settings.servesClients() ? Practice.Caller.REMOTE : Practice.Caller.JAVA;
    WarmUp warmUp =
        keep(
            new WarmUp(
                WarmUp.sessions(settings.tcpOnly(), meetsOtherHosts, caller), settings.warmUp()));
    if (settings.waitsForWarmUp()) {
      warmUp.await();
    }
    registration.start(info, engine);
  }

  private <T extends AutoCloseable> T keep(T part) {
    parts.push(part);
    return part;
  }

  @Override
  public WorkerInfo info() {
    return info;
  }

  @Override
  public RankBackend attach(String job, int rank, long rankId) {
    return engine.attach(job, rank, rankId);
  }

  /** Takes no new ranks, and waits for the present ones to end, up to the limit. */
  public void drain(Duration limit) {
    registration.beginDraining();
    try {
      engine.drain(limit);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  @Override
  public synchronized void close() {
    closeAll(parts);
  }

  private static void closeAll(Deque<AutoCloseable> parts) {
    for (AutoCloseable part = parts.poll(); part != null; part = parts.poll()) {
      try {
        part.close();
      } catch (Exception e) {
        log.debug("a part of the worker did not close", e);
      }
    }
  }
}
