package io.tutti.internal.worker.schedule;

import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.schedule.Schedule.From;
import io.tutti.internal.worker.schedule.Schedule.Offer;
import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Round;
import io.tutti.internal.worker.schedule.Schedule.Source;
import io.tutti.internal.worker.schedule.Schedule.Take;
import io.tutti.internal.worker.schedule.SymbolicMemory.Run;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.Stream;

/**
 * Runs every rank's schedule on symbolic bytes, and throws an {@link AssertionError} at any fault.
 *
 * <p>No offer is released before it is read, however small, so what finishes here finishes with any
 * buffering.
 */
final class Simulation {
  /** What one rank moved, and the longest chain of messages that led to its end. */
  record Traffic(
      long sentBytes,
      long receivedBytes,
      long sentOffHostBytes,
      long receivedOffHostBytes,
      int hops) {}

  private record Message(List<Run> content, Range range, int dueRound, BitSet heardOf, int hops) {}

  private final Collective call;
  private final List<Member> members = new ArrayList<>();

  private final Placement where;

  private Simulation(Collective call, Placement where, IntFunction<Schedule> scheduleOf) {
    this.call = call;
    this.where = where;
    for (int rank = 0; rank < call.size(); rank++) {
      members.add(new Member(rank, scheduleOf.apply(rank)));
    }
  }

  static List<Traffic> check(Collective call, Placement where, IntFunction<Schedule> scheduleOf) {
    return new Simulation(call, where, scheduleOf).run();
  }

  private List<Traffic> run() {
    for (boolean moved = true; moved; ) {
      moved = false;
      for (Member member : members) {
        moved |= member.advance();
      }
    }
    members.forEach(member -> member.state.require(member.isDone(), "is deadlocked"));
    return members.stream().map(Member::finish).toList();
  }

  private final class Member {
    final int rank;
    final SymbolicRank state;
    final ArrayDeque<Round> rounds;
    final boolean hasSnapshots;
    final BitSet heardOf = new BitSet();
    List<Take> takes = List.of();

    /** Its offers that are still to be read, by reader. */
    final Map<Integer, ArrayDeque<Message>> offered = new HashMap<>();

    int round = -1;
    int due;
    long sentOffHostBytes;
    long receivedOffHostBytes;
    int messages;
    int hops;
    long sentBytes;
    long receivedBytes;

    Member(int rank, Schedule schedule) {
      this.rank = rank;
      state = new SymbolicRank(call, rank, schedule.scratchBytes());
      rounds = new ArrayDeque<>(schedule.rounds());
      hasSnapshots =
          rounds.stream().flatMap(it -> it.offers().stream()).allMatch(it -> it.lingers() == 0);
      heardOf.set(rank);
    }

    boolean isDone() {
      return rounds.isEmpty() && takes.isEmpty() && offered.isEmpty();
    }

    boolean advance() {
      if (takes.isEmpty() && due == 0 && !rounds.isEmpty()) {
        begin(rounds.remove());
        return true;
      }
      List<Take> waiting = new ArrayList<>();
      for (Take take : takes) {
        if (isReady(take)) {
          execute(take);
        } else {
          waiting.add(take);
        }
      }
      boolean moved = waiting.size() < takes.size();
      takes = waiting;
      return moved;
    }

    private void begin(Round next) {
      round++;
      // The rules keep an offered range unwritten until it is due, so it can be read now.
      state.checkRules(next, unread().map(Message::range).toList(), hasSnapshots);
      BitSet known = (BitSet) heardOf.clone();
      for (Offer offer : next.offers()) {
        Range range = offer.range();
        ArrayDeque<Message> queue = offered.computeIfAbsent(offer.peer(), _ -> new ArrayDeque<>(2));
        queue.add(new Message(state.read(range), range, round + offer.lingers(), known, hops + 1));
        state.require(offer.lingers() <= rounds.size(), "ends with an offer out");
        sentBytes += range.bytes();
        sentOffHostBytes += isAway(offer.peer()) ? range.bytes() : 0;
      }
      due = (int) unread().filter(message -> message.dueRound == round).count();
      messages += next.offers().size();
      takes = next.takes();
    }

    private Stream<Message> unread() {
      return offered.values().stream().flatMap(ArrayDeque::stream);
    }

    private boolean isAway(int peer) {
      return where.hostOf(peer) != where.hostOf(rank);
    }

    private boolean isReady(Take take) {
      for (Source source : take.sources()) {
        if (source instanceof From(int peer) && !members.get(peer).offered.containsKey(rank)) {
          return false;
        }
      }
      return true;
    }

    private void execute(Take take) {
      List<List<Run>> inputs = new ArrayList<>(take.sources().size());
      for (Source source : take.sources()) {
        inputs.add(
            switch (source) {
              case Range range -> state.read(range);
              case From(int peer) -> receive(peer, take.target().bytes());
              case Schedule.Identity _ ->
                  List.of(
                      new Run(
                          SymbolicMemory.prefix(0), take.target().offset(), take.target().bytes()));
            });
      }
      state.write(
          take.target(),
          new SymbolicFold(call).apply(take.action(), inputs, take.target().bytes()));
    }

    private List<Run> receive(int peer, long bytes) {
      Member owner = members.get(peer);
      Message message = owner.offered.get(rank).remove();
      owner.offered.computeIfPresent(rank, (_, queue) -> queue.isEmpty() ? null : queue);
      owner.due -= message.dueRound == owner.round ? 1 : 0;
      state.require(message.range.bytes() == bytes, "meets an offer of another length");
      receivedOffHostBytes += isAway(peer) ? bytes : 0;
      heardOf.or(message.heardOf);
      hops = Math.max(hops, message.hops);
      receivedBytes += bytes;
      messages++;
      return message.content;
    }

    Traffic finish() {
      state.checkResult();
      state.require(messages > 0 || call.size() == 1, "meets no other rank");
      state.require(
          call.kind() != Kind.BARRIER || heardOf.cardinality() == call.size(),
          "may leave before all have come");
      return new Traffic(sentBytes, receivedBytes, sentOffHostBytes, receivedOffHostBytes, hops);
    }
  }
}
