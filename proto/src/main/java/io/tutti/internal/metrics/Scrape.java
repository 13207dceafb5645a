package io.tutti.internal.metrics;

import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Tags;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.util.Map;

/** The series of one request. Each request starts afresh, so a series ends with its subject. */
public final class Scrape {
  final PrometheusMeterRegistry registry = new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);

  Scrape() {}

  /** Adds a series named {@code tutti_NAME_total}. */
  public void counter(String name, String help, Tags tags, Number total) {
    Counter.builder("tutti." + name)
        .description(help)
        .tags(tags)
        .register(registry)
        .increment(total.doubleValue());
  }

  /** Adds a series named {@code tutti_NAME}. */
  public void gauge(String name, String help, Tags tags, Number value) {
    Gauge.builder("tutti." + name, () -> value).description(help).tags(tags).register(registry);
  }

  /** Adds a counter for each value of a label. */
  void counters(String name, String help, Tags tags, String label, Map<String, Long> totals) {
    totals.forEach((key, total) -> counter(name, help, tags.and(label, key), total));
  }

  /** Adds a gauge for each value of a label. */
  void gauges(String name, String help, Tags tags, String label, Map<String, Long> values) {
    values.forEach((key, value) -> gauge(name, help, tags.and(label, key), value));
  }
}
