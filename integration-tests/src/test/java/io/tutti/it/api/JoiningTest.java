package io.tutti.it.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.tutti.Cluster;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.JoinOptions;
import io.tutti.OperationTimeoutException;
import io.tutti.RankFailedException;
import io.tutti.ReduceOp;
import io.tutti.Store;
import io.tutti.Tutti;
import io.tutti.TuttiException;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Host;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

final class JoiningTest {
  private static final Path PROGRAM =
      Project.root().resolve("integration-tests/src/test/java/io/tutti/it/api/JoiningProgram.java");

  @RegisterExtension final Rig rig = new Rig();

  @Test
  void ranksMeetAtTheMasterAddressAgainAndAgainAndMayOutliveRankZero() {
    Map<String, String> typed =
        Map.of("MASTER_ADDR", " localhost/ ", "MASTER_PORT", " " + Rig.freePort() + " ");
    Child one =
        rank(1, "sum", "limit", "outlive").env(typed).env("TUTTI_MAX_OBJECT_SIZE", "1k").start();
    one.awaitOut("starting");
    Child zero = rank(0, "sum", "limit", "outlive").env(typed).start();
    assertSummed(zero, one);
    assertThat(List.of(zero.out(), one.out()))
        .allSatisfy(
            out -> assertThat(out).contains("1025 bytes", "TUTTI_MAX_OBJECT_SIZE", "gathered 2"));
    assertThat(one.out()).contains("failed ranks [0]", "the store says 7");
  }

