package io.tutti.internal.coordinator.state;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.LinkedListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.protobuf.ByteString;
import io.tutti.internal.coordinator.persistence.Journal;
import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.proto.state.StoredExits;
import io.tutti.internal.rpc.FailureException;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** An ordered set of ranks, kept until each has closed it or ended. Ranks here are the group's. */
final class GroupState {
  /** A rank as it enters a new group. */
  record Entrant(RankState rank, WorkerInfo worker, long mailbox) {}

  final JobState job;

  /** The one object that every member is sent. */
  final Membership membership;

  /** By key, oldest first. */
  final ListMultimap<String, Meeting> meetings = LinkedListMultimap.create();

  /** Counts the meetings that have opened. */
  long lastMeeting;

  private final Journal journal;
  private final List<RankState> members;
  private final BitSet closed;
  private final BitSet leftOut;
  private int seated;

  GroupState(Journal journal, JobState job, Membership membership, StoredExits exits) {
    this.journal = journal;
    this.job = job;
    this.membership = membership;
    closed = BitSet.valueOf(exits.getClosed().toByteArray());
    leftOut = BitSet.valueOf(exits.getLeftOut().toByteArray());
    members =
        membership.getMembersList().stream()
            .map(member -> requireNonNull(job.find(member)))
            .toList();
  }

  /** Makes, stores and opens a group of these ranks, in this order. */
  static GroupState create(
      MachineContext context,
      JobState job,
      String name,
      boolean restorable,
      List<Entrant> entrants) {
    Membership.Builder membership =
        Membership.newBuilder()
            .setGroupId(context.ids().getAsLong())
            .setAttemptId(job.id)
            .setJob(job.name)
            .setName(job.groupNames.free(name))
            .setRestorable(restorable);
    Map<Long, Integer> workerIndexes = new HashMap<>();
    for (Entrant entrant : entrants) {
      int worker =
          workerIndexes.computeIfAbsent(
              entrant.worker().getId(),
              id -> membership.addWorkers(entrant.worker()).getWorkersCount() - 1);
      membership.addMembers(
          Membership.Member.newBuilder()
              .setWorldRank(entrant.rank().worldRank)
              .setLife(entrant.rank().life)
              .setWorker(worker)
              .setMailbox(entrant.mailbox()));
    }
    GroupState group =
        new GroupState(
            context.journal(), job, membership.build(), StoredExits.getDefaultInstance());
    context.journal().put(Records.Kind.GROUP.key(group.id()), group.membership);
    context.events().count(Events.Kind.GROUPS_FORMED);
    group.open();
    return group;
  }

  /** Makes the group known to its job, and to the members that still hold it. */
  void open() {
    job.groups.put(id(), this);
    job.groupNames.take(membership.getName());
    for (int rank = 0; rank < size(); rank++) {
      if (!closed.get(rank) && !member(rank).ended) {
        member(rank).seats.put(this, rank);
        seated++;
      }
    }
  }

  long id() {
    return membership.getGroupId();
  }

  int size() {
    return members.size();
  }

  RankState member(int rank) {
    return members.get(rank);
  }

  /** Returns the member's rank here, or -1. */
  int rankOf(RankState member) {
    Integer seat = member.seats.get(this);
    return seat != null ? seat : members.indexOf(member);
  }

  Entrant entrant(int rank, long mailbox) {
    WorkerInfo worker = membership.getWorkers(membership.getMembers(rank).getWorker());
    return new Entrant(member(rank), worker, mailbox);
  }

  /** Tells whether the rank will never take part in this group again. */
  boolean isOut(int rank) {
    return member(rank).ended || closed.get(rank) || leftOut.get(rank);
  }

  /** Says what became of a rank that is out. */
  String fateOf(int rank) {
    RankState member = member(rank);
    String who =
        "rank " + rank + (member.worldRank == rank ? "" : " (world rank " + member.worldRank + ")");
    if (member.hasFailed()) {
      return who + " failed: " + member.failure;
    } else if (leftOut.get(rank)) {
      return who + " missed the deadline of a shrink, and was left out";
    }
    return who + (member.ended ? " has left the job" : " has closed the group");
  }

  /** Returns what the calls of a rank that is out get. */
  FailureException refusal(int rank) {
    return member(rank).hasFailed() || leftOut.get(rank)
        ? Refusals.rankFailed(List.of(rank), "%s: %s", this, fateOf(rank))
        : Refusals.closed("%s: %s", this, fateOf(rank));
  }

  void close(int rank) {
    closed.set(rank);
    saveExits();
  }

  void leaveOut(BitSet ranks) {
    leftOut.or(ranks);
    saveExits();
  }

  /** Notes that these members have shrunk the group, which mends the loss of the others. */
  void shrunkTo(Set<Integer> kept) {
    for (int rank = 0; rank < size(); rank++) {
      RankState member = member(rank);
      if (kept.contains(rank)) {
        if (membership.getRestorable() && member.missedRestores > 0) {
          member.missedRestores = 0;
          member.save(journal);
        }
      } else if (!member.dropped) {
        member.dropped = member.ended || membership.getRestorable();
        member.excused = true;
        member.save(journal);
      }
    }
  }

  /** Lets go of a member that has closed the group or ended, and of the group with its last. */
  void unseat(int rank) {
    member(rank).seats.remove(this);
    if (--seated == 0) {
      job.groups.remove(id());
      job.groupNames.release(membership.getName());
      journal.delete(Records.Kind.GROUP.key(id()));
      journal.delete(Records.Kind.EXITS.key(id()));
    }
  }

  @Override
  public String toString() {
    return job + ", group \"" + membership.getName() + "\"";
  }

  private void saveExits() {
    journal.put(
        Records.Kind.EXITS.key(id()),
        StoredExits.newBuilder()
            .setClosed(ByteString.copyFrom(closed.toByteArray()))
            .setLeftOut(ByteString.copyFrom(leftOut.toByteArray()))
            .build());
  }
}
