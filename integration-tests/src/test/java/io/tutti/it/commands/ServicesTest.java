package io.tutti.it.commands;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.tutti.Cluster;
import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Op;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import io.tutti.Tutti;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Pattern;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The two services, and the commands that use a running cluster. */
final class ServicesTest {
  private static final String ADDRESS = "127\\.0\\.0\\.1:[1-9]\\d*";
  private static final Duration PATIENCE = Duration.ofSeconds(60);

  @RegisterExtension static final Rig rig = new Rig();
  private static Daemons daemons;

  @BeforeAll
  static void startCluster() {
    daemons = rig.daemons(2);
  }

  @Test
  void eachPrintsItsReadyLineAndNothingElse() {
    assertThat(daemons.coordinator().out())
        .matches("coordinator ready grpc=%1$s metrics=%1$s\n".formatted(ADDRESS));
    assertThat(daemons.worker(1).out())
        .matches("worker ready name=w1 grpc=%1$s data=%1$s metrics=%1$s\n".formatted(ADDRESS));
  }

  @Test
  void bothServeMetricsWithRealCounts() {
    try (Cluster cluster = Tutti.connect(daemons.address());
        Job job = cluster.createJob("counted", 2)) {
      // No other test here reduces to a root.
      job.run(
          world -> {
            Tensor tensor = world.allocate(DType.FLOAT32, 250);
            for (int call = 0; call < 7; call++) {
              world.reduce(tensor, ReduceOp.SUM, 0);
            }
          });
    }

    for (Child service : List.of(daemons.worker(0), daemons.coordinator())) {
      await()
          .atMost(PATIENCE)
          .untilAsserted(
              () -> {
                String page = service.get("/metrics");
                assertThat(sample(page, "tutti_operations_total")).containsExactly(7.0);
                assertThat(sample(page, "tutti_operation_bytes_total")).containsExactly(7000.0);
                assertThat(page.lines()).allMatch(line -> line.matches("(# \\w+ )?tutti_.*"));
              });
    }
  }

  @Test
  void statusShowsWhoWaitsForWhom() {
    try (Cluster cluster = Tutti.connect(daemons.address());
        Job job = cluster.createJob("late \"job\"", 2)) {
      Group early = job.rank(0);
      CompletableFuture<Void> waiting = early.submit(Op.barrier());

      JsonObject status =
          await().atMost(PATIENCE).until(this::status, s -> !s.getAsJsonArray("stalls").isEmpty());
      String tables = rig.status(daemons);
      job.rank(1).barrier();
      waiting.join();

      assertThat(status.getAsJsonArray("workers")).hasSize(2);
      JsonObject stall = status.getAsJsonArray("stalls").get(0).getAsJsonObject();
      assertThat(stall.get("job").getAsString()).isEqualTo("late \"job\"");
      assertThat(stall.get("rank").getAsInt()).isZero();
      assertThat(stall.get("waiting_for").toString()).isEqualTo("[1]");
      assertThat(tables)
          .containsPattern("w1 +live .*" + daemons.worker(1).grpc())
          .containsPattern("late \"job\" +\\d+ +running +2/2")
          .containsPattern("late \"job\" +world +0 +1 .*barrier");
    }
  }

  @Test
  void statusSaysWhenNoCoordinatorAnswers() throws IOException {
    try (Socket deaf = new Socket()) {
      deaf.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
      String address = "127.0.0.1:" + deaf.getLocalPort();

      Child status = rig.tutti("status", "--coordinator", address).run();

      assertThat(status.exitCode()).isEqualTo(1);
      assertThat(status.err()).contains(address, "--coordinator").hasLineCount(1);
    }
  }

  @Test
  void benchCannotChooseARunningClustersTransport() {
    Child bench = rig.tutti("bench", "--coordinator", daemons.address(), "--transport=tcp").run();

    assertThat(bench.exitCode()).isEqualTo(2);
    assertThat(bench.err()).contains("--transport cannot change");
  }

  @Test
  void theClientClassPathServesJava17() {
    assertThat(Project.clientClassPath()).doesNotContain("tutti-services");

    Child driver = rig.java17(Driver.class, daemons.address()).succeed();

    assertThat(driver.out()).isEqualTo("17 [3.0, 3.0]\n");
    assertThat(driver.err()).isEmpty();
  }

  @Test
  void theEmbeddedClassPathNeedsJava25AndSaysSo() {
    String classPath = rig.tutti("classpath", "--embedded").succeed().out().strip();
    String program =
        rig.write(
                "Local.java",
                """
                class Local {
                  public static void main(String[] arguments) {
                    try (var cluster = io.tutti.Tutti.local(2); var job = cluster.createJob("j", 2)) {
                      System.out.println(job.map(world -> world.rank()));
                    }
                  }
                }
                """)
            .toString();

    Child on25 = rig.command(Project.java25Home() + "/bin/java", "-cp", classPath, program).start();
    Child on17 = rig.command(Project.java17Home() + "/bin/java", "-cp", classPath, program).run();

    assertThat(on25.exitCode()).isZero();
    assertThat(on25.out()).isEqualTo("[0, 1]\n");
    assertThat(on17.err()).contains("TuttiException", "Java 25");
  }

  @Test
  void runAndBenchUseARunningCluster() {
    Child run =
        rig.tutti("run", "-n", "2", "--coordinator", daemons.address(), Programs.sum(rig))
            .succeed();
    Child bench =
        rig.tutti("bench", "--coordinator", daemons.address(), "--ops", "gather", "--sizes", "8")
            .succeed();

    assertThat(run.out().lines()).containsExactlyInAnyOrder("0 of 2: 3 []", "1 of 2: 3 []");
    assertThat(bench.out()).containsPattern("gather +8 B .* ok");
    assertThat(daemons.worker(0).get("/metrics")).contains("\"gather\"");
  }

  @Test
  void aPortInUseIsNamedWithItsFlag() throws IOException {
    try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      String address = "127.0.0.1:" + taken.getLocalPort();
      Child coordinator = rig.tutti("coordinator", "--listen", address).start();
      Child worker = rig.worker(daemons.coordinator(), "clash", "--data", address).start();

      assertThat(coordinator.exitCode()).isEqualTo(1);
      assertThat(coordinator.err()).contains(taken.getLocalPort() + "", "--listen").hasLineCount(1);
      assertThat(worker.exitCode()).isEqualTo(1);
      assertThat(worker.err()).contains(taken.getLocalPort() + "", "--data").doesNotContain("\tat");
    }
  }

  private JsonObject status() {
    Child status =
        rig.tutti("status", "--json").env("TUTTI_COORDINATOR", daemons.address()).succeed();
    return JsonParser.parseString(status.out()).getAsJsonObject();
  }

  /** Returns the values that a metric has for reductions on worker w0. */
  private static List<Double> sample(String page, String metric) {
    return Pattern.compile(metric + "\\{(?=.*\"reduce\")(?=.*\"w0\").*} (\\S+)")
        .matcher(page)
        .results()
        .map(sample -> Double.parseDouble(sample.group(1)))
        .toList();
  }
}
