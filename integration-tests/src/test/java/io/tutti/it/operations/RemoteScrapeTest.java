package io.tutti.it.operations;

import static io.tutti.it.operations.Probes.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.harness.Child;
import io.tutti.it.harness.Host;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Reads a coordinator's metrics port from another host. */
@Tag("namespaces")
final class RemoteScrapeTest {
  private static final String PAGES = "10.0.0.1:29401";
  private static final String KEY = "for readers";
  private static final Map<String, String> CLUSTER =
      Map.of("TUTTI_TOKEN", "ab".repeat(32), "TUTTI_COORDINATOR", "10.0.0.1:29400");

  @RegisterExtension final Rig rig = new Rig();
  private Host near;
  private Host far;

  @BeforeEach
  void makeHosts() {
    List<Host> hosts = Host.pair(rig);
    near = hosts.getFirst();
    far = hosts.getLast();
  }

  @Test
  void prometheusSeesJobsThroughTlsAndPlainHttpIsToldWhyItDoesNot() throws IOException {
    coordinator().start().awaitReady();
    Child worker = tutti("worker", "--listen=10.0.0.1:0", "--metrics=10.0.0.1:0").start();
    startPrometheus();
    worker.awaitReady();
    near.on(rig.java25(SteeredJob.class, "10.0.0.1:29400", "train")).env(CLUSTER).start();

    holds("tutti_job_stall_seconds{job_name='train'}");
    holds("up{job='tutti-workers'} == 1");
    assertThat(plain(near, "/metrics")).contains("train");
    assertThat(plain(far, "/metrics"))
        .contains("tutti_ranks{", "Use https")
        .doesNotContain("train")
        .endsWith("200");
    for (String page : List.of("/", "/status.json", "/targets")) {
      assertThat(plain(far, page)).contains("Use https").endsWith("403");
    }
    for (String probe : List.of("/healthz", "/readyz")) {
      assertThat(plain(far, probe)).endsWith("200");
    }
    assertThat(curl(far, "--insecure", "https://" + PAGES + "/status.json")).endsWith("401");
    assertThat(rig.folder().resolve("authority.pem")).content().doesNotContain("PRIVATE KEY");
  }

  @Test
  void withoutEncryptionTheKeyIsEnough() {
    coordinator().env("TUTTI_ENCRYPT", "false").start().awaitReady();

    assertThat(plain(far, "/status.json")).endsWith("200");
    assertThat(curl(far, "http://" + PAGES + "/status.json")).endsWith("401");
  }

  @Test
  void theUsersOwnCertificateIsShownAndNoneIsAskedFor() {
    String certificate = rig.folder().resolve("own.pem").toString();
    String key = rig.folder().resolve("own.key").toString();
    rig.command(Project.tool("openssl", "openssl").toString(), "req", "-x509", "-noenc")
        .args("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=head")
        .args("-addext", "subjectAltName=IP:10.0.0.1", "-keyout", key, "-out", certificate)
        .succeed();
    coordinator()
        .env(Map.of("TUTTI_TLS_CERT", certificate, "TUTTI_TLS_KEY", key))
        .env(Map.of("TUTTI_TLS_CA", certificate, "TUTTI_TLS_MUTUAL", "true"))
        .start()
        .awaitReady();

    assertThat(
            curl(
                far,
                "--cacert",
                certificate,
                "--oauth2-bearer",
                KEY,
                "https://" + PAGES + "/targets"))
        .endsWith("200");
  }

  /** Only the address and the pace differ from what is shipped. */
  private void startPrometheus() throws IOException {
    Path shipped = Project.root().resolve("deploy/prometheus");
    tutti("credentials", "reader", rig.folder().resolve("reader.key").toString()).succeed();
    tutti("credentials", "authority", rig.folder().resolve("authority.pem").toString()).succeed();
    rig.write("rules.yml", Files.readString(shipped.resolve("rules.yml")));
    String configuration =
        Files.readString(shipped.resolve("remote.yml"))
            .replace("head.example.org:29401", PAGES)
            .replace("interval: 5s", "interval: 2s");
    far.on(rig.command(Project.tool("prometheus", "prometheus").toString()))
        .args("--config.file=" + rig.write("remote.yml", configuration))
        .args("--storage.tsdb.path=" + rig.folder().resolve("series"))
        .args("--web.listen-address=127.0.0.1:9090")
        .start()
        .awaitErr("Server is ready");
  }

  private void holds(String expression) {
    String api = "http://127.0.0.1:9090/api/v1/query";
    eventually(expression)
        .until(
            () -> curl(far, "--data-urlencode", "query=" + expression, api).contains("\"value\""));
  }

  private Launch coordinator() {
    return tutti("coordinator", "--listen=0.0.0.0:29400", "--metrics=0.0.0.0:29401")
        .env("TUTTI_METRICS_TOKEN", KEY);
  }

  private Launch tutti(String... arguments) {
    return near.on(rig.tutti(arguments)).env(CLUSTER);
  }

  private String plain(Host from, String path) {
    return curl(from, "--oauth2-bearer", KEY, "http://" + PAGES + path);
  }

  /** Returns the body, followed by the status. */
  private String curl(Host from, String... arguments) {
    return from.on(rig.command(Project.tool("curl", "curl").toString()))
        .args("--silent", "--show-error", "--noproxy", "*", "--write-out", "%{http_code}")
        .args(arguments)
        .succeed()
        .out();
  }
}
