package io.tutti.internal.coordinator.server;

import static io.tutti.internal.coordinator.server.Wire.failure;
import static io.tutti.internal.coordinator.server.Wire.get;
import static io.tutti.internal.coordinator.state.Requests.daemon;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import com.google.common.io.Resources;
import io.grpc.Status;
import io.grpc.reflection.v1.ServerReflectionGrpc;
import io.grpc.reflection.v1.ServerReflectionRequest;
import io.tutti.internal.coordinator.state.Requests;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.PlaceRequest;
import io.tutti.internal.proto.WorkerMetrics;
import io.tutti.internal.proto.WorkerReport;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Security;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The coordinator over real gRPC and HTTP. */
final class CoordinatorServerTest {
  private final CoordinatorServer server =
      CoordinatorServer.start(Wire.LOOPBACK.withMetrics(HostPort.parse("127.0.0.1:0")));
  private final Wire wire = new Wire(server.address());
  private final Wire second = new Wire(server.address());
  private final Requests r0 = new Requests(100);
  private final Requests r1 = new Requests(101);

  @AfterEach
  void stop() {
    wire.close();
    second.close();
    server.close();
  }

  @Test
  void aJobRunsFromPlacementToItsEnd() {
    Membership world = startJob(wire.register(daemon(1, "a")));
    PlaceRequest place = PlaceRequest.newBuilder().setJob("next").setSize(3).build();
    assertThat(get(wire.coordinator.place(place)).getWorkersList())
        .containsExactly(daemon(1, "a"), daemon(1, "a"), daemon(2, "b"));

    Future<Membership> first = wire.coordinator.createGroup(r0.split(world, 7, 1));
    Membership reversed = get(second.coordinator.createGroup(r1.split(world, 7, 0)));
    assertThat(get(first)).isEqualTo(reversed);
    assertThat(Requests.worldRanks(reversed)).containsExactly(1, 0);

    var value = wire.store.get(r0.get("key"));
    get(second.store.set(r1.set("key", "value")));
    assertThat(get(value).getValue().toStringUtf8()).isEqualTo("value");

    get(wire.coordinator.leave(r0.leave("")));
    assertThat(server.awaitIdle(Duration.ZERO)).isFalse();
    var leaving = second.coordinator.leave(r1.leave(""));
    assertThat(server.awaitIdle(Duration.ofMinutes(1))).isTrue();
    get(leaving);
    assertThat(wire.status().getJobs(0).getState()).isEqualTo("finished");
  }

  @Test
  void aBrokenConnectionFailsTheWorkersRanksForEveryone() {
    Wire.Attendance survivor = wire.register(daemon(1, "a"));
    Membership world = startJob(survivor);
    var barrier = wire.coordinator.barrier(r0.barrier(world, "epoch"));

    second.close();

    assertThat(failure(barrier).getKind()).isEqualTo(Failure.Kind.KIND_RANK_FAILED);
    assertThat(failure(barrier).getRanksList()).containsExactly(1);
    await().until(() -> !survivor.failures.isEmpty());
    assertThat(survivor.failures.get(0).getAttemptId()).isEqualTo(world.getAttemptId());
    assertThat(survivor.failures.get(0).getReason()).contains("worker \"b\"");
  }

  @Test
  void cancellingAJoinWithdrawsItsRank() {
    wire.register(daemon(1, "a"));
    var join = wire.coordinator.join(r0.join("j", 2, 0, 1).build());
    await().until(() -> wire.status().getJobsCount() == 1);

    join.cancel(true);

    await().until(() -> wire.status().getJobsCount() == 0);
  }

  @Test
  void aRefusedRegistrationEndsItsStreamWithTheCause() {
    wire.register(daemon(1, "a"));

    assertThat(failure(second.attend(daemon(2, "a")).firstNotice).getMessage()).contains("--name");
  }

  @Test
  void closingAsksWaitersToRetry() {
    Membership world = startJob(wire.register(daemon(1, "a")));
    var barrier = wire.coordinator.barrier(r0.barrier(world, "epoch"));
    await().until(() -> wire.status().getJobs(0).getStallsCount() == 1);

    server.close();

    assertThat(Status.fromThrowable(catchThrowable(barrier::get)).getCode())
        .isEqualTo(Status.Code.UNAVAILABLE);
  }

  @Test
  void metricsShowEachWorkerForAsLongAsItLives() throws IOException {
    Wire.Attendance worker = second.register(daemon(2, "b"));
    worker.reports.onNext(
        WorkerReport.newBuilder().setMetrics(WorkerMetrics.newBuilder().setRanks(3)).build());
    await().until(() -> scrape().contains("tutti_ranks{worker=\"b\"} 3"));
    assertThat(scrape())
        .contains("tutti_coordinator_workers{state=\"live\"} 1")
        .contains("tutti_coordinator_jobs_started_total 0");
    assertThat(scrape().lines()).allMatch(line -> line.matches("(# \\w+ )?tutti_.*"));

    worker.reports.onCompleted();

    await().until(() -> !scrape().contains("worker=\"b\""));
  }

  @Test
  void aTokenGuardsEveryService() {
    Security secret = Security.fromEnvironment(Map.of("TUTTI_TOKEN", "secret"));
    try (CoordinatorServer guarded =
            CoordinatorServer.start(CoordinatorSettings.of(Wire.LOOPBACK.listen(), secret));
        Wire member = new Wire(guarded.address(), secret);
        Wire forgetful = new Wire(guarded.address())) {
      assertThat(failure(forgetful.attend(daemon(1, "a")).firstNotice).getMessage())
          .contains("TUTTI_TOKEN");
      assertThat(failure(forgetful.store.get(r0.get("key"))).getMessage()).contains("TUTTI_TOKEN");
      assertThat(member.status().getWorkersList()).isEmpty();
    }
  }

  @Test
  void reflectionDescribesBothServices() throws Exception {
    var call = ServerReflectionGrpc.newBlockingV2Stub(wire.channel).serverReflectionInfo();
    for (String rpc : List.of("tutti.v1.Coordinator.Join", "tutti.v1.KeyValueStore.Get")) {
      call.write(ServerReflectionRequest.newBuilder().setFileContainingSymbol(rpc).build());
      assertThat(call.read().hasFileDescriptorResponse()).as(rpc).isTrue();
    }
  }

  @Test
  void aPortInUseIsNamedWithItsFlag() {
    HostPort taken = server.address();
    assertThatThrownBy(() -> CoordinatorServer.start(CoordinatorSettings.of(taken, Security.NONE)))
        .hasMessageContainingAll("port " + taken.port() + " is in use", "--listen");
    assertThatThrownBy(() -> CoordinatorServer.start(Wire.LOOPBACK.withMetrics(taken)))
        .hasMessageContainingAll("port " + taken.port() + " is in use", "--metrics");
  }

  /** Starts a job whose rank 0 is on worker 1, and whose rank 1 is on the second connection's. */
  private Membership startJob(Wire.Attendance firstWorker) {
    assertThat(get(firstWorker.firstNotice).getLivenessMillis()).isEqualTo(30_000);
    second.register(daemon(2, "b"));
    Future<Membership> first = wire.coordinator.join(r0.join("j", 2, 0, 1).build());
    Membership world = get(second.coordinator.join(r1.join("j", 2, 1, 2).build()));
    assertThat(get(first)).isEqualTo(world);
    return world;
  }

  private String scrape() throws IOException {
    URI page = URI.create("http://" + server.metricsAddress().orElseThrow() + "/metrics");
    return Resources.toString(page.toURL(), UTF_8);
  }
}