  @Test
  void aRankZeroWhosePortIsTakenNamesBothCauses() throws IOException {
    try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getAllByName("127.0.0.1")[0])) {
      String port = Integer.toString(taken.getLocalPort());
      Child zero = rank(0, "sum").env("MASTER_ADDR", "127.0.0.1").env("MASTER_PORT", port).start();
      assertThat(zero.exitCode()).isNotZero();
      assertThat(zero.err())
          .contains("port " + port + " is in use", "MASTER_PORT", "claimed twice");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"folder", "redis"})
  void rankZerosDeathFailsTheOthersAndWhatItLeftDoesNoHarm(String place) {
    String uri = place.equals("redis") ? rig.redis().uri("7?db=2") : folderUri();
    Child doomed = rank(0, "wait").env("TUTTI_RENDEZVOUS", " " + uri + "/").start();
    try (Group world = Tutti.init(pair(1).rendezvous(uri).build())) {
      assertThat(sum(world)).isEqualTo(3);
      assertThatExceptionOfType(TuttiException.class)
          .isThrownBy(() -> Tutti.init(pair(0).rendezvous(uri).build()))
          .withMessageContaining("two processes are rank 0");
      assertThatExceptionOfType(TuttiException.class)
          .isThrownBy(() -> Tutti.init(pair(1).rendezvous(uri).build()))
          .withMessageContaining("claimed twice");
      doomed.kill();
      for (Consumer<Group> call :
          List.<Consumer<Group>>of(it -> it.store().get("never"), Group::barrier, Group::shrink)) {
        assertThatExceptionOfType(RankFailedException.class)
            .isThrownBy(() -> call.accept(world))
            .satisfies(e -> assertThat(e.failedRanks()).containsExactly(0));
      }
    }
    JoinOptions impatient = pair(1).rendezvous(uri).timeout(Duration.ofMillis(300)).build();
    assertThatExceptionOfType(OperationTimeoutException.class)
        .isThrownBy(() -> Tutti.init(impatient))
        .withMessageContaining("TUTTI_RENDEZVOUS")
        .satisfies(e -> assertThat(e.missingRanks()).containsExactly(0));

    CompletableFuture<Integer> early = sumLater(pair(1).rendezvous(uri));
    assertThat(rank(0, "sum").env("TUTTI_RENDEZVOUS", uri).succeed().out()).contains("sum 3");
    assertThat(early.join()).isEqualTo(3);
  }

  @Test
  void aStaleNoteIsNotFollowedToThePortsNewOwner() throws IOException {
    Path folder = rig.folder().resolve("meeting place");
    CompletableFuture<Integer> first = sumLater(pair(0).rendezvous(folder.toUri()));
    Path note = await().until(() -> notesIn(folder), notes -> notes.size() == 1).getFirst();
    assertThat(List.of(sumLater(pair(1).rendezvous(folderUri())).join(), first.join()))
        .containsOnly(3);
    assertThat(folder).isEmptyDirectory();

    for (String stale : List.of(rig.coordinator().grpc() + " 0123456789abcdef\n", "\0junk")) {
      Files.writeString(note, stale);
      JoinOptions impatient =
          pair(1).rendezvous(folderUri()).timeout(Duration.ofSeconds(1)).build();
      assertThatThrownBy(() -> Tutti.init(impatient)).hasMessageContaining("for rank 0 to appear");
      CompletableFuture<Integer> early = sumLater(pair(1).rendezvous(folderUri()));
      assertThat(List.of(sumLater(pair(0).rendezvous(folderUri())).join(), early.join()))
          .containsOnly(3);
    }
  }

  @Test
  void aServiceTakesJava17AndEmbeddedRanksAndLetsAHigherAttemptReplaceThem() {
    Daemons daemons = rig.daemons(1);
    Map<String, String> service = Map.of("TUTTI_COORDINATOR", daemons.address(), "TUTTI_JOB", "j");
    Child zero =
        rig.java17(JoiningProgram.class, "wait")
            .env(service)
            .env(Map.of("SLURM_PROCID", "0", "SLURM_NTASKS", "2"))
            .start();
    Child one = rank(1, "wait").env(service).env("TUTTI_WORKER", "Embedded").start();
    zero.awaitOut("sum 3");
    one.awaitOut("sum 3");

    List<CompletableFuture<Integer>> retry =
        List.of(
            sumLater(pair(0).job("j").attempt(1).coordinator(daemons.address())),
            sumLater(pair(1).job("j").attempt(1).coordinator(daemons.address())));
    assertThat(retry.stream().map(CompletableFuture::join)).containsExactly(3, 3);
    assertSummed(zero, one);
    assertThat(List.of(zero.out(), one.out())).allMatch(out -> out.contains("failed ranks"));
  }

  @Test
  void callsOutlastTheCoordinatorsRestartAndClosingOutlastsItsDeath() {
    Child coordinator = rig.coordinator("--state", "file:" + rig.folder().resolve("state"));
    try (Cluster cluster = Tutti.connect(rig.daemons(coordinator, 1).address());
        Job job = cluster.createJob("patient", 2)) {
      Executor threads = Thread.ofPlatform().daemon()::start;
      var waiting = CompletableFuture.runAsync(() -> job.rank(0).barrier("step"), threads);
      Store store = job.rank(1).store();
      assertThat(store.add("counter", 1)).isEqualTo(1);
      coordinator.kill();
      var added = CompletableFuture.supplyAsync(() -> store.add("counter", 1), threads);
      coordinator.restart();
      job.rank(1).barrier("step");
      waiting.join();
      assertThat(added.join()).isEqualTo(2);

      coordinator.kill();
      assertThatThrownBy(() -> job.rank(0).withTimeout(Duration.ofMillis(100)).store().check("a"))
          .isExactlyInstanceOf(TuttiException.class)
          .hasMessageContaining("unreachable");
      assertThat(job.map(JoiningTest::sum)).containsExactly(3, 3);
    }
  }

  @Test
  void withNothingSetAProcessIsAloneIfItCanEmbed() {
    Child old = rig.java17(JoiningProgram.class, "sum").start();
    Child withoutJars =
        rig.command(Project.java25Home() + "/bin/java", "-cp", Project.clientClassPath())
            .args(PROGRAM.toString(), "sum")
            .start();
    try (Group world = Tutti.init()) {
      assertThat(world.worldRanks()).containsExactly(0);
    }
    assertThat(List.of(old.exitCode(), withoutJars.exitCode())).containsOnly(1);
    assertThat(old.err()).contains("TuttiException", "needs Java 25");
    assertThat(withoutJars.err()).contains("TuttiException", "needs the server jars");
  }

  @Test
  void anAbsentServiceIsNamed() throws IOException {
    try (Socket notListening = new Socket()) {
      notListening.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
      String address = "127.0.0.1:" + notListening.getLocalPort();
      assertThatThrownBy(() -> Tutti.connect(address))
          .isExactlyInstanceOf(TuttiException.class)
          .hasMessageContainingAll(address, "tutti coordinator");
      assertThatThrownBy(
              () ->
                  Tutti.init(
                      pair(0)
                          .rendezvous("redis://" + address)
                          .timeout(Duration.ofSeconds(1))
                          .build()))
          .isExactlyInstanceOf(TuttiException.class)
          .hasMessageContainingAll(address, "TUTTI_RENDEZVOUS");
    }
  }

  @Tag("conda")
  @Test
  void oneProgramRunsUnderTuttiRunAndMpirun() {
    Child underRun = rig.tutti("run", "-n", "2", PROGRAM.toString(), "sum").succeed();
    Child underMpirun =
        rig.java25(PROGRAM, "sum")
            .prefix("-n", "2", "-x", "MASTER_ADDR=127.0.0.1", "-x", "MASTER_PORT=" + Rig.freePort())
            .prefix(Project.mpirun().toString(), "--allow-run-as-root", "--oversubscribe")
            .succeed();
    for (Child launcher : List.of(underRun, underMpirun)) {
      assertThat(launcher.out()).contains("rank 0 of 2 sum 3", "rank 1 of 2 sum 3");
    }
  }

  @Test
  void insideAnotherLauncherOnlyTuttiRunMakesAJobOfOne() {
    Map<String, String> inherited =
        Map.of(
            "RANK",
            "0",
            "WORLD_SIZE",
            "1",
            "OMPI_COMM_WORLD_RANK",
            "1",
            "OMPI_COMM_WORLD_SIZE",
            "2");
    Child plain = rig.java25(JoiningProgram.class, "sum").env(inherited).start();
    Child underRun =
        rig.tutti("run", "-n", "1", PROGRAM.toString(), "sum").env(inherited).succeed();

    assertThat(underRun.out()).contains("rank 0 of 1 sum 1");
    assertThat(plain.exitCode()).isNotZero();
    assertThat(plain.err()).contains("OMPI_COMM_WORLD_SIZE=2", "WORLD_SIZE=1");
  }

  @Test
  void aRankThatADeadRunLeftWaitingIsRefused() {
    Map<String, String> meeting = Map.of("TUTTI_RENDEZVOUS", folderUri());
    Child stale = underTorchrun(1, "dead").env(meeting).start();
    Child zero = underTorchrun(0, "new").env(meeting).start();

    assertThat(stale.exitCode()).isNotZero();
    assertThat(stale.err()).contains("another launch", "none_dead");
    assertSummed(zero, underTorchrun(1, "new").env(meeting).start());
  }

  @Test
  void aStaleNoteWhosePortAStrangerHoldsFailsNobodyButAWrongTokenIsNamed() throws IOException {
    Path folder = rig.folder().resolve("meeting place");
    Launch stranger = rig.tutti("coordinator", "--listen", "127.0.0.1:0").env("TUTTI_TOKEN", "x");
    CompletableFuture<Integer> first = sumLater(pair(0).rendezvous(folderUri()));
    String stale = stranger.start().grpc() + " 0123456789abcdef\n";
    Path note = await().until(() -> notesIn(folder), notes -> notes.size() == 1).getFirst();
    assertThat(List.of(sumLater(pair(1).rendezvous(folderUri())).join(), first.join()))
        .containsOnly(3);
    Files.writeString(note, stale);

    JoinOptions impatient = pair(1).rendezvous(folderUri()).timeout(Duration.ofSeconds(2)).build();
    assertThatExceptionOfType(OperationTimeoutException.class)
        .isThrownBy(() -> Tutti.init(impatient))
        .withMessageContaining("has another TUTTI_TOKEN");
    CompletableFuture<Integer> early = sumLater(pair(1).rendezvous(folderUri()));
    assertThat(List.of(sumLater(pair(0).rendezvous(folderUri())).join(), early.join()))
        .containsOnly(3);
  }

  @Tag("namespaces")
  @Test
  void launchesWithOnePortAndDifferentMastersAreTwoJobs() {
    List<Host> hosts = Host.pair(rig);
    Host first = hosts.getFirst();
    Host second = hosts.getLast();
    Map<String, String> common =
        Map.of(
            "TUTTI_TOKEN",
            "ab".repeat(32),
            "TUTTI_COORDINATOR",
            first.address() + ":29400",
            "TORCHELASTIC_RUN_ID",
            "none",
            "MASTER_PORT",
            "29500");
    Child coordinator =
        first.on(rig.tutti("coordinator", "--listen", "0.0.0.0:29400")).env(common).start();
    first.on(rig.tutti("worker", "--listen", "0.0.0.0:0")).env(common).start().awaitReady();
    coordinator.awaitReady();

    List<Child> ranks =
        Stream.of(
                second.on(rank(1, "wait")).env("MASTER_ADDR", first.address()),
                first.on(rank(1, "wait")).env("MASTER_ADDR", second.address()),
                first.on(rank(0, "wait")).env("MASTER_ADDR", "localhost"),
                second.on(rank(0, "wait")).env("MASTER_ADDR", "localhost"))
            .map(launch -> launch.env(common).start())
            .toList();

    ranks.forEach(rank -> rank.awaitOut("sum 3"));
    assertThat(first.on(rig.tutti("status")).env(common).succeed().out())
        .contains("port-29500@localhost,10.0.0.1", "port-29500@localhost,10.0.0.2");
  }

  private Launch underTorchrun(int rank, String agent) {
    return rank(rank, "sum")
        .env(Map.of("LOCAL_WORLD_SIZE", "2", "TORCHELASTIC_RUN_ID", "none"))
        .env("TORCHELASTIC_ERROR_FILE", "/t/none_" + agent + "/attempt_0/" + rank + "/error.json");
  }

  private Launch rank(int rank, String... scenes) {
    return rig.java25(JoiningProgram.class, scenes).env("RANK", " " + rank).env("WORLD_SIZE", "2 ");
  }

  private String folderUri() {
    return "file://" + rig.folder().resolve("meeting place");
  }

  private static List<Path> notesIn(Path folder) throws IOException {
    try (var files = Files.list(Files.createDirectories(folder))) {
      return files.filter(file -> file.getFileName().toString().startsWith("tutti-")).toList();
    }
  }

  private static JoinOptions.Builder pair(int rank) {
    return JoinOptions.builder().rank(rank).size(2).timeout(Duration.ofSeconds(100));
  }

  private static CompletableFuture<Integer> sumLater(JoinOptions.Builder options) {
    return CompletableFuture.supplyAsync(
        () -> {
          try (Group world = Tutti.init(options.build())) {
            return sum(world);
          }
        },
        Thread.ofPlatform().daemon()::start);
  }

  private static int sum(Group world) {
    int[] sum = {world.rank() + 1};
    world.allReduce(sum, ReduceOp.SUM);
    return sum[0];
  }

  private static void assertSummed(Child... ranks) {
    for (int rank = 0; rank < ranks.length; rank++) {
      assertThat(ranks[rank].exitCode()).isZero();
      assertThat(ranks[rank].out()).contains("rank " + rank + " of 2 sum 3");
    }
  }
}
