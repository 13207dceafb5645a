package io.tutti.internal.worker.engine;

import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.worker.schedule.Placement;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;

/** A group of simulated ranks, its program, and the failures that its faults would explain. */
final class SimulatedGroup {
  /** What a worker says of its own errors, or a peer's, which no fault explains. */
  private static final List<String> ENGINE_ERRORS =
      List.of("broke the protocol", "could not be handled", "bad frame", "aborted the group");

  final List<SimulatedMember> members = new ArrayList<>();
  final Program program;
  final Set<Failure.Kind> explained = EnumSet.noneOf(Failure.Kind.class);

  /** Known once it has begun. */
  Placement placement;

  private final String name;

  SimulatedGroup(String name, List<SimulatedRank> ranks, int length, RandomGenerator random) {
    this.name = name;
    ranks.forEach(rank -> members.add(new SimulatedMember(members.size(), rank, random)));
    program = new Program(ranks.size(), length, random);
  }

  /** Hands out the program, once the faults have been written into it. */
  void begin(long attempt) {
    var builder = Membership.newBuilder().setName(name).setAttemptId(attempt);
    List<SimulatedWorker> workers = new ArrayList<>();
    for (SimulatedMember member : members) {
      SimulatedWorker worker = member.owner.worker;
      if (!workers.contains(worker)) {
        workers.add(worker);
        builder.addWorkers(worker.info);
      }
      builder
          .addMembersBuilder()
          .setWorldRank(member.owner.worldRank)
          .setLife(member.owner.life)
          .setWorker(workers.indexOf(worker))
          .setMailbox(member.handle.mailbox());
    }
    Membership membership = builder.build();
    placement = Layout.placement(membership);
    members.forEach(member -> member.assign(membership, program.exercises));
  }

  boolean hasFailed() {
    return members.stream().anyMatch(member -> !member.failures.isEmpty());
  }

  /** Results were checked as they came. This checks that each failure has a fault to explain it. */
  void judge() {
    for (SimulatedMember member : members) {
      member.rethrow();
      for (Failure failure : member.failures) {
        String message = failure.getMessage();
        if (!explained.contains(failure.getKind())
            || ENGINE_ERRORS.stream().anyMatch(message::contains)) {
          throw new AssertionError("no fault explains " + failure.getKind() + ": " + message);
        }
      }
    }
  }

  Stream<String> describe() {
    return members.stream().map(member -> name + ", " + member);
  }
}
