package io.tutti.internal.coordinator.server;

import static java.util.stream.Collectors.toMap;

import com.google.common.base.Suppliers;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.tutti.internal.coordinator.page.StatusPages;
import io.tutti.internal.coordinator.state.Census;
import io.tutti.internal.coordinator.state.Events;
import io.tutti.internal.metrics.MetricsServer;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.WorkerMetrics;
import io.tutti.internal.rpc.HostPort;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;

/** The coordinator's metrics port: every worker's last report, its own meters, and its pages. */
final class ClusterMetrics {
  private static final Duration PATIENCE = Duration.ofSeconds(2);

  /** Long enough for the gauges of one scrape to share a census. */
  private static final Duration CENSUS_LIFETIME = Duration.ofMillis(100);

  private final Supplier<Census> census;
  private final Supplier<Optional<ClusterStatus>> status;

  private ClusterMetrics(EventLoop loop) {
    census =
        Suppliers.memoizeWithExpiration(
            () ->
                loop.<Census>await((machine, reply) -> reply.send(machine.census()), PATIENCE)
                    .orElse(Census.EMPTY),
            CENSUS_LIFETIME);
    status =
        Suppliers.memoizeWithExpiration(
            () -> loop.await((machine, reply) -> reply.send(machine.status()), PATIENCE),
            CENSUS_LIFETIME);
  }

  static MetricsServer serve(
      HostPort address, MetricsServer.Readers readers, EventLoop loop, Events events) {
    ClusterMetrics metrics = new ClusterMetrics(loop);
    MetricsServer server =
        MetricsServer.start(address, "--metrics", metrics::byWorkerName, loop::isServing);
    server.admit(readers);
    server.showJobs(() -> metrics.status.get().orElse(ClusterStatus.getDefaultInstance()));
    StatusPages.addTo(server, metrics.status, () -> events.total(Events.Kind.WORKER_DEATHS));
    MeterRegistry registry = server.registry();
    metrics.registerGauges(registry);
    Gauge.builder("tutti.coordinator.serving", () -> loop.isServing() ? 1 : 0)
        .description("1 while the state can be stored, and otherwise 0.")
        .register(registry);
    for (Events.Kind kind : Events.Kind.values()) {
      String name = "tutti.coordinator." + kind.name().toLowerCase(Locale.ROOT).replace('_', '.');
      FunctionCounter.builder(name, events, counts -> (double) counts.total(kind))
          .description(kind.help)
          .register(registry);
    }
    return server;
  }

  private Map<String, WorkerMetrics> byWorkerName() {
    return census.get().workers().stream()
        .collect(toMap(worker -> worker.getInfo().getName(), ClusterStatus.Worker::getMetrics));
  }

  private void registerGauges(MeterRegistry registry) {
    for (String state : List.of("live", "draining", "disconnected")) {
      gauge(
              "workers",
              "Workers that are registered.",
              now -> now.workers().stream().filter(w -> w.getState().equals(state)).count())
          .tag("state", state)
          .register(registry);
    }
    for (String state : List.of("forming", "running", "degraded")) {
      gauge(
              "jobs",
              "Jobs that have not ended.",
              now -> Collections.frequency(now.jobStates(), state))
          .tag("state", state)
          .register(registry);
    }
    gauge("ranks", "Ranks that are running.", Census::ranks).register(registry);
    gauge("groups", "Groups that are open.", Census::groups).register(registry);
    gauge("store.bytes", "The size of all jobs' stores.", Census::storeBytes).register(registry);
  }

  private Gauge.Builder<?> gauge(String name, String help, ToLongFunction<Census> value) {
    return Gauge.builder("tutti.coordinator." + name, () -> value.applyAsLong(census.get()))
        .description(help);
  }
}
