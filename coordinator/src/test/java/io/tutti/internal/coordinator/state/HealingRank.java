package io.tutti.internal.coordinator.state;

import static io.tutti.internal.coordinator.state.Requests.worldRanks;
import static io.tutti.internal.proto.Failure.Kind.KIND_MISMATCH;
import static io.tutti.internal.proto.Failure.Kind.KIND_TIMEOUT;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.proto.AddRequest;
import io.tutti.internal.proto.AddResponse;
import io.tutti.internal.proto.BarrierRequest;
import io.tutti.internal.proto.BarrierResponse;
import io.tutti.internal.proto.CreateGroupRequest;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.JoinRequest;
import io.tutti.internal.proto.Membership;
import java.util.stream.IntStream;

/**
 * A process that counts and meets until its job is whole and the faults are over. After a failure
 * it tries twice to restore, and then shrinks.
 */
final class HealingRank extends SimulatedClient {
  private static final long TIMEOUT_MILLIS = 700;
  private static final long JOIN_TIMEOUT_MILLIS = 3000;

  final int rank;
  boolean frozen;
  boolean finished;

  private final HealingJob job;
  private Membership group;
  private int life;
  private int step;
  private boolean restoring;

  HealingRank(HealingJob job, SimulatedWorker worker, int rank) {
    super(job.world, worker);
    this.job = job;
    this.rank = rank;
  }

  boolean isMember() {
    return group != null;
  }

  void join(boolean replacement) {
    attach();
    JoinRequest request =
        requests
            .join("healing", job.size, rank, worker.info.getId())
            .setReplacement(replacement)
            .setTimeoutMillis(JOIN_TIMEOUT_MILLIS)
            .build();
    this.<Membership>call(
        (machine, reply) -> machine.join(request, reply),
        joined -> {
          life = joined.getMembers(rank).getLife();
          job.agree("the attempt", joined.getAttemptId());
          assertThat(job.admitted.put(rank, life, this))
              .as("another process of this life")
              .isNull();
          enterWhole(joined, request.getMailbox());
        },
        failure -> {
          if (failure.getMessage().contains("another replacement")) {
            world.note("second replacement refused");
          } else if (failure.getMessage().contains("still running")) {
            world.note("living rank not replaced");
          }
          stop("it could not join");
        });
  }

  @Override
  void stop(String failure) {
    if (restoring) {
      world.note("died in restore");
      restoring = false;
    }
    super.stop(failure);
  }

  void checkThatOnlyItsPredecessorsAreKnownDead() {
    worker
        .heardFailed
        .row(group.getAttemptId())
        .forEach(
            (failed, itsLife) ->
                assertThat(itsLife).isLessThan(group.getMembers(failed).getLife()));
  }

  private void next() {
    if (world.fault("client killed", 0.02)) {
      stop("it was killed");
      return;
    }
    frozen = world.fault("client frozen", 0.02);
    world.after(world.random.nextInt(frozen ? 8000 : 100), this::add);
  }

  /** All lives of a rank share a counter, which shows that the store is kept and has one writer. */
  private void add() {
    frozen = false;
    boolean replaced = job.admitted.row(rank).keySet().stream().anyMatch(other -> other > life);
    long before = job.added.count(rank);
    AddRequest request = requests.add("counter " + rank, 1);
    this.<AddResponse>call(
        (machine, reply) -> machine.calls.add(request, reply),
        sum -> {
          assertThat(replaced).as("a life that was replaced could still write").isFalse();
          assertThat(sum.getValue()).isGreaterThan(before);
          job.added.add(rank);
          meet();
        },
        failure -> {
          if (replaced) {
            world.note("woke after it was replaced");
          }
          stop("its store failed");
        });
  }

  private void meet() {
    String meeting = group.getGroupId() + " at step " + ++step;
    BarrierRequest request =
        requests.barrier(group, "x").toBuilder().setTimeoutMillis(TIMEOUT_MILLIS).build();
    this.<BarrierResponse>call(
        (machine, reply) -> machine.calls.barrier(request, reply),
        passed -> {
          if (group.getMembersCount() < job.size) {
            restore(0);
          } else if (job.settle(meeting, world.nowMillis() > 2 * SimulatedWorld.FAULTS_END_MILLIS)
              .equals(true)) {
            finished = true;
          } else {
            next();
          }
        },
        failure -> {
          if (failure.getKind() == Failure.Kind.KIND_OTHER) {
            stop("it was refused");
          } else {
            restore(0);
          }
        });
  }

  private void restore(int timeouts) {
    CreateGroupRequest request =
        requests.restore(group).toBuilder().setTimeoutMillis(TIMEOUT_MILLIS).build();
    restoring = true;
    world.onNextCrash(
        () -> {
          if (restoring) {
            world.note("coordinator killed in restore");
          }
        });
    if (world.fault("killed in restore", 0.05)) {
      world.after(world.random.nextInt(100), () -> stop("it was killed"));
    }
    this.<Membership>call(
        (machine, reply) -> machine.calls.createGroup(request, reply),
        restored -> {
          restoring = false;
          job.agree(group.getGroupId() + " became", restored.getGroupId());
          enterWhole(restored, request.getMailbox());
        },
        failure -> {
          restoring = false;
          assertThat(failure.getKind()).as(failure.getMessage()).isNotEqualTo(KIND_MISMATCH);
          if (failure.getKind() != KIND_TIMEOUT) {
            stop("it was refused");
            return;
          }
          world.note("restore timed out");
          assertThat(failure.getRanksList()).isNotEmpty();
          if (timeouts == 0) {
            restore(1);
          } else {
            shrink();
          }
        });
  }

  private void shrink() {
    CreateGroupRequest request =
        requests.shrink(group).toBuilder().setTimeoutMillis(TIMEOUT_MILLIS).build();
    this.<Membership>call(
        (machine, reply) -> machine.calls.createGroup(request, reply),
        shrunk -> {
          world.note("shrunk");
          job.agree(group.getGroupId() + " became", shrunk.getGroupId());
          enter(shrunk, request.getMailbox());
        },
        failure -> {
          assertThat(failure.getKind()).as(failure.getMessage()).isNotEqualTo(KIND_MISMATCH);
          stop("it could not shrink");
        });
  }

  private void enterWhole(Membership entered, long mailbox) {
    assertThat(worldRanks(entered)).isEqualTo(IntStream.range(0, job.size).boxed().toList());
    enter(entered, mailbox);
  }

  private void enter(Membership entered, long mailbox) {
    job.agree("group " + entered.getGroupId(), entered);
    Membership.Member self = entered.getMembers(worldRanks(entered).indexOf(rank));
    assertThat(self.getLife()).isEqualTo(life);
    assertThat(self.getMailbox()).isEqualTo(mailbox);
    assertThat(entered.getWorkers(self.getWorker())).isEqualTo(worker.info);
    group = entered;
    step = 0;
    next();
  }
}
