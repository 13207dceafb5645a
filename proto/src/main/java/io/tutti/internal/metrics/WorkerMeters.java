package io.tutti.internal.metrics;

import io.micrometer.core.instrument.Tags;
import io.tutti.internal.proto.WorkerMetrics;
import java.util.Map;
import java.util.function.BiConsumer;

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
    label(
        worker,
        "kind",
        totals.getErrorsMap(),
        (tags, calls) -> scrape.counter("errors", "Calls that failed.", tags, calls));
    label(
        worker,
        "transport",
        totals.getTransportBytesMap(),
        (tags, bytes) -> scrape.counter("transport.bytes", "Tensor bytes received.", tags, bytes));
    label(
        worker,
        "path",
        totals.getPathsMap(),
        (tags, times) ->
            scrape.counter("paths", "Times that a call or its data took each path.", tags, times));
    label(
        worker,
        "device",
        totals.getMemoryBytesMap(),
        (tags, bytes) -> scrape.gauge("memory.bytes", "Tensor memory held.", tags, bytes));
    label(
        worker,
        "device",
        totals.getMemoryLimitBytesMap(),
        (tags, bytes) ->
            scrape.gauge(
                "memory.limit.bytes", "The most tensor memory that may be held.", tags, bytes));
    scrape.gauge("ranks", "Ranks hosted.", worker, totals.getRanks());
  }

  private static void label(
      Tags worker, String label, Map<String, Long> values, BiConsumer<Tags, Long> series) {
    values.forEach((key, value) -> series.accept(worker.and(label, key), value));
  }
}
