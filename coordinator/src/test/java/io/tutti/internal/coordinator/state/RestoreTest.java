package io.tutti.internal.coordinator.state;

import static io.tutti.internal.coordinator.state.Requests.TIMEOUT_MILLIS;
import static io.tutti.internal.coordinator.state.Requests.daemon;
import static io.tutti.internal.coordinator.state.Requests.worldRanks;
import static io.tutti.internal.proto.Failure.Kind.KIND_BAD_ARGUMENT;
import static io.tutti.internal.proto.Failure.Kind.KIND_MISMATCH;
import static io.tutti.internal.proto.Failure.Kind.KIND_OTHER;
import static io.tutti.internal.proto.Failure.Kind.KIND_RANK_FAILED;
import static io.tutti.internal.proto.Failure.Kind.KIND_TIMEOUT;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.coordinator.state.Rig.Inbox;
import io.tutti.internal.coordinator.state.Rig.Outcome;
import io.tutti.internal.coordinator.state.Rig.Team;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.CreateGroupRequest;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerNotice;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Replacements, and the meeting that takes them in. */
final class RestoreTest {
  private final Rig rig = new Rig();
  private final Inbox a = rig.register(daemon(1, "a"));
  private final Inbox b = rig.register(daemon(2, "b"));
  private final Team team = rig.start("j", 1, 1, 2);
  private final Membership world = team.world();
  private final Requests r0 = team.rank(0);
  private final Requests r1 = team.rank(1);
  private final Requests r2 = team.rank(2);

  @Test
  void survivorsAndReplacementsGetOneGroupWhichOutlastsARestart() {
    rig.set(r0.set("kept", "yes")).value();
    rig.leave(r0, "killed");
    Requests next = rig.newRank();
    var joining = replace(next, 0);
    assertThat(rig.waitingReplacements(r1)).isOne();
    CreateGroupRequest call = r1.restore(world);
    var first = rig.create(call);
    first.assertWaits();
    joining.assertWaits();

    Membership restored = rig.create(r2.restore(world)).value();
    assertThat(List.of(first.value(), joining.value())).containsOnly(restored);
    assertThat(worldRanks(restored)).containsExactly(0, 1, 2);
    assertThat(lives(restored)).containsExactly(1, 0, 0);
    rig.restart();
    assertThat(rig.create(call).value()).isEqualTo(restored);
    assertThat(replace(next, 0).value()).isEqualTo(restored);
    assertThat(rig.get(next.get("kept")).value().getValue().toStringUtf8()).isEqualTo("yes");
    assertThat(rig.register(daemon(1, "a"), next.rankId).failures)
        .singleElement()
        .extracting(WorkerNotice.RanksFailed::getLivesMap)
        .isEqualTo(Map.of(0, 0));
    rig.add(r0.add("n", 1)).failure(KIND_RANK_FAILED, "rank 0 failed: killed");
    assertThat(rig.jobStates()).containsExactly("running");

    List.of(next, r1, r2).forEach(rank -> rig.leave(rank, ""));
    assertThat(rig.job("j").getState()).isEqualTo("finished");
    assertThat(rig.job("j").getIncidentsList())
        .singleElement()
        .matches(ClusterStatus.Incident::getMended);
  }

  @Test
  void aReplacementIsRefusedWhileItsRankLivesOrAnotherWaits() {
    var early = replace(rig.newRank(), 2);
    var living = replace(rig.newRank(), 1);
    rig.pass(Admission.CONTEST_MILLIS / 2);
    rig.leave(r2, "killed");
    var second = replace(rig.newRank(), 2);
    rig.pass(Admission.CONTEST_MILLIS);

    early.assertWaits();
    living.failure(KIND_OTHER, "rank 1", "still running");
    second.failure(KIND_OTHER, "rank 2", "another replacement");
    rig.join(rig.newRank().join("j", 4, 2, 1).setReplacement(true))
        .failure(KIND_MISMATCH, "size of 4");
    rig.join(rig.newRank().join("j", 3, 2, 1).setReplacement(true).setAttempt(1))
        .failure(KIND_OTHER, "attempt 1");
    assertThat(rig.jobStates()).containsExactly("degraded");
    rig.pass(TIMEOUT_MILLIS);
    assertThat(early.failure(KIND_TIMEOUT, "restore()").getRanksList()).containsExactly(0, 1);
  }

