package io.tutti.internal.worker.engine;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.common.collect.Iterables;
import io.tutti.internal.proto.Envelope;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.Unreceived;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.link.frame.Frame;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Keeps, until the next report, the messages whose receivers have closed their groups. */
final class UnreceivedLog {
  static final int MOST_EXAMPLES = 8;

  private static final int MOST_REMEMBERED_GROUPS = 256;

  private record Seat(Membership group, int rank) {}

  /**
   * Mailboxes that closed in good order. A sender with no link yet does not hear of that in time.
   */
  private final Cache<Long, Seat> closed =
      CacheBuilder.newBuilder().concurrencyLevel(1).maximumSize(MOST_REMEMBERED_GROUPS).build();

  private Map<Long, Unreceived.Builder> byAttempt = new LinkedHashMap<>();

  /** Takes ranks of the group. */
  static Envelope envelope(Membership group, int sender, int receiver, long tag) {
    return Envelope.newBuilder()
        .setAttemptId(group.getAttemptId())
        .setGroup(group.getName())
        .setSender(group.getMembers(sender).getWorldRank())
        .setReceiver(group.getMembers(receiver).getWorldRank())
        .setTag((int) tag)
        .build();
  }

  /** Notes that a mailbox closes with these messages, the first of so many. */
  void closing(long address, Members members, List<Envelope> first, int count) {
    closed.put(address, new Seat(members.membership(), members.rank()));
    add(first, count);
  }

  /** Notes a send to a mailbox that has closed. */
  void arrivedLate(Frame send) {
    Seat seat = closed.getIfPresent(send.mailbox);
    if (seat != null && send.source >= 0 && send.source < seat.group().getMembersCount()) {
      add(List.of(envelope(seat.group(), send.source, seat.rank(), send.sequence)), 1);
    }
  }

  List<Unreceived> take() {
    Map<Long, Unreceived.Builder> taken = byAttempt;
    byAttempt = new LinkedHashMap<>();
    return taken.values().stream().map(Unreceived.Builder::build).toList();
  }

  private void add(List<Envelope> first, int count) {
    if (count > 0) {
      Unreceived.Builder all =
          byAttempt.computeIfAbsent(first.getFirst().getAttemptId(), _ -> Unreceived.newBuilder());
      all.addAllExamples(Iterables.limit(first, MOST_EXAMPLES - all.getExamplesCount()))
          .setCount(all.getCount() + count);
    }
  }
}
