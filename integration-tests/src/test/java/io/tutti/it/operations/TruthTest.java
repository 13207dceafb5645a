package io.tutti.it.operations;

import static io.tutti.it.operations.Probes.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.tutti.Cluster;
import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.MismatchException;
import io.tutti.RankFailedException;
import io.tutti.RankTask;
import io.tutti.ReduceOp;
import io.tutti.Tutti;
import io.tutti.internal.rpc.Hosts;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The log, {@code status}, its JSON and the metrics tell one story. */
final class TruthTest {
  @RegisterExtension static final Rig RIG = new Rig();

  private static Daemons daemons;
  private static Cluster cluster;

  @BeforeAll
  static void start() {
    daemons = RIG.daemons(2, "--memory-limit", "256M");
    cluster = Tutti.connect(daemons.address());
  }

  @AfterAll
  static void stop() {
    cluster.close();
  }

  @Test
  void aJobThatEndsBadlyHasFailedEverywhereWithItsCause() {
    Endings.mismatch(cluster, "disagrees");
    Endings.timeout(cluster, "waits");
    try (Job job = cluster.createJob("throws", 2)) {
      assertThatThrownBy(() -> job.run(world -> Objects.checkIndex(world.rank(), 1)))
          .isInstanceOf(IndexOutOfBoundsException.class);
    }
    List<Child> programs =
        Stream.of("closing", "dying")
            .map(
                how ->
                    RIG.java25(ThrowingProgram.class, how)
                        .env("TUTTI_COORDINATOR", daemons.address())
                        .env("TUTTI_JOB", how)
                        .start())
            .toList();
    assertThat(programs).map(Child::exitCode).containsOnly(1);
    for (int run = 0; run < 20; run++) {
      cluster.createJob("fine", 1).close();
    }

    String tables = RIG.status(daemons);
    JsonObject status = json();
    String metrics = daemons.coordinator().getWithKey("/metrics");
    Map.of(
            "disagrees", List.of("mismatch", "allReduce(INT32 x 2, SUM)"),
            "waits", List.of("timeout", "waiting for rank 1"),
            "throws", List.of("rank_failed", "rank 1 threw java.lang.IndexOutOfBounds"),
            "closing", List.of("other", "IllegalStateException: no such file"),
            "dying", List.of("other", "IllegalStateException: no such file"))
        .forEach(
            (name, kindAndCause) -> {
              JsonObject job = job(status, name);
              String cause = job.get("cause").getAsString();
              assertThat(job.get("state").getAsString()).isEqualTo("failed");
              assertThat(cause).contains(kindAndCause.get(1));
              assertThat(Instant.parse(job.get("ended").getAsString()))
                  .isBetween(Instant.parse(job.get("started").getAsString()), Instant.now());
              assertThat(job.get("user").getAsString()).isEqualTo(System.getProperty("user.name"));
              assertThat(job.getAsJsonArray("hosts").get(0).getAsString()).isEqualTo(Hosts.name());
              assertThat(tables)
                  .containsPattern(
                      "(?m)^" + name + " +\\w+ +failed +20\\d\\d.*" + Pattern.quote(cause));
              assertThat(daemons.coordinator().err())
                  .contains("job \"" + name + "\" has failed: " + cause);
              assertThat(metrics)
                  .contains(
                      "tutti_job_failure_timestamp_seconds{cause=\"%s\",job_name=\"%s\",state=\"failed\"}"
                          .formatted(kindAndCause.get(0), name));
            });
    assertThat(job(status, "fine").get("state").getAsString()).isEqualTo("finished");
  }

  @Test
  void aFailureThatWasMendedDoesNotCountButALaterOneDoes() {
    Endings.healed(cluster, daemons.address(), "healed");
    for (String name : List.of("shrunk", "relapsed")) {
      try (Job job = cluster.createJob(name, 2)) {
        job.run(
            world -> {
              assertThatThrownBy(() -> world.allReduce(new int[1 + world.rank()], ReduceOp.SUM))
                  .isInstanceOf(MismatchException.class);
              Group shrunk = world.shrink();
              shrunk.barrier("both are here");
              if (name.equals("relapsed") && world.rank() == 0) {
                shrunk.abort(new IOException("again"));
              }
            });
      }
    }

    JsonObject status = json();
    assertThat(
            Stream.of("healed", "shrunk", "relapsed")
                .map(name -> job(status, name).get("state").getAsString()))
        .containsExactly("finished", "finished", "failed");
    assertThat(job(status, "healed").get("incidents").toString())
        .contains("its disk is full", "\"mended\":true");
  }

