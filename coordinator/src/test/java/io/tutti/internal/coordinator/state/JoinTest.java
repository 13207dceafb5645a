package io.tutti.internal.coordinator.state;

import static io.tutti.internal.coordinator.state.Requests.TIMEOUT_MILLIS;
import static io.tutti.internal.coordinator.state.Requests.daemon;
import static io.tutti.internal.proto.Failure.Kind.KIND_BAD_ARGUMENT;
import static io.tutti.internal.proto.Failure.Kind.KIND_MISMATCH;
import static io.tutti.internal.proto.Failure.Kind.KIND_OTHER;
import static io.tutti.internal.proto.Failure.Kind.KIND_RANK_FAILED;
import static io.tutti.internal.proto.Failure.Kind.KIND_TIMEOUT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.internal.coordinator.state.Rig.Inbox;
import io.tutti.internal.coordinator.state.Rig.Outcome;
import io.tutti.internal.coordinator.state.Rig.Team;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.JoinRequest;
import io.tutti.internal.proto.Membership;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** How attempts form, clash, replace each other and end. */
final class JoinTest {
  private final Rig rig = new Rig();
  private final Inbox a = rig.register(daemon(1, "a"));
  private final Inbox b = rig.register(daemon(2, "b"));

  @Test
  void allRanksShareOneMembershipThatListsEachWorkerOnce() {
    Outcome<Membership> last = rig.join(claim(3, 2).setWorkerId(2).setMailbox(22));
    Outcome<Membership> middle = rig.join(claim(3, 1).setMailbox(11));
    last.assertWaits();
    Membership world = rig.join(claim(3, 0).setWorkerId(2).setMailbox(7)).value();

    assertThat(world).isSameAs(last.value()).isSameAs(middle.value());
    assertThat(world.getWorkersList()).containsExactly(daemon(2, "b"), daemon(1, "a"));
    assertThat(world.getMembersList()).map(Membership.Member::getWorker).containsExactly(0, 1, 0);
    assertThat(world.getMembersList())
        .map(Membership.Member::getMailbox)
        .containsExactly(7L, 11L, 22L);
  }

  @Test
  void aRepeatedJoinGetsTheSameAnswer() {
    JoinRequest.Builder request = claim(2, 0);
    Outcome<Membership> lost = rig.join(request);
    Outcome<Membership> retry = rig.join(request);
    rig.cancel(lost);
    Membership world = rig.join(claim(2, 1)).value();
    rig.restart();

    lost.assertMustRetry();
    assertThat(retry.value()).isEqualTo(world).isEqualTo(rig.join(request).value());
  }

  @Test
  void aStrayClaimOrDriverIsRefusedAndTheFirstGoesOn() {
    Outcome<Membership> first = rig.join(claim(3, 0));
    JoinRequest.Builder stray = claim(3, 0);

    rig.join(stray).failure(KIND_OTHER, "rank 0", "\"j\"", "claimed twice");
    rig.join(stray).failure(KIND_OTHER, "claimed twice");
    rig.join(claim(5, 1).setDriverId(9)).failure(KIND_OTHER, "another program");
    rig.join(claim(3, 1)).assertWaits();
    assertThat(rig.join(claim(3, 2)).value()).isEqualTo(first.value());
    rig.pass(Admission.CLASH_MILLIS);
    assertThat(rig.jobStates()).containsExactly("running");
  }

  @ParameterizedTest
  @ValueSource(strings = {"0101", "0011", "1001", "0000"})
  void misnumberedProcessesAllFailOnceTheLastHasCome(String ranks) {
    List<Outcome<Membership>> joins =
        ranks.chars().mapToObj(digit -> rig.join(claim(4, digit - '0'))).toList();

    joins.forEach(join -> join.failure(KIND_OTHER, "\"j\"", "claimed twice", "worker \"a\""));
    rig.start("j", 1, 1, 2, 2);
    assertThat(rig.jobStates()).containsExactly("running", "failed");
  }

