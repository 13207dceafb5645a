package io.tutti.internal.coordinator.state;

import static io.tutti.internal.coordinator.state.Requests.worldRanks;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Lists;
import io.tutti.internal.proto.AddRequest;
import io.tutti.internal.proto.AddResponse;
import io.tutti.internal.proto.BarrierRequest;
import io.tutti.internal.proto.BarrierResponse;
import io.tutti.internal.proto.CloseGroupRequest;
import io.tutti.internal.proto.CloseGroupResponse;
import io.tutti.internal.proto.CreateGroupRequest;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.JoinRequest;
import io.tutti.internal.proto.Membership;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** A client that runs its job's program, shrinks after a failure, and checks every answer. */
final class SimulatedRank extends SimulatedClient {
  private static final long TIMEOUT_MILLIS = 1500;

  enum Step {
    ADD,
    BARRIER,
    DUPLICATE,
    SPLIT,
    SUBGROUP
  }

  /** What the ranks have sent and been told, against which each new answer is checked. */
  static final class Ledger {
    private final Map<Long, Membership> groups = new HashMap<>();
    private final Map<String, Object> outcomes = new HashMap<>();
    private final Set<String> facts = new HashSet<>();
  }

  final String job;
  int attempt;
  Membership worldGroup;
  private final Ledger ledger;
  private final List<Step> program;
  private final int rank;
  private Membership group;
  private int step;
  private long added;
  private boolean finished;

  SimulatedRank(
      SimulatedWorld world,
      Ledger ledger,
      SimulatedWorker worker,
      String job,
      int rank,
      List<Step> program) {
    super(world, worker);
    this.ledger = ledger;
    this.job = job;
    this.rank = rank;
    this.program = program;
  }

  /** Tells whether it has run its whole program, and waits to be stopped. */
  boolean isFinished() {
    return finished;
  }

  void join(int size, int attempt) {
    this.attempt = attempt;
    attach();
    JoinRequest request =
        requests
            .join(job, size, rank, worker.info.getId())
            .setAttempt(attempt)
            .setTimeoutMillis(TIMEOUT_MILLIS)
            .build();
    this.<Membership>call(
        (machine, reply) -> machine.join(request, reply),
        joined -> {
          assertThat(worldRanks(joined)).isEqualTo(IntStream.range(0, size).boxed().toList());
          worldGroup = joined;
          enter(joined, request.getMailbox());
          next();
        },
        failure -> stop("it could not join"));
  }

  private void next() {
    if (step == program.size()) {
      world.note("program finished");
      finished = true;
      if (world.random.nextInt(4) == 0) {
        stop("");
      }
    } else if (world.fault("client killed", 0.01)) {
      stop("it was killed");
    } else {
      Step due = program.get(step++);
      world.after(
          world.random.nextInt(world.fault("client slow", 0.02) ? 4000 : 200), () -> run(due));
    }
  }

  private void run(Step due) {
    List<Integer> members = worldRanks(group);
    List<Integer> reversed = Lists.reverse(members);
    switch (due) {
      case ADD -> add();
      case BARRIER -> barrier();
      case DUPLICATE -> create(requests.duplicate(group), members);
      case SPLIT ->
          create(
              requests.split(group, rank % 2, -members.indexOf(rank)),
              reversed.stream().filter(member -> member % 2 == rank % 2).toList());
      case SUBGROUP ->
          create(
              requests.subgroup(
                  group, reversed.stream().map(members::indexOf).toArray(Integer[]::new)),
              reversed);
    }
  }

  /** Each rank has a counter of its own, so any lost or repeated addition shows in the next. */
  private void add() {
    AddRequest request = requests.add("counter " + rank, 1);
    this.<AddResponse>call(
        (machine, reply) -> machine.calls.add(request, reply),
        sum -> {
          assertThat(sum.getValue()).isEqualTo(++added);
          next();
        },
        failure -> stop("its store failed"));
  }

  /** Uses one name every time, so that only their count tells barriers apart. */
  private void barrier() {
    String meeting = meeting();
    ledger.facts.add(meeting + " has " + rank);
    BarrierRequest request =
        requests.barrier(group, "x").toBuilder().setTimeoutMillis(TIMEOUT_MILLIS).build();
    this.<BarrierResponse>call(
        (machine, reply) -> machine.calls.barrier(request, reply),
        passed -> {
          for (int member : worldRanks(group)) {
            assertThat(ledger.facts.contains(meeting + " has " + member)).as("arrived").isTrue();
          }
          agree(meeting, "met");
          world.note("barrier passed");
          next();
        },
        this::recover);
  }

  private void create(CreateGroupRequest request, List<Integer> expected) {
    String meeting = meeting();
    createGroup(
        request,
        created -> {
          assertThat(worldRanks(created)).isEqualTo(expected);
          agree(meeting, "met");
          agree(meeting + " for " + expected, created.getGroupId());
        },
        this::recover);
  }

  private void recover(Failure failure) {
    int seat = worldRanks(group).indexOf(rank);
    // A failure that blames no other member is about this rank, or about the storage.
    if (failure.getRanksList().isEmpty() || failure.getRanksList().contains(seat)) {
      stop("it was refused");
      return;
    }
    agree(meeting(), "failed");
    Membership parent = group;
    createGroup(
        requests.shrink(parent),
        shrunk -> {
          assertThat(worldRanks(parent)).containsSubsequence(worldRanks(shrunk));
          agree(parent.getGroupId() + " shrunk", shrunk.getGroupId());
          world.note("shrunk");
        },
        refusal -> stop("it could not shrink"));
  }

  private void createGroup(
      CreateGroupRequest request, Consumer<Membership> check, Consumer<Failure> onFailure) {
    CreateGroupRequest timed = request.toBuilder().setTimeoutMillis(TIMEOUT_MILLIS).build();
    CloseGroupRequest close =
        CloseGroupRequest.newBuilder()
            .setRankId(requests.rankId)
            .setGroupId(group.getGroupId())
            .build();
    this.<Membership>call(
        (machine, reply) -> machine.calls.createGroup(timed, reply),
        created -> {
          check.accept(created);
          enter(created, request.getMailbox());
          this.<CloseGroupResponse>call(
              (machine, reply) -> machine.calls.closeGroup(close, reply),
              closed -> next(),
              failure -> stop("it could not close"));
        },
        onFailure);
  }

  private void enter(Membership entered, long mailbox) {
    assertThat(ledger.groups.computeIfAbsent(entered.getGroupId(), id -> entered))
        .isEqualTo(entered);
    Membership.Member self = entered.getMembers(worldRanks(entered).indexOf(rank));
    assertThat(self.getMailbox()).isEqualTo(mailbox);
    assertThat(entered.getWorkers(self.getWorker())).isEqualTo(worker.info);
    group = entered;
  }

  private String meeting() {
    return group.getGroupId() + " at step " + step;
  }

  private void agree(String subject, Object outcome) {
    assertThat(outcome)
        .as(subject)
        .isEqualTo(ledger.outcomes.computeIfAbsent(subject, s -> outcome));
  }
}
