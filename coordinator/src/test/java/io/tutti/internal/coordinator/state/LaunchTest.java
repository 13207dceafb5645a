package io.tutti.internal.coordinator.state;

import static io.tutti.internal.coordinator.state.Requests.TIMEOUT_MILLIS;
import static io.tutti.internal.coordinator.state.Requests.daemon;
import static io.tutti.internal.proto.Failure.Kind.KIND_BAD_ARGUMENT;
import static io.tutti.internal.proto.Failure.Kind.KIND_OTHER;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Collections2;
import io.tutti.internal.coordinator.state.Rig.Outcome;
import io.tutti.internal.proto.JoinRequest;
import io.tutti.internal.proto.LaunchMark;
import io.tutti.internal.proto.Membership;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Launches that want the same name never form one job. */
final class LaunchTest {
  private Rig rig;

  @BeforeEach
  void startCluster() {
    rig = new Rig();
    rig.register(daemon(1, "a"));
  }

  @Test
  void inAnyOrderTheLaunchWhoseRankZeroComesFirstFormsWhole() {
    for (List<String> order : Collections2.permutations(List.of("a0", "a1", "a2", "b0", "b1"))) {
      startCluster();
      Map<String, Outcome<Membership>> joins = new HashMap<>();
      order.forEach(it -> joins.put(it, rig.join(claim(3, it.charAt(1) - '0', "" + it.charAt(0)))));
      joins.put("b2", rig.join(claim(3, 2, "b")));
      rig.pass(0);
      rig.pass(Admission.CONTEST_MILLIS);

      char winner = order.indexOf("a0") < order.indexOf("b0") ? 'a' : 'b';
      joins.forEach(
          (who, join) -> {
            if (who.charAt(0) == winner) {
              assertThat(join.value()).isEqualTo(joins.get(winner + "0").value());
            } else {
              join.failure(KIND_OTHER, "another launch", "run id", "TUTTI_JOB");
            }
          });
    }
  }

  @Test
  void aDeadRunsRankKeepsNobodyOutHoweverLateRankZeroIs() {
    Outcome<Membership> stale = rig.join(claim(4, 1, "dead").setAttempt(3));
    Outcome<Membership> one = rig.join(claim(2, 1, "new"));
    rig.pass(TIMEOUT_MILLIS / 2);
    one.assertWaits();
    Outcome<Membership> zero = rig.join(claim(2, 0, "new"));
    rig.pass(0);

    stale.failure(KIND_OTHER, "its run id is dead, but the job's is new");
    assertThat(zero.value()).isEqualTo(one.value());
  }

  @Test
  void ranksAgreeThroughRankZerosSynonymsOrBySayingNothing() {
    List<Outcome<Membership>> others =
        List.of(
            rig.join(claim(4, 1, "ethernet")),
            rig.join(claim(4, 2, "infiniband")),
            rig.join(claim(4, 3, "").clearLaunch()));
    Outcome<Membership> zero = rig.join(claim(4, 0, "localhost", "ethernet", "infiniband"));
    rig.pass(0);

    assertThat(others).map(Outcome::value).containsOnly(zero.value());
  }

  @Test
  void aRankThatWithdrawsTakesItsMarksAlong() {
    Outcome<Membership> zero = rig.join(claim(3, 0, "").clearLaunch());
    rig.cancel(rig.join(claim(3, 1, "first agent")));
    rig.join(claim(3, 1, "second agent"));

    assertThat(rig.join(claim(3, 2, "second agent")).value()).isEqualTo(zero.value());
  }

  @Test
  void aLaunchersRestartEndsOnlyItsOwnJobEvenAfterTheCoordinatorsRestart() {
    JoinRequest.Builder zero = claim(2, 0, "a");
    JoinRequest.Builder one = claim(2, 1, "a");
    rig.join(zero);
    rig.join(one).value();
    rig.restart();
    rig.register(daemon(1, "a"), zero.getRankId(), one.getRankId());

    Outcome<Membership> other = rig.join(claim(2, 0, "b").setAttempt(1));
    rig.pass(Admission.CONTEST_MILLIS);
    other.failure(KIND_OTHER, "another launch");
    assertThat(rig.jobStates()).containsExactly("running");

    rig.join(claim(2, 0, "a").setAttempt(1)).assertWaits();
    assertThat(rig.jobStates()).containsExactly("forming", "failed");
  }

  @Test
  void anAttemptThatTheUserChoseReplacesAnyLaunch() {
    rig.join(claim(1, 0, "a")).value();
    rig.join(claim(1, 0, "b").setAttempt(1).setTakesOver(true)).value();

    assertThat(rig.jobStates()).containsExactly("running", "failed");
    rig.join(claim(1, 0, "c").setTakesOver(true)).failure(KIND_OTHER, "has replaced");
  }

  @Test
  void badMarksAreRefused() {
    rig.join(claim(1, 0)).failure(KIND_BAD_ARGUMENT, "no value");
    rig.join(claim(1, 0, "x".repeat(70_000))).failure(KIND_BAD_ARGUMENT, "64 KiB");
  }

  private JoinRequest.Builder claim(int size, int rank, String... run) {
    return rig.newRank()
        .join("j", size, rank, 1)
        .addLaunch(LaunchMark.newBuilder().setSource("run id").addAllValues(List.of(run)));
  }
}
