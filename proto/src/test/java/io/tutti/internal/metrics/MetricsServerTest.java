package io.tutti.internal.metrics;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.proto.WorkerMetrics;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Security;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

final class MetricsServerTest {
  private final Map<String, WorkerMetrics> workers = new ConcurrentHashMap<>();
  private final AtomicBoolean ready = new AtomicBoolean();
  private final HttpClient client =
      HttpClient.newBuilder().proxy(HttpClient.Builder.NO_PROXY).build();
  private final MetricsServer server =
      MetricsServer.start(
          HostPort.parse("[::1]:0"),
          "--metrics",
          Security.random(),
          scrape -> WorkerMeters.addTo(scrape, workers),
          ready::get);

  @AfterEach
  void stop() {
    server.close();
  }

  @Test
  void aWorkersTotalsBecomeSeriesThatEndWithIt() throws Exception {
    workers.put(
        "w",
        WorkerMetrics.newBuilder()
            .addOperations(
                WorkerMetrics.Operation.newBuilder()
                    .setName("allreduce")
                    .setCalls(6)
                    .setBytes(48)
                    .setNanos(500_000_000)
                    .addAllLatencyBuckets(List.of(1L, 2L, 3L)))
            .putErrors("timeout", 2)
            .putTransportBytes("shm", 24)
            .putPaths("short", 5)
            .putMemoryBytes("cuda:0", 10)
            .putMemoryLimitBytes("cuda:0", 20)
            .setRanks(4)
            .build());

    String labels = "{operation=\"allreduce\",worker=\"w\"";
    assertThat(send("GET", "/metrics").body().lines().filter(line -> !line.startsWith("#")))
        .containsExactlyInAnyOrder(
            "tutti_build_info{version=\"" + Protocol.release() + "\"} 1",
            "tutti_operations_total" + labels + "} 6.0",
            "tutti_operation_bytes_total" + labels + "} 48.0",
            "tutti_operation_duration_seconds_bucket" + labels + ",le=\"4.0E-6\"} 1",
            "tutti_operation_duration_seconds_bucket" + labels + ",le=\"1.6E-5\"} 3",
            "tutti_operation_duration_seconds_bucket" + labels + ",le=\"+Inf\"} 6",
            "tutti_operation_duration_seconds_count" + labels + "} 6",
            "tutti_operation_duration_seconds_sum" + labels + "} 0.5",
            "tutti_errors_total{kind=\"timeout\",worker=\"w\"} 2.0",
            "tutti_transport_bytes_total{transport=\"shm\",worker=\"w\"} 24.0",
            "tutti_paths_total{path=\"short\",worker=\"w\"} 5.0",
            "tutti_memory_bytes{device=\"cuda:0\",worker=\"w\"} 10.0",
            "tutti_memory_limit_bytes{device=\"cuda:0\",worker=\"w\"} 20.0",
            "tutti_ranks{worker=\"w\"} 4.0");

    workers.clear();
    assertThat(send("GET", "/metrics").body()).doesNotContain("worker=");
  }

  @Test
  void aWorkersNameStaysALabel() throws Exception {
    workers.put("a\"} 1\n\\", WorkerMetrics.getDefaultInstance());

    assertThat(send("GET", "/metrics/").body()).contains("{worker=\"a\\\"} 1\\n\\\\\"} 0.0");
  }

  @Test
  void probesAnswerAndNothingCanBeWritten() throws Exception {
    assertThat(send("HEAD", "/healthz").statusCode()).isEqualTo(200);
    assertThat(send("GET", "/readyz").statusCode()).isEqualTo(503);
    ready.set(true);
    assertThat(send("GET", "/readyz").statusCode()).isEqualTo(200);
    assertThat(send("POST", "/metrics").statusCode()).isEqualTo(405);
    assertThat(send("GET", "/other").statusCode()).isEqualTo(404);
  }

  @Test
  void aGuardedPageIsShutUntilReadersAreAdmitted() throws Exception {
    server.serveGuarded("/jobs", "text/plain", () -> Optional.of("train"));

    assertThat(send("GET", "/jobs").statusCode()).isEqualTo(401);
  }

  private HttpResponse<String> send(String method, String path) throws Exception {
    HttpRequest request =
        HttpRequest.newBuilder(URI.create("http://" + server.address() + path))
            .method(method, HttpRequest.BodyPublishers.noBody())
            .build();
    return client.send(request, HttpResponse.BodyHandlers.ofString());
  }
}
