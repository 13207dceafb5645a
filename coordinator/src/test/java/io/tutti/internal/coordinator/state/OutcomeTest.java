package io.tutti.internal.coordinator.state;

import static io.tutti.internal.coordinator.state.Requests.daemon;
import static io.tutti.internal.proto.Failure.Kind.KIND_MISMATCH;
import static io.tutti.internal.proto.Failure.Kind.KIND_OTHER;
import static io.tutti.internal.proto.Failure.Kind.KIND_RANK_FAILED;
import static io.tutti.internal.proto.Failure.Kind.KIND_TIMEOUT;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.coordinator.state.Rig.Inbox;
import io.tutti.internal.coordinator.state.Rig.Outcome;
import io.tutti.internal.coordinator.state.Rig.Team;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.PlaceRequest;
import io.tutti.internal.proto.PlaceResponse;
import io.tutti.internal.proto.Stall;
import io.tutti.internal.proto.WorkerReport;
import io.tutti.internal.rpc.JobStatus;
import io.tutti.internal.rpc.Stalls;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What operators are told of how jobs wait and end. */
final class OutcomeTest {
  private final Rig rig = new Rig();
  private final Inbox a = rig.register(daemon(1, "a"));
  private final Inbox b = rig.register(daemon(2, "b"));

  @Test
  void aJobWhoseRanksLeaveAfterAFailureHasFailedForItsRootCause() {
    Team team = rig.start("j", 1, 2);
    rig.complain(team.rank(0), KIND_RANK_FAILED, "rank 1 closed the group", 1);
    rig.leave(team.rank(0), "");
    assertThat(rig.jobStates()).containsExactly("degraded");
    rig.pass(5);
    rig.leave(team.rank(1), "");
    assertThat(rig.job("j").getCause().getCause()).isEqualTo("rank 1 closed the group");

    rig.complain(team.rank(1), KIND_OTHER, "rank 1 threw");
    assertThat(rig.events.total(Events.Kind.JOBS_FAILED)).isOne();
    rig.restart();
    ClusterStatus.Job job = rig.job("j");
    assertThat(job.getState()).isEqualTo("failed");
    assertThat(job.getIncidentsList()).containsExactly(job.getCause());
    assertThat(job.getCause().getCause()).isEqualTo("rank 1 threw");
    assertThat(List.of(job.getStartTime(), job.getEndTime()))
        .containsExactly(Rig.START_TIME, Rig.START_TIME + 5);
  }

  @Test
  void aWorkerPassesOnAReportThatWasLost() {
    Team team = rig.start("j", 1);
    var departure =
        WorkerReport.Departure.newBuilder()
            .setRankId(team.rank(0).rankId)
            .setTrouble(Failure.newBuilder().setKind(KIND_TIMEOUT).setMessage("late"));
    rig.report(a, WorkerReport.newBuilder().addDepartures(departure).build());
    assertThat(rig.job("j").getCause().getKind()).isEqualTo("timeout");
  }

  @Test
  void aDeathCountsUnlessAShrinkFollowsIt() {
    for (String name : List.of("mended", "broken")) {
      Team team = rig.start(name, 1, 2);
      rig.leave(team.rank(1), "killed");
      if (name.equals("mended")) {
        rig.create(team.rank(0).shrink(team.world())).value();
      }
      rig.leave(team.rank(0), "");
    }
    assertThat(rig.jobStates()).containsExactly("finished", "failed");
    assertThat(rig.job("broken").getCause().getCause()).isEqualTo("rank 1 failed: killed");
  }

  @Test
  void aJobThatNeverFormedHasTheCauseThatItsRanksGot() {
    var first = rig.join(rig.newRank().join("j", 2, 0, 1));
    rig.join(rig.newRank().join("j", 3, 1, 1));
    String told = first.failure(KIND_MISMATCH).getMessage();
    assertThat(rig.job("j").getCause().getCause()).isEqualTo(told);
    assertThat(rig.job("j").getRanks(0).getFailure()).isEqualTo(told);
  }

  @Test
  void aCancelFailsEveryRankAndEveryWait() {
    Team team = rig.start("j", 1, 2, 2);
    rig.leave(team.rank(2), "killed");
    var replacement = rig.join(rig.newRank().join("j", 3, 2, 1).setReplacement(true));
    var restoring = rig.create(team.rank(0).restore(team.world()));
    var getting = rig.get(team.rank(1).get("never"));
    var joining = rig.join(rig.newRank().join("forming", 2, 0, 1));

    assertThat(rig.cancelJob("j", "wrong data").value().getRanks()).isEqualTo(2);
    rig.cancelJob("forming", " ").value();

    restoring.failure(KIND_RANK_FAILED, "cancelled: wrong data");
    getting.failure(KIND_RANK_FAILED, "cancelled: wrong data");
    replacement.failure(KIND_OTHER, "cancelled: wrong data");
    joining.failure(KIND_RANK_FAILED, "cancelled");
    assertThat(b.failures.get(1).getReason()).isEqualTo("the job was cancelled: wrong data");
    assertThat(b.failures.get(1).getLivesMap()).containsOnlyKeys(0, 1);
    rig.restart();
    assertThat(rig.jobStates()).containsExactly("cancelled", "cancelled");
    assertThat(rig.job("j").getCause().getCause()).endsWith("wrong data");
    rig.cancelJob("j", "").failure(KIND_OTHER, "ended already");
    rig.cancelJob("k", "").failure(KIND_OTHER, "no job is named \"k\"");
  }

