package io.tutti.it.operations;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.tutti.Cluster;
import io.tutti.Job;
import io.tutti.Tutti;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Rig;
import java.time.Instant;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

final class JsonLogTest {
  private static final String JOB = "a \"quoted\" {} job";

  @RegisterExtension final Rig rig = new Rig();

  @Test
  void everyLineIsAnObjectAndAFailureCarriesItsJobAndRank() {
    Child coordinator = rig.coordinator("--log-format", "json");
    Child worker =
        rig.worker(coordinator, "w0").env("TUTTI_LOG_FORMAT", "json").start().awaitReady();
    try (Cluster cluster = Tutti.connect(coordinator.grpc());
        Job job = cluster.createJob(JOB, 1)) {
      job.rank(0).barrier();
      assertThat(coordinator.err()).as("a healthy coordinator's log").isEmpty();
      worker.kill();
      coordinator.awaitErr("failed.*\n");
    }

    assertThat(lines(coordinator).getFirst().get("message").getAsString()).contains("w0", "lost");
    JsonObject failure = lines(coordinator).get(1);
    assertThat(failure.get("job").getAsString()).isEqualTo(JOB);
    assertThat(failure.get("rank").getAsString()).isEqualTo("0");
    assertThat(failure.get("level").getAsString()).isEqualTo("info");
    assertThat(failure.get("message").getAsString()).contains(JOB, "rank 0 failed", "w0");
    assertThat(Instant.parse(failure.get("time").getAsString())).isBeforeOrEqualTo(Instant.now());
    assertThat(worker.err()).as("a healthy worker's log").isEmpty();
  }

  @Test
  void aLineThatIsAboutNoJobNamesNone() {
    Child coordinator = rig.coordinator();
    Child worker =
        rig.worker(coordinator, "w0").env("TUTTI_LOG_FORMAT", "json").start().awaitReady();
    rig.java25(SteeredJob.class, coordinator.grpc(), JOB).start().awaitOut("running");

    coordinator.kill();

    worker.awaitErr("lost the coordinator.*\n");
    assertThat(lines(worker))
        .filteredOn(line -> line.get("message").getAsString().contains("lost the coordinator"))
        .isNotEmpty()
        .noneMatch(line -> line.has("job"));
  }

  @Test
  void aWorkerLogsItsRanksFailureWithTheJobAndRank() {
    Child coordinator = rig.coordinator();
    Child worker = rig.worker(coordinator, "w0", "--log-format", "json").start().awaitReady();
    try (Cluster cluster = Tutti.connect(coordinator.grpc());
        Job job = cluster.createJob("healthy", 1)) {
      job.rank(0).barrier();
    }
    Child driver = rig.java25(SteeredJob.class, coordinator.grpc(), JOB).start();
    driver.awaitOut("running");

    driver.kill();

    List.of(0, 1, 2).forEach(rank -> worker.awaitErr("rank " + rank + " failed.*\n"));
    assertThat(lines(worker))
        .filteredOn(line -> line.has("job"))
        .allSatisfy(
            line -> {
              String rank = line.get("rank").getAsString();
              assertThat(line.get("job").getAsString()).isEqualTo(JOB);
              assertThat(line.get("message").getAsString())
                  .contains(JOB, "rank " + rank + " failed: its client died");
            })
        .map(line -> line.get("rank").getAsString())
        .containsExactlyInAnyOrder("0", "1", "2");
  }

  private static List<JsonObject> lines(Child service) {
    return service
        .err()
        .lines()
        .map(line -> JsonParser.parseString(line).getAsJsonObject())
        .toList();
  }
}
