package io.tutti.internal.coordinator.state;

import static io.tutti.internal.coordinator.state.Requests.TIMEOUT_MILLIS;
import static io.tutti.internal.coordinator.state.Requests.daemon;
import static io.tutti.internal.coordinator.state.Requests.worldRanks;
import static io.tutti.internal.proto.Failure.Kind.KIND_BAD_ARGUMENT;
import static io.tutti.internal.proto.Failure.Kind.KIND_CLOSED;
import static io.tutti.internal.proto.Failure.Kind.KIND_MISMATCH;
import static io.tutti.internal.proto.Failure.Kind.KIND_RANK_FAILED;
import static io.tutti.internal.proto.Failure.Kind.KIND_TIMEOUT;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.coordinator.state.Rig.Team;
import io.tutti.internal.proto.BarrierRequest;
import io.tutti.internal.proto.CreateGroupRequest;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.Stall;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Named barriers and new groups. */
final class MeetingTest {
  private final Rig rig = new Rig();
  private Membership world;
  private Requests r0;
  private Requests r1;
  private Requests r2;

  @BeforeEach
  void startAJobOfThree() {
    rig.register(daemon(1, "a"));
    rig.register(daemon(2, "b"));
    Team team = rig.start("j", 1, 2, 2);
    world = team.world();
    r0 = team.rank(0);
    r1 = team.rank(1);
    r2 = team.rank(2);
  }

  @Test
  void eachArrivalMeetsTheOthersOfTheSameNameAndCount() {
    var first = rig.barrier(r0.barrier(world, "x"));
    var second = rig.barrier(r0.barrier(world, "x"));
    var unrelated = rig.barrier(r2.barrier(world, "y"));
    rig.barrier(r1.barrier(world, "x")).assertWaits();
    rig.barrier(r2.barrier(world, "x")).value();

    first.value();
    second.assertWaits();
    unrelated.assertWaits();
  }

  @Test
  void aRetryCountsOnceAndALateOneGetsTheOutcome() {
    BarrierRequest request = r0.barrier(world, "x");
    rig.cancel(rig.barrier(request));
    var retry = rig.barrier(request);
    rig.barrier(r1.barrier(world, "x")).assertWaits();
    rig.barrier(r2.barrier(world, "x")).value();
    retry.value();
    rig.leave(r1, "");
    rig.restart();

    rig.barrier(request).value();
  }

  @Test
  void aTimeoutFailsWaitersAndLateArriversButNotTheNextMeeting() {
    var waiter = rig.barrier(r1.barrier(world, "x"));
    rig.pass(TIMEOUT_MILLIS - 1);
    Stall stall = rig.stalls().get(0);
    assertThat(stall.getCall()).isEqualTo("barrier(\"x\")");
    assertThat(stall.getWaitingForList()).containsExactly(0, 2);
    rig.pass(1);
    Failure failure = waiter.failure(KIND_TIMEOUT, "\"j\"", "\"world\"", "barrier(\"x\")", "0, 2");
    assertThat(failure.getRanksList()).containsExactly(0, 2);
    rig.restart();

    assertThat(rig.barrier(r0.barrier(world, "x")).failure(KIND_TIMEOUT)).isEqualTo(failure);
    rig.barrier(r0.barrier(world, "x")).assertWaits();
    rig.barrier(r1.barrier(world, "x")).assertWaits();
    rig.barrier(r2.barrier(world, "x")).failure(KIND_TIMEOUT);
    rig.barrier(r2.barrier(world, "x")).value();
  }

  @Test
  void aMemberThatIsOutFailsMeetingsByItsRankInTheGroup() {
    rig.create(r2.subgroup(world, 2, 0)).assertWaits();
    Membership pair = rig.create(r0.subgroup(world, 2, 0)).value();
    assertThat(worldRanks(pair)).containsExactly(2, 0);
    var waiter = rig.barrier(r0.barrier(pair, "x"));

    rig.close(r2, pair);
    assertThat(waiter.failure(KIND_RANK_FAILED, "world rank 2", "closed").getRanksList())
        .containsExactly(0);
    rig.create(r0.duplicate(pair)).failure(KIND_RANK_FAILED, "duplicate()", "closed");
    rig.barrier(r2.barrier(pair, "x")).failure(KIND_CLOSED);
    rig.barrier(r1.barrier(pair, "x")).failure(KIND_BAD_ARGUMENT, "not a member");

    rig.leave(r1, "");
    rig.barrier(r0.barrier(world, "x")).failure(KIND_RANK_FAILED, "rank 1 has left");
    rig.create(r0.subgroup(world, 0)).value();
  }