  @Test
  void aClashCutsTheWaitForTheOtherRanksShort() {
    Outcome<Membership> zero = rig.join(claim(4, 0));
    Outcome<Membership> one = rig.join(claim(4, 1));
    rig.join(claim(4, 1)).failure(KIND_OTHER, "claimed twice");
    rig.pass(Admission.CLASH_MILLIS - 1);
    zero.assertWaits();
    rig.pass(1);

    zero.failure(KIND_OTHER, "rank 1", "claimed twice");
    one.failure(KIND_OTHER, "rank 1", "claimed twice");
  }

  @Test
  void aClashEndsWithTheFirstClaim() {
    Outcome<Membership> patient = rig.join(claim(4, 0));
    Outcome<Membership> dying = rig.join(claim(4, 1));
    rig.join(claim(4, 1)).failure(KIND_OTHER, "claimed twice");
    rig.cancel(dying);
    rig.pass(Admission.CLASH_MILLIS);

    patient.assertWaits();
  }

  @Test
  void aSizeClashFailsBothSides() {
    Outcome<Membership> first = rig.join(claim(2, 0));

    rig.join(claim(3, 1)).failure(KIND_MISMATCH, "size of 2", "size of 3");
    first.failure(KIND_MISMATCH, "size of 2", "size of 3");
  }

  @Test
  void aTimeoutNamesTheMissingAndIsRemembered() {
    JoinRequest.Builder request = claim(4, 1);
    Outcome<Membership> first = rig.join(request);
    rig.pass(TIMEOUT_MILLIS - 1);
    Outcome<Membership> second = rig.join(claim(4, 2));
    assertThat(rig.stalls().get(0).getWaitingForList()).containsExactly(0, 3);
    rig.pass(1);
    rig.restart();

    Failure failure = first.failure(KIND_TIMEOUT, "\"j\"", "20 s", "ranks 0, 3");
    assertThat(failure.getRanksList()).containsExactly(0, 3);
    assertThat(second.failure(KIND_TIMEOUT)).isEqualTo(failure);
    assertThat(rig.join(request).failure(KIND_TIMEOUT)).isEqualTo(failure);
  }

  @Test
  void aHealthyRunningJobKeepsItsName() {
    rig.start("j", 1, 2);
    Outcome<Membership> twin = rig.join(claim(2, 0));
    Outcome<Membership> larger = rig.join(claim(3, 2));
    twin.assertWaits();
    rig.pass(Admission.CONTEST_MILLIS);

    twin.failure(KIND_OTHER, "claimed twice", "already running");
    larger.failure(KIND_OTHER, "size of 3", "size of 2");
    assertThat(rig.jobStates()).containsExactly("running");
  }

  @Test
  void newsOfAFailureStartsANewAttemptBesideTheSurvivors() {
    Team old = rig.start("j", 1, 2);
    rig.set(old.rank(0).set("key", "old")).value();
    Outcome<Membership> first = rig.join(claim(2, 0));
    Outcome<Membership> second = rig.join(claim(2, 1));
    rig.disconnect(b);
    rig.pass(Registry.RECONNECT_MILLIS);

    assertThat(first.value()).isEqualTo(second.value());
    assertThat(first.value().getAttemptId()).isNotEqualTo(old.world().getAttemptId());
    assertThat(rig.get(old.rank(0).get("key")).value().getValue().toStringUtf8()).isEqualTo("old");
    assertThat(rig.jobStates()).containsExactly("degraded", "running");
  }

  @Test
  void aRankThatHasLeftMayJoinTheNextAttemptAtOnce() {
    Team old = rig.start("j", 1, 2);
    rig.leave(old.rank(0), "");
    Outcome<Membership> early = rig.join(claim(2, 0));
    rig.pass(2 * Admission.CONTEST_MILLIS);
    rig.leave(old.rank(1), "");

    assertThat(rig.join(claim(2, 1)).value()).isEqualTo(early.value());
  }

  @Test
  void aHigherAttemptFailsTheOldOneAndALowerIsRefused() {
    Team old = rig.start("j", 1, 2);
    var barrier = rig.barrier(old.rank(0).barrier(old.world(), "x"));
    Outcome<Membership> second = rig.join(claim(2, 0).setAttempt(2));

    barrier.failure(KIND_RANK_FAILED, "attempt 2");
    assertThat(a.failedRanks()).isEqualTo(b.failedRanks()).containsExactly(0, 1);
    rig.join(claim(2, 1).setAttempt(1)).failure(KIND_OTHER, "attempt 1", "attempt 2");
    rig.join(claim(1, 0).setAttempt(3)).value();
    second.failure(KIND_RANK_FAILED, "attempt 3");
  }