  @Test
  void aReplacementNeverStartsAJobButJoinsOneThatIsForming() {
    var stray = rig.join(rig.newRank().join("other", 1, 0, 1).setReplacement(true));
    rig.leave(r2, "killed");
    var orphan = replace(rig.newRank(), 2);
    rig.leave(r0, "");
    rig.leave(r1, "");
    orphan.failure(KIND_OTHER, "has ended", "killed");
    rig.pass(Admission.CONTEST_MILLIS);
    stray.failure(KIND_OTHER, "no job of that name", "TUTTI_REPLACEMENT");

    var first = rig.join(rig.newRank().join("new", 2, 0, 1));
    assertThat(lives(rig.join(rig.newRank().join("new", 2, 1, 1).setReplacement(true)).value()))
        .containsExactly(0, 0);
    first.value();
  }

  @Test
  void deathsDuringARestoreAreWaitedOut() {
    rig.leave(r0, "killed");
    Requests doomed = rig.newRank();
    var lost = replace(doomed, 0);
    var dying = rig.create(r2.restore(world));
    rig.disconnect(b);
    var survivor = rig.create(r1.restore(world));
    survivor.assertWaits();
    rig.pass(Registry.RECONNECT_MILLIS);
    dying.failure(KIND_RANK_FAILED, "rank 2 failed");
    rig.leave(doomed, "killed too");
    lost.failure(KIND_RANK_FAILED, "killed too");
    replace(rig.newRank(), 2).assertWaits();
    survivor.assertWaits();

    assertThat(replace(rig.newRank(), 0).value()).isEqualTo(survivor.value());
    assertThat(lives(survivor.value())).containsExactly(1, 0, 1);
  }

  @Test
  void aTimeoutNamesTheVacantAndTheLateWhoMayAllStillShrink() {
    rig.leave(r2, "killed");
    var waiter = rig.create(r0.restore(world));
    rig.pass(TIMEOUT_MILLIS - 1);
    assertThat(rig.job("j").getLateRanksList()).containsExactly(1, 2);
    rig.pass(1);
    Failure timeout =
        waiter.failure(KIND_TIMEOUT, "no replacement joined for rank 2", "rank 1 did not call it");
    assertThat(timeout.getRanksList()).containsExactly(1, 2);
    rig.restart();
    rig.register(daemon(1, "a"));
    var shrinking = rig.create(r0.shrink(world));
    assertThat(rig.create(r1.restore(world)).failure(KIND_TIMEOUT)).isEqualTo(timeout);
    Membership shrunk = rig.create(r1.shrink(world)).value();
    assertThat(shrinking.value()).isEqualTo(shrunk);

    var joining = replace(rig.newRank(), 2);
    var onShrunk = rig.create(r0.restore(shrunk));
    assertThat(List.of(rig.create(r1.restore(world)).value(), onShrunk.value()))
        .containsOnly(joining.value());
  }

  @Test
  void aRankThatAShrinkLeftOutIsFailedBeforeItIsReplaced() {
    var first = rig.create(r0.shrink(world));
    rig.create(r1.shrink(world));
    rig.pass(TIMEOUT_MILLIS);
    rig.create(r2.restore(world)).failure(KIND_RANK_FAILED, "left out");
    var joining = replace(rig.newRank(), 2);
    assertThat(rig.waitingReplacements(r0)).isOne();
    assertThat(b.failures).isEmpty();

    rig.create(r0.restore(first.value())).assertWaits();
    assertThat(b.failedRanks()).containsExactly(2);
    rig.add(r2.add("n", 1)).failure(KIND_RANK_FAILED, "left it out");
    assertThat(rig.create(r1.restore(first.value())).value()).isEqualTo(joining.value());
    assertThat(a.failedRanks()).containsExactly(2);
  }

  @Test
  void aRestoreBesideAShrinkIsAMismatchAndOneOnAnotherGroupIsRefused() {
    var own = rig.create(r0.subgroup(world, 0)).value();
    rig.create(r0.restore(own)).failure(KIND_BAD_ARGUMENT, "world group");
    var restoring = rig.create(r0.restore(world));
    rig.create(r1.shrink(world))
        .failure(KIND_MISMATCH, "rank 0 called restore()", "rank 1 called shrink()");
    restoring.failure(KIND_MISMATCH);
  }

  @Test
  void aHealedJobKeepsItsName() {
    rig.leave(r2, "killed");
    replace(rig.newRank(), 2);
    rig.create(r0.restore(world));
    rig.create(r1.restore(world)).value();
    var stranger = rig.join(rig.newRank().join("j", 3, 2, 1));
    rig.pass(Admission.CONTEST_MILLIS);
    stranger.failure(KIND_OTHER, "claimed twice");
  }

  private Outcome<Membership> replace(Requests process, int rank) {
    return rig.join(process.join("j", 3, rank, 1).setReplacement(true));
  }

  private static List<Integer> lives(Membership group) {
    return group.getMembersList().stream().map(Membership.Member::getLife).toList();
  }
}
