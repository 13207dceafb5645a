package io.tutti.it.operations;

import static io.tutti.it.operations.Probes.eventually;
import static io.tutti.it.operations.Probes.findAll;
import static io.tutti.it.operations.Probes.get;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.partitioningBy;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonElement;
import com.google.gson.JsonParser;
import io.tutti.Cluster;
import io.tutti.Job;
import io.tutti.Tutti;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;

final class PrometheusTest {
  private static final String CONFIGURATION = "deploy/prometheus/prometheus.yml";

  @RegisterExtension final Rig rig = new Rig();
  private String prometheus;

  @Test
  void theShippedFilesPassPromtool() throws IOException {
    promtool("check", "config", "--lint-fatal", install(read(CONFIGURATION))).succeed();
    promtool("check", "config", "--syntax-only", "deploy/container/prometheus.yml").succeed();
    promtool("test", "rules", "deploy/prometheus/rules.test.yml").succeed();

    assertThat(findAll("alertname: (\\w+)$", read("deploy/prometheus/rules.test.yml")))
        .containsExactlyInAnyOrderElementsOf(
            findAll("alert: (\\w+)", read("deploy/prometheus/rules.yml")));
  }

  @Test
  @Timeout(300)
  void watchesAClusterWithASlowRankAndThenADeadWorker() throws IOException {
    Child coordinator = rig.coordinator();
    startPrometheus(coordinator);
    Daemons daemons = rig.daemons(coordinator, 3);
    Child job = rig.java25(SteeredJob.class, daemons.address(), "train").start();
    job.send("slow");

    holds("count(up{job='tutti-workers', worker=~'w[012]'} == 1) == 3");
    holds("sum(tutti_ranks) == 3"); // so nothing is counted twice
    holds(
        "tutti_rank_straggling_ratio{job_name='train', rank='1', worker='w1'} > 0.3"
            + " and on () max(tutti_rank_straggling_ratio{rank!='1'}) < 0.1");
    holds(
        "topk(1, rate(tutti_rank_awaited_seconds_total[10s])) and"
            + " tutti_rank_awaited_seconds_total{rank='1'}");
    Map<Boolean, List<String>> needsAFailure =
        shippedQueries().stream()
            .collect(partitioningBy(query -> query.contains("tutti_job_failure")));
    needsAFailure.get(false).forEach(this::holds);
    String whileRunning = coordinator.getWithKey("/metrics");
    assertThat(daemons.worker(0).get("/readyz")).isEqualTo("ready\n");

    job.send("end");
    assertThat(job.exitCode()).isZero();
    eventually("the end of the job's series")
        .until(() -> !coordinator.getWithKey("/metrics").contains("train"));

    daemons.worker(0).terminate();
    holds("tutti_coordinator_workers{state='live'} == 2 and on () count(tutti_ranks) == 2");
    assertThat(coordinator.get("/metrics")).contains("tutti_coordinator_worker_deaths_total 0");
    assertThat(query("ALERTS{alertstate='firing'}")).isEmpty();

    daemons.worker(2).kill();
    holds("ALERTS{alertname='TuttiWorkerLost', alertstate='firing'}");
    assertThat(coordinator.getWithKey("/targets"))
        .contains("\"w1\"")
        .doesNotContain("\"w0\"", "\"w2\"");

    try (Cluster cluster = Tutti.connect(daemons.address());
        Job doomed = cluster.createJob("doomed", 1)) {
      doomed.rank(0).abort(new ArithmeticException("it has diverged"));
    }
    needsAFailure.get(true).forEach(this::holds);
    holds("ALERTS{alertname='TuttiJobFailed', job_name='doomed'}");
    metricsAreAsDocumented(whileRunning, coordinator.getWithKey("/metrics"));
  }

  /** Only the address and the pace differ from what is shipped. */
  private void startPrometheus(Child coordinator) throws IOException {
    String configuration =
        read(CONFIGURATION)
            .replace("127.0.0.1:29401", coordinator.ready("metrics"))
            .replace("interval: 5s", "interval: 2s");
    Child server =
        rig.command(Project.tool("prometheus", "prometheus").toString())
            .args("--config.file=" + install(configuration))
            .args("--storage.tsdb.path=" + rig.folder().resolve("series"))
            .args("--web.listen-address=127.0.0.1:0")
            .start();
    prometheus = server.awaitErr("\"Listening on\" address=(\\S+)\n").group(1);
    server.awaitErr("Server is ready");
  }

  /** Writes a configuration beside the files that it names, and returns its path. */
  private String install(String configuration) throws IOException {
    rig.write("rules.yml", read("deploy/prometheus/rules.yml"));
    rig.tutti("credentials", "reader", rig.folder().resolve("reader.key").toString()).succeed();
    return rig.write("prometheus.yml", configuration).toString();
  }

  /** Returns the dashboard's queries, and what each rule compares with its threshold. */
  private static List<String> shippedQueries() throws IOException {
    List<String> queries =
        new ArrayList<>(
            findAll("expr: (.*?)( (>|==) [\\d.]+)?$", read("deploy/prometheus/rules.yml")));
    JsonElement dashboard = JsonParser.parseString(read("deploy/grafana/dashboard.json"));
    for (JsonElement panel : dashboard.getAsJsonObject().getAsJsonArray("panels")) {
      for (JsonElement target : panel.getAsJsonObject().getAsJsonArray("targets")) {
        queries.add(
            target.getAsJsonObject().get("expr").getAsString().replaceAll("\\$__\\w+", "1m"));
      }
    }
    assertThat(queries).hasSizeGreaterThan(20);
    return queries;
  }

  private void metricsAreAsDocumented(String... scrapes) throws IOException {
    List<String> documented = findAll("^\\| `(tutti_\\w+` \\| \\w+)", read("docs/metrics.md"));
    assertThat(documented.stream().map(row -> row.replace("` |", "")))
        .containsExactlyInAnyOrderElementsOf(
            Set.copyOf(findAll("^# TYPE (.*)", String.join("", scrapes))));
    for (String scrape : scrapes) {
      String file = rig.write("scrape.txt", scrape).toString();
      promtool("check", "metrics").prefix("bash", "-c", "\"$@\" <\"$0\"", file).succeed();
    }
  }

  private void holds(String expression) {
    eventually(expression).until(() -> !query(expression).isEmpty());
  }

  private List<JsonElement> query(String expression) {
    var response = get(prometheus + "/api/v1/query?query=" + URLEncoder.encode(expression, UTF_8));
    assertThat(response.statusCode()).as("%s: %s", expression, response.body()).isEqualTo(200);
    return JsonParser.parseString(response.body())
        .getAsJsonObject()
        .getAsJsonObject("data")
        .getAsJsonArray("result")
        .asList();
  }

  private Launch promtool(String... arguments) {
    return rig.command(Project.tool("promtool", "prometheus").toString()).args(arguments);
  }

  private static String read(String path) throws IOException {
    return Files.readString(Project.root().resolve(path));
  }
}
