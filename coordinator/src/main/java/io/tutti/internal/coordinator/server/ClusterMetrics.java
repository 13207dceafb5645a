package io.tutti.internal.coordinator.server;

import static java.util.stream.Collectors.toMap;

import com.google.common.base.Suppliers;
import io.micrometer.core.instrument.Tags;
import io.tutti.internal.coordinator.page.StatusPages;
import io.tutti.internal.coordinator.state.Census;
import io.tutti.internal.coordinator.state.Events;
import io.tutti.internal.metrics.MetricsServer;
import io.tutti.internal.metrics.Scrape;
import io.tutti.internal.metrics.WorkerMeters;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Security;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Supplier;

/** The coordinator's metrics port: every worker's last report, its own meters, and its pages. */
final class ClusterMetrics {
  private static final Duration PATIENCE = Duration.ofSeconds(2);

  /** Lets pages that are open together share one walk through the state. */
  private static final Duration STATUS_LIFETIME = Duration.ofMillis(100);

  private ClusterMetrics() {}

  static MetricsServer serve(
      HostPort address,
      Security security,
      MetricsServer.Readers readers,
      EventLoop loop,
      Events events) {
    Supplier<Optional<ClusterStatus>> status =
        Suppliers.memoizeWithExpiration(
            () -> loop.await((machine, reply) -> reply.send(machine.status()), PATIENCE),
            STATUS_LIFETIME);
    MetricsServer server =
        MetricsServer.start(
            address, "--metrics", security, scrape -> addTo(scrape, loop, events), loop::isServing);
    server.admit(readers, () -> status.get().orElse(ClusterStatus.getDefaultInstance()));
    StatusPages.addTo(server, status);
    return server;
  }

  private static void addTo(Scrape scrape, EventLoop loop, Events events) {
    Census now =
        loop.<Census>await((machine, reply) -> reply.send(machine.census()), PATIENCE)
            .orElse(Census.EMPTY);
    WorkerMeters.addTo(
        scrape,
        now.workers().stream()
            .filter(ClusterStatus.Worker::hasMetrics)
            .collect(toMap(each -> each.getInfo().getName(), ClusterStatus.Worker::getMetrics)));
    for (String state : List.of("live", "draining", "disconnected")) {
      long count = now.workers().stream().filter(each -> each.getState().equals(state)).count();
      scrape.gauge(
          "coordinator.workers", "Workers that are registered.", Tags.of("state", state), count);
    }
    scrape.gauge(
        "coordinator.lost.workers",
        "Daemons that were lost in the last hour, and are not back.",
        Tags.empty(),
        now.lostWorkers());
    for (String state : List.of("forming", "running", "degraded")) {
      int count = Collections.frequency(now.jobStates(), state);
      scrape.gauge("coordinator.jobs", "Jobs that have not ended.", Tags.of("state", state), count);
    }
    Tags none = Tags.empty();
    scrape.gauge("coordinator.ranks", "Ranks that are running.", none, now.ranks());
    scrape.gauge("coordinator.groups", "Groups that are open.", none, now.groups());
    scrape.gauge(
        "coordinator.store.bytes", "The size of all jobs' stores.", none, now.storeBytes());
    scrape.gauge(
        "coordinator.serving",
        "1 while the state can be stored, and otherwise 0.",
        none,
        loop.isServing() ? 1 : 0);
    for (Events.Kind kind : Events.Kind.values()) {
      String name = "coordinator." + kind.name().toLowerCase(Locale.ROOT).replace('_', '.');
      scrape.counter(name, kind.help, none, events.total(kind));
    }
  }
}