  @Test
  void aDeadlockAcrossGroupsIsShownAndACancelEndsIt() {
    try (Job job = cluster.createJob("crossed", 3)) {
      var thrown =
          inBackground(
              job,
              world -> {
                Group first = world.duplicate();
                Group second = world.duplicate();
                Group named = world.duplicate("halo");
                first.barrier();
                switch (world.rank()) {
                  case 0 -> first.barrier();
                  case 1 -> {
                    named.send(world.allocate(DType.INT32, 1), 2, 7);
                    second.barrier();
                  }
                  default -> named.recv(world.allocate(DType.INT32, 1), 1, 8);
                }
              });
      eventually("the waits")
          .untilAsserted(
              () ->
                  assertThat(RIG.status(daemons))
                      .containsPattern("crossed +duplicate +0 +1,2 .* barrier\\(\\), collective 2")
                      .containsPattern(
                          "crossed +duplicate #2 +1 +0,2 .* barrier\\(\\), collective 1")
                      .containsPattern(
                          "crossed +halo +2 +1 .*tag 8\\); queued: from rank 1 with tag 7")
                      .containsPattern(
                          "crossed +1 +%s +%s +w\\d +waits for ranks that wait too"
                              .formatted(
                                  Pattern.quote(Hosts.name()), ProcessHandle.current().pid())));

      assertThat(tutti("cancel", "crossed", "--reason", "it hangs").succeed().out())
          .contains("3 ranks");

      assertThat(thrown.join())
          .allSatisfy(
              each ->
                  assertThat(each)
                      .isInstanceOf(RankFailedException.class)
                      .hasMessageContaining("cancelled: it hangs"));
      assertThatThrownBy(() -> job.rank(0).store().add("n", 1))
          .hasMessageContaining("cancelled: it hangs");
      assertThatThrownBy(() -> job.rank(1).barrier()).hasMessageContaining("cancelled: it hangs");
    }
    JsonObject ended = job(json(), "crossed");
    assertThat(ended.get("state").getAsString()).isEqualTo("cancelled");
    assertThat(ended.get("cause").getAsString()).isEqualTo("the job was cancelled: it hangs");
    assertThat(tutti("cancel", "crossed").run().err()).contains("has ended already");
  }

  @Test
  void theWaitsOfALargeJobLeadToItsOneLateRank() {
    try (Job job = cluster.createJob("large", 128)) {
      CountDownLatch seen = new CountDownLatch(1);
      var thrown =
          inBackground(
              job,
              world -> {
                if (world.rank() == 1) {
                  seen.await();
                }
                world.barrier();
              });
      eventually("the waits")
          .untilAsserted(
              () ->
                  assertThat(RIG.status(daemons))
                      .containsPattern("large +world +0,2-127 +1 ")
                      .containsOnlyOnce("is late"));
      assertThat(job(json(), "large").get("late_ranks").toString()).isEqualTo("[1]");
      seen.countDown();
      assertThat(thrown.join()).containsOnlyNulls();
    }
  }

  @Test
  void aMessageThatNobodyReceivedIsNamed() {
    try (Job job = cluster.createJob("forgetful", 2)) {
      job.rank(0).send(job.rank(0).allocate(DType.INT32, 1), 1, 42);
    }
    String told = "rank 1 never received the message from rank 0 with tag 42";
    daemons.coordinator().awaitErr(told);
    assertThat(RIG.status(daemons)).contains(told);
  }

  @Test
  void memoryIsShownByJobAndAFullWorkerIsAvoidedAndADrainedOneToo() {
    try (Job hog = cluster.createJob("hog", 1);
        Job other = cluster.createJob("modest", 2)) {
      var _ = hog.rank(0).allocate(DType.UINT8, 200 << 20);
      // Its rank 0 has the worker that the first job left idle.
      assertThatThrownBy(() -> other.rank(1).allocate(DType.UINT8, 100 << 20))
          .hasMessageContainingAll("worker w0", "job 'modest' asked", "job 'hog' holds 200");
      eventually("the job's memory")
          .until(
              () ->
                  daemons
                      .coordinator()
                      .getWithKey("/metrics")
                      .contains("tutti_job_memory_bytes{job_name=\"hog\",worker=\"w0\"} 2.0"));
      assertThat(RIG.status(daemons)).containsPattern("w0 +hog +200(\\.\\d+)? MiB +256 MiB");
      try (Job next = cluster.createJob("next", 2)) {
        next.run(world -> world.allocate(DType.UINT8, 100 << 20));

        tutti("drain", "w1").succeed();
        eventually("the notice")
            .until(() -> next.rank(0).isDraining() && other.rank(0).isDraining());
        assertThat(hog.rank(0).isDraining()).isFalse();
        assertThat(Probes.get(daemons.worker(1).ready("metrics") + "/readyz").statusCode())
            .isEqualTo(503);
        assertThat(tutti("drain", "w1", "--undo").succeed().out()).contains("w1 is live");
        eventually("the notice").until(() -> !next.rank(0).isDraining());
      }
    }
    eventually("the memory's return")
        .until(
            () ->
                !daemons.coordinator().getWithKey("/metrics").contains("tutti_job_memory_bytes{"));
  }

  private static CompletableFuture<List<Throwable>> inBackground(Job job, RankTask task) {
    return CompletableFuture.supplyAsync(
        () -> job.map(world -> catchThrowable(() -> task.run(world))),
        Thread.ofPlatform().daemon()::start);
  }

  private static Launch tutti(String... arguments) {
    return RIG.tutti(arguments).args("--coordinator", daemons.address());
  }

  private static JsonObject json() {
    return JsonParser.parseString(tutti("status", "--json").succeed().out()).getAsJsonObject();
  }

  private static JsonObject job(JsonObject status, String name) {
    return status.getAsJsonArray("jobs").asList().stream()
        .map(JsonElement::getAsJsonObject)
        .filter(job -> job.get("name").getAsString().equals(name))
        .findFirst()
        .orElseThrow();
  }
}
