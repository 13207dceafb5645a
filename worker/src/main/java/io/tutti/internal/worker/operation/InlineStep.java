package io.tutti.internal.worker.operation;

import static java.util.Objects.requireNonNull;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Call;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.kernel.Fold;
import io.tutti.internal.worker.kernel.Reducer;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.schedule.Schedule;
import io.tutti.internal.worker.schedule.Schedule.From;
import io.tutti.internal.worker.schedule.Schedule.Offer;
import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Source;
import io.tutti.internal.worker.schedule.Schedule.Space;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One move of the short path: a small call, laid out flat with its peers and memory looked up.
 *
 * <p>A round offers, awaits all its messages, and only then uses any. So giving up undoes nothing.
 */
final class InlineStep {
  /** A call, and where its tensors lie. */
  record Placed(
      Call call,
      @Nullable MemorySegment inBase,
      long in,
      @Nullable MemorySegment outBase,
      long out) {}

  // Not an enum, whose comparisons would each load a reference.

  /** Sends the range to the peer. */
  static final int OFFER = 0;

  /** Waits for the peer's message, and leaves it in place. */
  static final int AWAIT = 1;

  /** Writes the range, with a copy of one source or a fold of all. */
  static final int WRITE = 2;

  /** Drops the peer's message. */
  static final int CONSUME = 3;

  /** Where a message lies until it has come. No tensor does. */
  private static final long NOT_YET = -1;

  final int action;
  final @Nullable Peer peer;

  /** The segment in which the address is an offset, if the range lies on the Java heap. */
  final @Nullable MemorySegment base;

  final long address;
  final int bytes;

  /** Where the general path goes on, if this step cannot be done now. */
  final int round;

  final int offersMade;

  /** Where the sources of a take lie. Its steps share it. */
  private long[] sources = {};

  /** Which of those an awaited message is. */
  private int source;

  private @Nullable MemorySegment copiedBase;
  private @Nullable Fold fold;

  private InlineStep(
      int action, @Nullable Peer peer, Placed call, Range range, int round, int offersMade) {
    this.action = action;
    this.peer = peer;
    this.round = round;
    this.offersMade = offersMade;
    base = base(call, range);
    address = address(call, range);
    bytes = (int) range.bytes();
  }

  static InlineStep[] of(
      Placed call, List<Schedule.Round> rounds, Members members, Reducer reducer) {
    List<InlineStep> steps = new ArrayList<>();
    for (int round = 0; round < rounds.size(); round++) {
      int offers = 0;
      for (Offer offer : rounds.get(round).offers()) {
        Peer peer = members.peer(offer.peer());
        steps.add(new InlineStep(OFFER, peer, call, offer.range(), round, offers++));
      }
      List<InlineStep> uses = new ArrayList<>();
      for (Schedule.Take take : rounds.get(round).takes()) {
        InlineStep write = new InlineStep(WRITE, null, call, take.target(), round, offers);
        write.findSources(call, take, reducer);
        uses.add(write);
        for (int index = 0; index < take.sources().size(); index++) {
          if (take.sources().get(index) instanceof From(int rank)) {
            Peer peer = members.peer(rank);
            InlineStep await = new InlineStep(AWAIT, peer, call, take.target(), round, offers);
            await.sources = write.sources;
            await.source = index;
            steps.add(await);
            uses.add(new InlineStep(CONSUME, peer, call, take.target(), round, offers));
          }
        }
      }
      steps.addAll(uses);
    }
    return steps.toArray(InlineStep[]::new);
  }

  private void findSources(Placed call, Schedule.Take take, Reducer reducer) {
    sources = new long[take.sources().size()];
    @Nullable MemorySegment[] bases = new MemorySegment[sources.length];
    for (int index = 0; index < sources.length; index++) {
      Source from = take.sources().get(index);
      bases[index] = from instanceof Range range ? base(call, range) : null;
      sources[index] =
          switch (from) {
            case Range range -> address(call, range);
            case From _ -> NOT_YET;
            case Schedule.Identity _ -> Identities.addressOf(type(call), reduction(call));
          };
    }
    copiedBase = bases[0];
    if (take.action() == Schedule.Action.FOLD) {
      DType type = type(call);
      int count = bytes / type.bytes();
      fold = reducer.prepare(type, reduction(call), base, address, bases, sources, count);
    }
  }

  private static DType type(Placed call) {
    return requireNonNull(call.call().out()).type();
  }

  private static ReduceOp reduction(Placed call) {
    return requireNonNull(call.call().reduction());
  }

  private static @Nullable MemorySegment base(Placed call, Range range) {
    return range.space() == Space.IN ? call.inBase : call.outBase;
  }

  private static long address(Placed call, Range range) {
    return (range.space() == Space.IN ? call.in : call.out) + range.offset();
  }

  /** Notes where an awaited message's payload lies. */
  void arrivedAt(long payload) {
    sources[source] = payload;
  }

  void write() {
    if (fold != null) {
      fold.run(sources);
    } else {
      Raw.copy(copiedBase, sources[0], base, address, bytes);
    }
  }
}