  @Test
  void failuresOutlastJobsThatEndWellButNotWithoutBound() {
    for (int run = 0; run <= Archive.KEPT_FAILED; run++) {
      rig.leave(rig.start("bad", 1).rank(0), "boom " + run);
    }
    for (int run = 0; run < 10 * Archive.KEPT_WHOLE; run++) {
      rig.leave(rig.start("good", 1).rank(0), "");
    }
    rig.restart();

    List<ClusterStatus.Job> failed =
        rig.status().getJobsList().stream().filter(ClusterStatus.Job::hasCause).toList();
    assertThat(failed).hasSize(Archive.KEPT_FAILED).map(JobStatus::id).doesNotHaveDuplicates();
    assertThat(failed.get(0).getCause().getCause()).endsWith("boom 1");
  }

  @Test
  void waitsAreFollowedToTheOneRankThatIsLate() {
    Team team = rig.start("j", LongStream.range(0, 128).map(rank -> 1 + rank % 2).toArray());
    for (Inbox worker : List.of(a, b)) {
      Stalls stalls = new Stalls();
      for (int rank = worker == a ? 0 : 3; rank < 128; rank += 2) {
        // The other worker's report is older, and its ranks had only begun to wait.
        stalls.add(
            stall(team, "barrier()", rank, worker == a ? 1500 : 200)
                .setCollective(7)
                .addWaitingFor((rank + 127) % 128)
                .build());
      }
      rig.report(worker, WorkerReport.newBuilder().addAllStalls(stalls.merged()).build());
    }

    ClusterStatus.Job job = rig.job("j");
    assertThat(job.getLateRanksList()).containsExactly(1);
    assertThat(job.getStallsList())
        .singleElement()
        .matches(stall -> stall.getWaitedMillisCount() == 127);
    assertThat(job.getStalls(0).getWaitingForList()).containsExactly(1);
  }

  @Test
  void callsThatAreTooManyToListStillCount() {
    Team team = rig.start("j", LongStream.range(0, 1000).map(rank -> 1).toArray());
    Stalls stalls = new Stalls();
    for (int rank = 0; rank < 999; rank++) {
      stalls.add(
          stall(team, "recv(from " + (rank + 1) + ")", rank, 2000).addWaitingFor(rank + 1).build());
    }
    rig.report(a, WorkerReport.newBuilder().addAllStalls(stalls.merged()).build());

    ClusterStatus.Job job = rig.job("j");
    assertThat(job.getLateRanksList()).containsExactly(999);
    assertThat(job.getStallsList())
        .hasSize(257)
        .last()
        .extracting(Stall::getCall)
        .isEqualTo("743 other calls");
  }

  @Test
  void openGroupsHaveNamesOfTheirOwnOnWhichTheirMembersAgree() {
    Team team = rig.start("j", 1, 2);
    assertThat(Stream.of("", "", "halo").map(name -> duplicate(team, name, name).value().getName()))
        .containsExactly("duplicate", "duplicate #2", "halo");
    rig.restart();
    assertThat(duplicate(team, "", "").value().getName()).isEqualTo("duplicate #3");
    duplicate(team, "x", "y").failure(KIND_MISMATCH, "\"x\"", "\"y\"");
  }

  private Outcome<Membership> duplicate(Team team, String first, String second) {
    rig.create(team.rank(0).duplicate(team.world()).toBuilder().setName(first).build());
    return rig.create(team.rank(1).duplicate(team.world()).toBuilder().setName(second).build());
  }

  private static Stall.Builder stall(Team team, String call, int rank, long millis) {
    return Stall.newBuilder()
        .setAttemptId(team.world().getAttemptId())
        .setCall(call)
        .putWaitedMillis(rank, millis);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aJobWhoseLastWaitingRankDiesHasFailed(boolean callEndsFirst) {
    Requests rank = rig.newRank();
    var join = rig.join(rank.join("j", 2, 0, 1));
    if (callEndsFirst) {
      rig.cancel(join);
      assertThat(rig.jobStates()).isEmpty();
    }
    rig.leave(rank, "its client died");
    rig.restart();
    assertThat(rig.jobStates()).containsExactly("failed");
    assertThat(rig.job("j").getCause().getCause())
        .contains("before the job had formed: its client died");
    assertThat(rig.events.total(Events.Kind.JOBS_FAILED)).isOne();
  }

  @Test
  void aDrainOutlastsTheLossOfItsWorker() {
    WorkerReport.Builder back = Requests.registration(daemon(3, "c"), List.of()).toBuilder();
    back.getRegistrationBuilder().setDrained(true);
    rig.report(new Inbox(), back.build());
    rig.restart();
    assertThat(rig.register(daemon(3, "c")).drain).isTrue();
  }

  @Test
  void replacementsThatComeTogetherAreSpread() {
    PlaceRequest.Builder request =
        PlaceRequest.newBuilder().setJob("j").setSize(4).setReplacement(true);
    assertThat(Stream.of(0, 1, 2, 3))
        .map(
            rank ->
                rig.<PlaceResponse>call(
                        (machine, reply) -> machine.place(request.setRank(rank).build(), reply))
                    .value()
                    .getWorkers(0)
                    .getName())
        .containsExactlyInAnyOrder("a", "a", "b", "b");
  }

  @Test
  void aShrinkOfAnyGroupMendsTheLaterDeathOfARankThatItLeftOut() {
    Team team = rig.start("j", 1, 2);
    var first = rig.create(team.rank(0).duplicate(team.world()));
    rig.create(team.rank(1).duplicate(team.world()));
    var shrunk = rig.create(team.rank(0).shrink(first.value()));
    rig.pass(Requests.TIMEOUT_MILLIS);
    assertThat(shrunk.value().getMembersCount()).isOne();
    rig.restart();
    rig.leave(team.rank(1), "it was silent");
    rig.leave(team.rank(0), "");
    assertThat(rig.jobStates()).containsExactly("finished");
  }
}
