package io.tutti.internal.coordinator.state;

import static java.util.Comparator.comparingInt;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toList;
import static java.util.stream.Collectors.toMap;

import com.google.protobuf.ByteString;
import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.proto.state.StoredAnswer;
import io.tutti.internal.proto.state.StoredMeeting;
import io.tutti.internal.rpc.FailureException;
import java.util.BitSet;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Members of a group waiting for each other, in a named barrier or for a new group.
 *
 * <p>A member's k-th arrival under a key meets the others' k-th. Nothing is counted: a meeting
 * stays in its key's queue, even after it has failed, until nobody is absent from it; and an
 * arrival goes to the first meeting that it is absent from. An open meeting is not stored, since
 * after a restart its members send their requests again.
 */
final class Meeting {
  private static final int MAX_PER_GROUP = 16_384;
  private static final int MAX_FATES_TOLD = 3;

  /** One member's call, by its rank in the group. */
  record Arrival(int rank, Purpose purpose, Seat seat, Request request, long sinceMillis) {}

  /** What a member brings for a new group: its mailbox, and a name or "". */
  record Seat(long mailbox, String groupName) {
    static final Seat NONE = new Seat(0, "");
  }

  private final MachineContext context;
  private final GroupState group;
  private final String key;
  private final long sequence;
  private final BitSet absent;
  private final NavigableMap<Integer, Arrival> arrivals = new TreeMap<>();
  private final Timers.Timer deadline;
  private long timeoutMillis;
  private @Nullable FailureException failure;

  private Meeting(
      MachineContext context, GroupState group, String key, long sequence, BitSet absent) {
    this.context = context;
    this.group = group;
    this.key = key;
    this.sequence = sequence;
    this.absent = absent;
    this.deadline = context.timers().create(this::expire);
    group.meetings.put(key, this);
    group.lastMeeting = Math.max(group.lastMeeting, sequence);
  }

  static void restore(MachineContext context, GroupState group, Records records) {
    List<StoredMeeting> missed =
        records.under(Records.Kind.MISSED.key(group.id()), StoredMeeting.parser());
    missed.sort(Comparator.comparingLong(StoredMeeting::getSequence));
    for (StoredMeeting stored : missed) {
      BitSet absent = BitSet.valueOf(stored.getAbsent().toByteArray());
      Meeting meeting = new Meeting(context, group, stored.getKey(), stored.getSequence(), absent);
      meeting.failure = new FailureException(stored.getFailure());
    }
  }

  /** Brings a member to its next meeting for that purpose, which it opens if it is the first. */
  static void attend(
      MachineContext context, GroupState group, Arrival arrival, long timeoutMillis) {
    String key = arrival.purpose().key();
    for (Meeting meeting : group.meetings.get(key)) {
      if (meeting.absent.get(arrival.rank())) {
        meeting.admit(arrival, timeoutMillis);
        return;
      }
    }
    BitSet attendees = arrival.purpose().attendees(group, arrival.rank());
    List<Integer> out = attendees.stream().filter(group::isOut).boxed().toList();
    if (!out.isEmpty()) {
      throw lacking(group, arrival.purpose(), out);
    } else if (group.meetings.size() >= MAX_PER_GROUP) {
      throw Refusals.other(
          "%s: %s is refused, as %s barriers and new groups await a member already",
          group, arrival.purpose(), MAX_PER_GROUP);
    }
    new Meeting(context, group, key, group.lastMeeting + 1, attendees)
        .admit(arrival, timeoutMillis);
  }

  /** Tells the group's meetings that these ranks are now out. */
  static void withdraw(GroupState group, int... ranks) {
    for (Meeting meeting : List.copyOf(group.meetings.values())) {
      meeting.lose(ranks);
    }
  }

  /** Returns the open meeting in which members wait to shrink the group. */
  static Optional<Meeting> toShrink(GroupState group) {
    return group.meetings.get(new Purpose.Shrink().key()).stream()
        .filter(meeting -> meeting.failure == null)
        .findFirst();
  }

  RankState anyCaller() {
    return anyArrival().request().rank;
  }

  /** Fails those that wait, and lets whoever comes later begin anew. */
  void disperse(FailureException cause) {
    answerAll(cause);
    dissolve();
  }

  void reportStalls(Holdups holdups) {
    if (!arrivals.isEmpty()) {
      Purpose purpose = anyArrival().purpose();
      holdups.add(
          group.membership.getName(),
          purpose instanceof Purpose.Split ? "split" : purpose.toString(),
          arrivals.values().stream()
              .collect(toMap(each -> each.request().rank.worldRank, Arrival::sinceMillis)),
          absent.stream().mapToObj(rank -> group.member(rank).worldRank).toList());
    }
  }

  private void admit(Arrival arrival, long callersTimeoutMillis) {
    absent.clear(arrival.rank());
    if (failure != null) {
      arrival.request().fail(failure);
      keepForTheAbsent(failure);
      return;
    }
    Arrival other = arrivals.isEmpty() ? arrival : anyArrival();
    arrivals.put(arrival.rank(), arrival);
    if (other.purpose().getClass() != arrival.purpose().getClass()) {
      fail(
          Refusals.mismatch(
              "%s: rank %s called %s, but rank %s called %s",
              group, other.rank(), other.purpose(), arrival.rank(), arrival.purpose()));
    } else if (absent.isEmpty()) {
      conclude();
    } else if (deadline.advance(callersTimeoutMillis)) {
      timeoutMillis = callersTimeoutMillis;
    }
  }

