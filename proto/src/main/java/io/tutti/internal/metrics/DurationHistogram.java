package io.tutti.internal.metrics;

import static java.util.stream.Collectors.toMap;

import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import io.prometheus.metrics.model.registry.Collector;
import io.prometheus.metrics.model.snapshots.ClassicHistogramBuckets;
import io.prometheus.metrics.model.snapshots.HistogramSnapshot;
import io.prometheus.metrics.model.snapshots.HistogramSnapshot.HistogramDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.tutti.internal.proto.WorkerMetrics;
import io.tutti.internal.proto.WorkerMetrics.Operation;
import java.util.List;
import java.util.Map;

/**
 * The one metric that goes to the registry beneath Micrometer's: workers report buckets that are
 * counted already, and Micrometer's histograms take only single samples. As gauges, the buckets
 * would be no histogram to Prometheus.
 */
final class DurationHistogram {
  private DurationHistogram() {}

  static void addTo(PrometheusMeterRegistry registry, Map<String, WorkerMetrics> byWorkerName) {
    HistogramSnapshot.Builder histogram =
        HistogramSnapshot.builder()
            .name("tutti_operation_duration_seconds")
            .help("How long calls took, waiting for other ranks included.");
    byWorkerName.forEach(
        (name, worker) ->
            worker.getOperationsList().stream()
                // Most operations are never called, and their buckets would be most of a scrape.
                .filter(each -> each.getCalls() > 0 && each.getLatencyBucketsCount() > 0)
                .collect(
                    toMap(Operation::getName, each -> series(name, each), (first, second) -> first))
                .values()
                .forEach(histogram::dataPoint));
    registry.getPrometheusRegistry().register((Collector) histogram::build);
  }

  private static HistogramDataPointSnapshot series(String worker, Operation operation) {
    List<Long> counts = operation.getLatencyBucketsList();
    ClassicHistogramBuckets.Builder buckets = ClassicHistogramBuckets.builder();
    for (int i = 0; i < counts.size(); i++) {
      double endSeconds =
          i == counts.size() - 1 ? Double.POSITIVE_INFINITY : Math.pow(4, i + 1) / 1e6;
      buckets.bucket(endSeconds, Math.max(0, counts.get(i)));
    }
    return HistogramDataPointSnapshot.builder()
        .labels(Labels.of("worker", worker, "operation", operation.getName()))
        .sum((double) operation.getNanos() / 1e9)
        .classicHistogramBuckets(buckets.build())
        .build();
  }
}
