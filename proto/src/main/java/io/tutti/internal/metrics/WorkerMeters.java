package io.tutti.internal.metrics;

import io.micrometer.core.instrument.Tags;
import io.tutti.internal.proto.WorkerMetrics;
import java.util.Map;

/** Turns workers' totals into series. */
public final class WorkerMeters {
  private WorkerMeters() {}

  public static void addTo(Scrape scrape, Map<String, WorkerMetrics> byName) {
    byName.forEach((name, totals) -> addTo(scrape, name, totals));
    DurationHistogram.addTo(scrape.registry, byName);
  }

  private static void addTo(Scrape scrape, String name, WorkerMetrics totals) {
    Tags worker = Tags.of("worker", name);
    for (WorkerMetrics.Operation each : totals.getOperationsList()) {
      Tags tags = worker.and("operation", each.getName());
      scrape.counter("operations", "Calls that succeeded.", tags, each.getCalls());
      scrape.counter(
          "operation.bytes", "Tensor bytes of the calls that succeeded.", tags, each.getBytes());
    }
    scrape.counters("errors", "Calls that failed.", worker, "kind", totals.getErrorsMap());
    scrape.counters(
        "transport.bytes",
        "Tensor bytes received.",
        worker,
        "transport",
        totals.getTransportBytesMap());
    String paths = "Times that a call or its data took each path.";
    scrape.counters("paths", paths, worker, "path", totals.getPathsMap());
    scrape.gauges(
        "memory.bytes", "Tensor memory held.", worker, "device", totals.getMemoryBytesMap());
    String limit = "The most tensor memory that may be held.";
    scrape.gauges("memory.limit.bytes", limit, worker, "device", totals.getMemoryLimitBytesMap());
    scrape.gauge("ranks", "Ranks hosted.", worker, totals.getRanks());
  }
}
