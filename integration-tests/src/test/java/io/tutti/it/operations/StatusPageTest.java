package io.tutti.it.operations;

import static io.tutti.it.operations.Probes.eventually;
import static io.tutti.it.operations.Probes.get;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.harness.Child;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;

final class StatusPageTest {
  private static final String JOB = "<img src=x onerror=alert(1)> \"train\"";
  private static final Map<String, String> TOKENS =
      Map.of("TUTTI_TOKEN", "cluster-secret", "TUTTI_METRICS_TOKEN", "reader-secret");

  @RegisterExtension final Rig rig = new Rig();
  private Browser browser;

  @Test
  @Timeout(300)
  void followsAJobFromHealthToFailure() throws IOException {
    Child coordinator =
        rig.tutti("coordinator", "--listen", "127.0.0.1:0").env(TOKENS).start().awaitReady();
    List<Child> workers =
        Stream.of("w0", "w1", "w2")
            .map(name -> rig.worker(coordinator, name).env(TOKENS).start())
            .toList();
    browser = new Browser(rig);
    workers.forEach(Child::awaitReady);
    Child job = rig.java25(SteeredJob.class, coordinator.grpc(), JOB).env(TOKENS).start();
    job.awaitOut("running");
    String address = coordinator.ready("metrics");
    jobsAreHiddenWithoutTheToken(address);

    browser.open("http://" + address + "/");
    shows("#login", "This page needs a key.*");
    browser.submit("#token", "a guess");
    shows("#refused", "That key was refused.");
    assertThat(browser.evaluate("document.body.textContent")).doesNotContain("train", "w0");
    browser.submit("#token", "reader-secret");

    shows("#throughput b", "[1-9][\\d.]* .iB/s");
    shows("#live-workers b", "3");
    shows("#jobs", ".* running 0 1 2 1");
    assertThat(browser.text("#jobs .name")).isEqualTo(JOB);
    assertThat(browser.evaluate("document.querySelector('main img')")).isEqualTo("null");
    browser.screenshot("healthy");

    job.send("stall");
    shows("#waits", ".* world 0 2 1 allReduce\\(FLOAT32 x 65536, SUM\\) .*");
    shows("#stragglers tr:nth-child(2)", ".* 1 w1 \\d+% of recent time .*");
    shows("#verdict", "1 job stalled");
    browser.screenshot("stalled");

    workers.get(1).kill();
    shows("#failures", ".*train.*w1.*");
    shows("#live-workers", "Live workers 2 1 lost since the start");
    browser.screenshot("failed");
    assertThat(
            browser
                .evaluate("performance.getEntriesByType('resource').map(r => r.name)")
                .split(",", -1))
        .allMatch(url -> url.startsWith("http://" + address + "/"));

    coordinator.kill();
    shows("#verdict", "The coordinator does not answer");
  }

  @Test
  void withNoSettingsOnlyThePrintedLinkOpensThePage() throws IOException {
    Child up = rig.tutti("up", "--workers", "1", "--listen", "127.0.0.1:0").start();
    browser = new Browser(rig);
    MatchResult link = up.awaitOut("^status page (http://(\\S+)/#key=(\\w+))\n");

    for (String page : List.of("/status.json", "/targets")) {
      assertThat(get(link.group(2) + page).statusCode()).isEqualTo(401);
    }
    assertThat(get(link.group(2) + "/metrics").body()).contains("tutti_coordinator_workers");
    browser.open(link.group(1));
    shows("#live-workers b", "1");
    assertThat(browser.evaluate("location.href")).doesNotContain(link.group(3));
    Child reader =
        rig.tutti("status", "--coordinator", up.grpc()).env("TUTTI_TOKEN", link.group(3)).run();
    assertThat(reader.err()).contains("has another TUTTI_TOKEN");
  }

  private static void jobsAreHiddenWithoutTheToken(String address) {
    eventually("the job's series")
        .until(() -> get(address + "/metrics", "reader-secret").body().contains("train"));
    assertThat(get(address + "/metrics").body()).contains("tutti_ranks{").doesNotContain("train");
    assertThat(get(address + "/metrics", "a guess").statusCode()).isEqualTo(401);
    for (String page : List.of("/status.json", "/targets")) {
      assertThat(get(address + page).statusCode()).isEqualTo(401);
      assertThat(get(address + page, "reader-secret").body()).contains("w0");
    }
    assertThat(get(address + "/healthz").statusCode()).isEqualTo(200);
    assertThat(get(address + "/readyz").statusCode()).isEqualTo(200);
  }

  private void shows(String selector, String regex) {
    eventually(selector).untilAsserted(() -> assertThat(browser.text(selector)).matches(regex));
  }
}
