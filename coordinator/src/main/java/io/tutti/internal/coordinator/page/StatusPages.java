package io.tutti.internal.coordinator.page;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.io.Resources;
import com.google.gson.Gson;
import io.tutti.internal.metrics.MetricsServer;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.HostPort;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/** The pages. Their files hold nothing about the cluster, so only the data needs a key. */
public final class StatusPages {
  private static final String JSON = "application/json";

  private StatusPages() {}

  /** Takes the status, which is absent while the coordinator cannot tell it. */
  public static void addTo(MetricsServer server, Supplier<Optional<ClusterStatus>> status) {
    server.serve("/", "text/html; charset=utf-8", file("status.html"));
    server.serve("/status.css", "text/css; charset=utf-8", file("status.css"));
    server.serve("/status.js", "text/javascript; charset=utf-8", file("status.js"));
    server.serve("/dom.js", "text/javascript; charset=utf-8", file("dom.js"));
    server.serve("/icon.svg", "image/svg+xml", file("icon.svg"));
    server.serveGuarded(
        "/status.json", JSON, () -> status.get().map(now -> json(Overview.of(now))));
    server.serveGuarded("/targets", JSON, () -> status.get().map(now -> json(targets(now))));
  }

  /** Returns the workers in the form of Prometheus's HTTP service discovery. */
  private static List<Map<String, Object>> targets(ClusterStatus status) {
    return status.getWorkersList().stream()
        .map(ClusterStatus.Worker::getInfo)
        .filter(StatusPages::canBeScraped)
        .map(
            worker ->
                Map.of(
                    "targets", List.of(worker.getMetricsAddress()),
                    "labels", Map.of("__meta_tutti_worker", worker.getName())))
        .toList();
  }

  /** In a cluster of several hosts, a loopback address would lead Prometheus to its own. */
  private static boolean canBeScraped(WorkerInfo worker) {
    try {
      return !HostPort.parse(worker.getMetricsAddress()).isLoopback()
          || HostPort.parse(worker.getDataAddress()).isLoopback();
    } catch (IllegalArgumentException servesNoMetrics) {
      return false;
    }
  }

  private static String json(Object value) {
    return new Gson().toJson(value);
  }

  private static String file(String name) {
    try {
      return Resources.toString(Resources.getResource(StatusPages.class, name), UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
