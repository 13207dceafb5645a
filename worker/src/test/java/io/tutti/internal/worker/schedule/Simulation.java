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
import java.util.List;
import java.util.function.IntFunction;

/**
 * Runs every rank's schedule on symbolic bytes, and throws an {@link AssertionError} at any fault.
 *
 * <p>No offer is released before it is read, however small, so what finishes here finishes with any
 * buffering.
 */
final class Simulation {
  /** What one rank moved, and the longest chain of messages that led to its end. */
  record Traffic(long sentBytes, long receivedBytes, int hops) {}

  private record Message(List<Run> content, long bytes, BitSet heardOf, int hops) {}

  private final Collective call;
  private final List<Member> members = new ArrayList<>();

  /** By reader and owner. A round waits for its offers, so there is at most one for a pair. */
  private final Message[][] offered;

  private Simulation(Collective call, IntFunction<Schedule> scheduleOf) {
    this.call = call;
    offered = new Message[call.size()][call.size()];
    for (int rank = 0; rank < call.size(); rank++) {
      members.add(new Member(rank, scheduleOf.apply(rank)));
    }
  }

  static List<Traffic> check(Collective call, IntFunction<Schedule> scheduleOf) {
    return new Simulation(call, scheduleOf).run();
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
    final BitSet heardOf = new BitSet();
    List<Take> takes = List.of();
    int unreleased;
    int messages;
    int hops;
    long sentBytes;
    long receivedBytes;

    Member(int rank, Schedule schedule) {
      this.rank = rank;
      state = new SymbolicRank(call, rank, schedule.scratchBytes());
      rounds = new ArrayDeque<>(schedule.rounds());
      heardOf.set(rank);
    }

    boolean isDone() {
      return rounds.isEmpty() && takes.isEmpty() && unreleased == 0;
    }

    boolean advance() {
      if (takes.isEmpty() && unreleased == 0 && !rounds.isEmpty()) {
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

    private void begin(Round round) {
      // The rules keep an offered range unwritten for the round, so it can be read now.
      state.checkRules(round);
      BitSet known = (BitSet) heardOf.clone();
      for (Offer offer : round.offers()) {
        Range range = offer.range();
        offered[offer.peer()][rank] =
            new Message(state.read(range), range.bytes(), known, hops + 1);
        sentBytes += range.bytes();
      }
      unreleased = round.offers().size();
      messages += unreleased;
      takes = round.takes();
    }

    private boolean isReady(Take take) {
      for (Source source : take.sources()) {
        if (source instanceof From(int peer) && offered[rank][peer] == null) {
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
          take.target(), take.folds() ? fold(inputs, take.target().bytes()) : inputs.getFirst());
    }

    private List<Run> receive(int peer, long bytes) {
      Message message = offered[rank][peer];
      state.require(message.bytes == bytes, "meets an offer of another length");
      offered[rank][peer] = null;
      members.get(peer).unreleased--;
      heardOf.or(message.heardOf);
      hops = Math.max(hops, message.hops);
      receivedBytes += bytes;
      messages++;
      return message.content;
    }

    /** Only the same bytes of every rank's input, in rank order and all at once, fold rightly. */
    private List<Run> fold(List<List<Run>> inputs, long bytes) {
      long offset = bytes == 0 ? 0 : inputs.getFirst().getFirst().offset();
      if (call.isScan() && bytes > 0) {
        return List.of(new Run(extend(inputs, offset, bytes), offset, bytes));
      }
      boolean right = inputs.size() == call.size();
      for (int origin = 0; right && origin < inputs.size(); origin++) {
        right = inputs.get(origin).equals(List.of(new Run(origin, offset, bytes)));
      }
      return List.of(new Run(right ? SymbolicMemory.FOLDED : SymbolicMemory.JUNK, offset, bytes));
    }

    /** A scan may go on from an earlier fold, unless that was rounded to 16 bits. */
    private int extend(List<List<Run>> inputs, long offset, long bytes) {
      int first = inputs.getFirst().getFirst().origin();
      int ranks = SymbolicMemory.ranksIn(first);
      boolean right =
          inputs.getFirst().size() == 1 && (call.elementBytes() == 2 ? ranks == 1 : ranks > 0);
      for (List<Run> next : inputs.subList(1, inputs.size())) {
        right &= next.equals(List.of(new Run(ranks++, offset, bytes)));
      }
      return right ? SymbolicMemory.prefix(ranks) : SymbolicMemory.JUNK;
    }

    Traffic finish() {
      state.checkResult();
      state.require(messages > 0 || call.size() == 1, "meets no other rank");
      state.require(
          call.kind() != Kind.BARRIER || heardOf.cardinality() == call.size(),
          "may leave before all have come");
      return new Traffic(sentBytes, receivedBytes, hops);
    }
  }
}
