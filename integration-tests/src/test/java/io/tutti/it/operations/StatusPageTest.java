package io.tutti.it.operations;

import static io.tutti.it.operations.Probes.eventually;
import static io.tutti.it.operations.Probes.get;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.Cluster;
import io.tutti.Job;
import io.tutti.Op;
import io.tutti.ReduceOp;
import io.tutti.Tutti;
import io.tutti.internal.rpc.Security;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;

@Tag("namespaces") // for Chromium's sandbox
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
    shows("#jobs", ".* running 0 1 2 .*");
    assertThat(browser.text("#jobs .name")).isEqualTo(JOB);
    assertThat(browser.evaluate("document.querySelector('main img')")).isEqualTo("null");
    browser.screenshots("healthy");

    job.send("slow");
    shows("#suspects", ".* 1 is a straggler: it holds up the job.*");
    shows("#verdict", "1 straggler");
    assertThat(rig.tutti("status", "--coordinator", coordinator.grpc()).env(TOKENS).succeed().out())
        .contains("is a straggler");
    job.send("steady");
    shows("#suspects", ".* 1 has caught up.*");
    shows("#verdict", "Healthy");

    job.send("stall");
    shows("#waits", ".* world 0 2 1 allReduce\\(FLOAT32 x 65536, SUM\\), collective \\d+ .*");
    shows(
        "#suspects tr:nth-child(2)",
        ".* 1 is late: the waits lead here %s on .* w1".formatted(job.pid()));
    shows("#verdict", "1 job stalled");
    browser.screenshots("stalled");

    workers.get(1).kill();
    shows("#failures", ".*train.*w1.*");
    shows("#verdict", "1 worker lost 1 job failed");
    shows("#workers tr:nth-child(2)", "w1 lost .* it died.*");
    browser.screenshots("killed-worker");
    workers.forEach(Child::kill);
    shows("#verdict", "3 workers lost 1 job failed No workers");
    assertThat(
            browser
                .evaluate("performance.getEntriesByType('resource').map(r => r.name)")
                .split(",", -1))
        .allMatch(url -> url.startsWith("http://" + address + "/"));

    coordinator.kill();
    shows("#verdict", "The coordinator does not answer");
  }

  @Test
  @Timeout(300)
  void failuresComeFirstAndOutlastARestartOfTheCoordinator() throws IOException {
    Child coordinator =
        rig.coordinator(
            "--state", "file:" + rig.folder(), "--metrics", "127.0.0.1:" + Rig.freePort());
    Daemons daemons = rig.daemons(coordinator, 2);
    browser = new Browser(rig);
    browser.open(
        "http://"
            + coordinator.ready("metrics")
            + "/#key="
            + Security.fromEnvironment(Map.of()).readerKey());
    try (Cluster cluster = Tutti.connect(daemons.address())) {
      Endings.mismatch(cluster, "resnet-finetune");
      shows(
          "main > :first-child",
          "Failures .* resnet-finetune \\w{6} failed .*20\\d\\d.* ranks disagree.*");
      browser.screenshots("mismatch");

      browser.evaluate(
          "getSelection().selectAllChildren(document.querySelector('#failures .name'))");
      Endings.timeout(cluster, "resnet-finetune");
      shows(
          "#failures",
          ".* resnet-finetune (\\w{6}) failed .* timed out .* resnet-finetune (?!\\1)\\w{6} failed .*");
      assertThat(browser.evaluate("getSelection()")).isEqualTo("resnet-finetune");
      browser.screenshots("timeout");

      try (Job _ = cluster.createJob("sweep-17", 2)) {
        rig.tutti(
                "cancel",
                "sweep-17",
                "--reason",
                "wrong <b>data</b> set",
                "--coordinator",
                daemons.address())
            .succeed();
      }
      shows("#failures tr:nth-child(2)", "sweep-17 \\w+ cancelled .* wrong <b>data</b> set");
      browser.screenshots("cancel");

      Endings.healed(cluster, daemons.address(), "long-training");
      shows("#failures tr:nth-child(2)", "long-training \\w+ mended .* its disk is full");
      shows("#jobs tr:nth-child(2)", "long-training \\w+ finished .*");
      browser.screenshots("healed");

      // Traffic from before the restart must not show as a burst after it.
      try (Job job = cluster.createJob("busy", 2)) {
        job.run(world -> world.allReduce(new float[4 << 20], ReduceOp.SUM));
      }
      eventually("a report")
          .until(
              () ->
                  coordinator
                      .get("/metrics")
                      .contains("operation=\"allreduce\",worker=\"w1\"} 1.6"));
      daemons.workers().forEach(Child::pause);
      coordinator.kill();
      shows("#notice", "The coordinator has not answered for [2-9] s\\. What follows is from .*");
      shows("#throughput b", "–");
      browser.screenshots("silent");
      coordinator.restart();
      shows("#notice", "The coordinator restarted \\d+ s ago\\.");
      shows("#verdict", "2 workers out of touch 2 jobs failed");
      shows("#throughput b", "–");
      browser.screenshots("restarted");
      daemons.workers().forEach(Child::resume);
      eventually("a rate").until(() -> browser.text("#throughput b"), rate -> !rate.equals("–"));
      assertThat(browser.text("#throughput b")).isEqualTo("0 B/s");

      for (int run = 0; run < 25; run++) {
        var _ =
            cluster
                .createJob("hung-" + run, run == 0 ? 100 : 2)
                .rank(0)
                .submit(Op.barrier("never"));
      }
      shows("#verdict", "2 jobs failed 25 jobs stalled");
      shows("#running-jobs b", "25");
      shows("#waits", ".* 15 16 and 83 more .* and 5 more, which .*");
      shows("#failures", ".* ranks disagree.*");
      assertThat(browser.evaluate("document.querySelectorAll('#jobs .badge.warn').length"))
          .isEqualTo("26");
      assertThat(
              browser.evaluate(
                  "(scrollTo(0, 2000), document.querySelector('header').getBoundingClientRect().top)"))
          .isEqualTo("0");
    }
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