  private void lose(int... ranks) {
    if (IntStream.of(ranks).noneMatch(rank -> absent.get(rank) || arrivals.containsKey(rank))) {
      return;
    }
    // Ranks that went together are all out by now, and are named together.
    List<Integer> out =
        IntStream.concat(absent.stream(), arrivals.keySet().stream().mapToInt(rank -> rank))
            .filter(group::isOut)
            .sorted()
            .boxed()
            .toList();
    out.forEach(absent::clear);
    if (failure != null) {
      keepForTheAbsent(failure);
      return;
    }
    Purpose purpose = anyArrival().purpose();
    for (int rank : out) {
      Arrival arrival = arrivals.remove(rank);
      if (arrival != null) {
        arrival.request().fail(group.refusal(rank));
      }
    }
    if (!(purpose instanceof Purpose.Shrink)) {
      // Whoever comes later finds the same ranks out, so this need not be remembered.
      disperse(lacking(group, purpose, out));
    } else if (arrivals.isEmpty()) {
      dissolve();
    } else if (absent.isEmpty()) {
      conclude();
    }
  }

  private void expire() {
    Purpose purpose = anyArrival().purpose();
    if (purpose instanceof Purpose.Shrink) {
      int[] late = absent.stream().toArray();
      group.leaveOut(absent);
      // With them gone, this meeting concludes.
      withdraw(group, late);
      return;
    }
    List<Integer> missing = absent.stream().boxed().toList();
    fail(
        Refusals.timeout(
            missing,
            "%s: %s timed out after %s: %s did not call it",
            group,
            purpose,
            Refusals.duration(timeoutMillis),
            Refusals.ranks(missing)));
  }

  private void conclude() {
    if (anyArrival().purpose() instanceof Purpose.Creation) {
      createGroups();
    } else {
      context.events().count(Events.Kind.BARRIERS);
      arrivals.values().forEach(arrival -> arrival.request().answer(StoredAnswer.newBuilder()));
    }
    dissolve();
  }

  private void createGroups() {
    Map<String, List<Arrival>> parts =
        arrivals.values().stream()
            .sorted(comparingInt(each -> ((Purpose.Creation) each.purpose()).order(each.rank())))
            .collect(
                groupingBy(
                    each -> ((Purpose.Creation) each.purpose()).groupName(),
                    TreeMap::new,
                    toList()));
    Purpose purpose = anyArrival().purpose();
    try {
      context.limits().checkGroups(group + ": " + purpose, group.job.groups.size() + parts.size());
      parts.values().forEach(this::checkNames);
    } catch (FailureException refusal) {
      answerAll(refusal);
      return;
    }
    if (purpose instanceof Purpose.Shrink) {
      group.shrunkTo(arrivals.keySet());
    }
    boolean restorable = purpose instanceof Purpose.Shrink && group.membership.getRestorable();
    parts.forEach(
        (description, members) -> {
          List<GroupState.Entrant> entrants =
              members.stream()
                  .map(each -> group.entrant(each.rank(), each.seat().mailbox()))
                  .toList();
          String chosen = members.get(0).seat().groupName();
          String name = chosen.isEmpty() ? description : chosen;
          long id = GroupState.create(context, group.job, name, restorable, entrants).id();
          members.forEach(each -> each.request().answer(StoredAnswer.newBuilder().setGroupId(id)));
        });
  }

  private void checkNames(List<Arrival> members) {
    Arrival first = members.get(0);
    for (Arrival other : members) {
      if (!other.seat().groupName().equals(first.seat().groupName())) {
        throw Refusals.mismatch(
            "%s: in %s, rank %s named the new group \"%s\", but rank %s named it \"%s\"",
            group,
            first.purpose(),
            first.rank(),
            first.seat().groupName(),
            other.rank(),
            other.seat().groupName());
      }
    }
  }

  private void fail(FailureException cause) {
    failure = cause;
    deadline.cancel();
    answerAll(cause);
    keepForTheAbsent(cause);
  }

  private void answerAll(FailureException cause) {
    arrivals.values().forEach(arrival -> arrival.request().fail(cause));
    arrivals.clear();
  }

  private void keepForTheAbsent(FailureException cause) {
    String recordKey = Records.Kind.MISSED.key(group.id(), sequence);
    if (absent.isEmpty()) {
      context.journal().delete(recordKey);
      dissolve();
      return;
    }
    StoredMeeting.Builder stored =
        StoredMeeting.newBuilder()
            .setSequence(sequence)
            .setKey(key)
            .setFailure(cause.failure())
            .setAbsent(ByteString.copyFrom(absent.toByteArray()));
    context.journal().put(recordKey, stored.build());
  }

  private void dissolve() {
    deadline.cancel();
    group.meetings.remove(key, this);
  }

  private Arrival anyArrival() {
    return arrivals.values().iterator().next();
  }

  private static FailureException lacking(GroupState group, Purpose purpose, List<Integer> out) {
    String fates = out.stream().limit(MAX_FATES_TOLD).map(group::fateOf).collect(joining("; "));
    int more = out.size() - MAX_FATES_TOLD;
    return Refusals.rankFailed(
        out,
        "%s: %s cannot complete: %s%s",
        group,
        purpose,
        fates,
        more > 0 ? "; and " + more + " more" : "");
  }
}