  @Test
  void ranksThatDieTogetherAreNamedTogether() {
    var waiter = rig.barrier(r0.barrier(world, "x"));
    var dying = rig.barrier(r1.barrier(world, "x"));
    rig.disconnect(rig.register(daemon(2, "b")));
    rig.pass(Registry.RECONNECT_MILLIS);

    assertThat(waiter.failure(KIND_RANK_FAILED, "worker \"b\"").getRanksList())
        .containsExactly(1, 2);
    dying.failure(KIND_RANK_FAILED, "rank 1 failed");
  }

  @Test
  void aSplitOrdersByKeyAndThenByOldRank() {
    var first = rig.create(r0.split(world, 5, 1));
    var alone = rig.create(r1.split(world, -5, 0));
    CreateGroupRequest request = r2.split(world, 5, 0);
    Membership pair = rig.create(request).value();

    assertThat(pair).isSameAs(first.value());
    assertThat(worldRanks(pair)).containsExactly(2, 0);
    assertThat(pair.getMembers(0).getMailbox()).isEqualTo(request.getMailbox());
    assertThat(alone.value().getWorkersList()).containsExactly(daemon(2, "b"));

    rig.create(r0.split(pair, 0, 0)).assertWaits();
    assertThat(worldRanks(rig.create(r2.split(pair, 0, 0)).value())).containsExactly(2, 0);
  }

  @Test
  void aSplitAgainstADuplicateIsAMismatchForAll() {
    var first = rig.create(r0.split(world, 1, 2));

    rig.create(r1.duplicate(world)).failure(KIND_MISMATCH, "split(1, 2)", "duplicate()");
    first.failure(KIND_MISMATCH);
    rig.create(r2.duplicate(world)).failure(KIND_MISMATCH);
  }

  @Test
  void aBadSubgroupIsRefused() {
    rig.create(r0.subgroup(world, 0, 3)).failure(KIND_BAD_ARGUMENT, "rank 3");
    rig.create(r0.subgroup(world, 0, -1)).failure(KIND_BAD_ARGUMENT, "rank -1");
    rig.create(r0.subgroup(world, 0, 0)).failure(KIND_BAD_ARGUMENT, "twice");
    rig.create(r0.subgroup(world, 1, 2)).failure(KIND_BAD_ARGUMENT, "its caller");
  }

  @Test
  void aShrinkWaitsForTheLivingOnly() {
    var first = rig.create(r2.shrink(world));
    var second = rig.create(r0.shrink(world));
    second.assertWaits();
    rig.leave(r1, "killed");

    assertThat(first.value()).isSameAs(second.value());
    assertThat(worldRanks(first.value())).containsExactly(0, 2);
    rig.create(r1.shrink(world)).failure(KIND_RANK_FAILED, "killed");
  }

  @Test
  void aRankThatMissesAShrinkIsRefusedFromThenOn() {
    var first = rig.create(r0.shrink(world));
    rig.create(r2.shrink(world)).assertWaits();
    rig.pass(TIMEOUT_MILLIS);
    assertThat(worldRanks(first.value())).containsExactly(0, 2);
    rig.close(r0, world);
    rig.close(r2, world);
    rig.restart();

    assertThat(rig.create(r1.shrink(world)).failure(KIND_RANK_FAILED, "left out").getRanksList())
        .containsExactly(1);
    rig.create(r1.shrink(world)).failure(KIND_RANK_FAILED, "left out");
  }

  @Test
  void thousandsOfGroupsLeaveNothingBehind() {
    int recordsBefore = rig.storage.load().size();
    for (int round = 0; round < 2000; round++) {
      rig.create(r0.duplicate(world)).assertWaits();
      rig.create(r1.duplicate(world)).assertWaits();
      Membership copy = rig.create(r2.duplicate(world)).value();
      List.of(r0, r1, r2).forEach(rank -> rig.close(rank, copy));
    }

    assertThat(rig.status().getJobs(0).getGroups()).isEqualTo(1);
    // Each rank's last answer may still be asked for.
    assertThat(rig.storage.load()).hasSize(recordsBefore + 3);
  }
}