  @Test
  void aRankThatDiesWhileJoiningCanBeStartedAgain() {
    Outcome<Membership> patient = rig.join(claim(3, 0));
    Outcome<Membership> doomed = rig.join(claim(3, 1).setWorkerId(2));
    rig.disconnect(b);
    rig.pass(Registry.RECONNECT_MILLIS);
    doomed.failure(KIND_RANK_FAILED, "worker \"b\"");

    rig.join(claim(3, 1)).assertWaits();
    assertThat(rig.join(claim(3, 2)).value()).isEqualTo(patient.value());
  }

  @Test
  void aDriversRankThatDiesWhileJoiningFailsTheOthers() {
    Outcome<Membership> other = rig.join(claim(3, 0).setDriverId(9));
    rig.join(claim(3, 1).setDriverId(9).setWorkerId(2)).assertWaits();
    rig.disconnect(b);
    rig.pass(Registry.RECONNECT_MILLIS);

    assertThat(other.failure(KIND_RANK_FAILED).getRanksList()).containsExactly(1);
  }

  @Test
  void aJoinThatItsRanksDepartureOvertookIsRefused() {
    Requests rank = rig.newRank();
    rig.leave(rank, "its client died");

    rig.join(rank.join("j", 1, 0, 1)).failure(KIND_RANK_FAILED, "its client died");
  }

  @Test
  void badRequestsAreRefused() {
    rig.join(claim(2, 2)).failure(KIND_BAD_ARGUMENT, "no rank 2");
    rig.join(claim(0, 0)).failure(KIND_BAD_ARGUMENT, "at least 1 rank");
    rig.join(claim(1, 0).setJob(" ")).failure(KIND_BAD_ARGUMENT, "needs a name");
    rig.join(claim(1, 0).setRankId(0)).failure(KIND_BAD_ARGUMENT, "rank id");
    rig.join(claim(1, 0).setWorkerId(77)).failure(KIND_OTHER, "not registered");
    assertThat(rig.jobStates()).isEmpty();
  }

  @Test
  void limitsNameTheirFlags() {
    Rig small = new Rig(new Limits(2, 1, 2, 100, 10, 8));
    small.register(daemon(1, "a"));
    small.join(claim(3, 0)).failure(KIND_OTHER, "--max-ranks");
    small.join(claim(1, 0).setJob("123456789")).failure(KIND_BAD_ARGUMENT, "--max-name-length");
    Team only = small.start("only", 1);
    small.join(new Requests(9).join("j", 1, 0, 1)).failure(KIND_OTHER, "--max-jobs");

    Requests rank = only.rank(0);
    Membership copy = small.create(rank.duplicate(only.world())).value();
    small.create(rank.duplicate(only.world())).failure(KIND_OTHER, "--max-groups");
    small.close(rank, copy);
    small.create(rank.duplicate(only.world())).value();

    small.set(rank.set("k", "12345678901")).failure(KIND_OTHER, "--max-value-size");
    small.set(rank.set("k", "1234567890")).value();
    small.set(rank.set("more", "")).failure(KIND_OTHER, "--max-store-size");
    small.set(rank.set("k", "replaced")).value();
    small.set(rank.set("123456789", "")).failure(KIND_BAD_ARGUMENT, "--max-name-length");
    assertThatThrownBy(() -> new Limits(1, 0, 1, 1, 1, 1)).hasMessageContaining("--max-jobs");
  }

  @Test
  void finishedJobsArePruned() {
    for (int job = 0; job < 100; job++) {
      Requests rank = rig.start("j", 1).rank(0);
      rig.set(rank.set("key", "value")).value();
      rig.leave(rank, "");
    }

    assertThat(rig.jobStates()).hasSize(Archive.KEPT_WHOLE).containsOnly("finished");
    // The format and two workers, then a record for each job and one for its rank.
    assertThat(rig.storage.load()).hasSize(3 + 2 * Archive.KEPT_WHOLE);
  }

  private JoinRequest.Builder claim(int size, int rank) {
    return rig.newRank().join("j", size, rank, 1);
  }
}
