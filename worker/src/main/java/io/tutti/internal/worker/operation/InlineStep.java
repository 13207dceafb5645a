package io.tutti.internal.worker.operation;

import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.group.Peer;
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
 * One move of the short path: a small schedule, laid out flat with its peers looked up.
 *
 * <p>A round offers, awaits all its messages, and only then uses any. So giving up undoes nothing.
 */
final class InlineStep {
  // Not an enum, whose comparisons would each load a reference.

  /** Sends the range to the peer. */
  static final int OFFER = 0;

  /** Waits for the peer's message, and leaves it in place. */
  static final int AWAIT = 1;

  /** Writes the range, from the one source. */
  static final int COPY = 2;

  /** Writes the range, from all sources. */
  static final int FOLD = 3;

  /** Drops the peer's message. */
  static final int CONSUME = 4;

  /** Only names a range, as the source of another step. */
  private static final int READ = 5;

  private static final InlineStep[] NONE = {};

  final int action;
  final @Nullable Peer peer;
  final int bytes;
  final InlineStep[] sources;

  /** Where the general path goes on, if this step cannot be done now. */
  final int round;

  final int offersMade;

  /** Where an awaited message's payload lies. */
  long payload;

  private final boolean inInput;
  private final long offset;

  private InlineStep(
      int action,
      @Nullable Peer peer,
      Range range,
      InlineStep[] sources,
      int round,
      int offersMade) {
    this.action = action;
    this.peer = peer;
    this.sources = sources;
    this.round = round;
    this.offersMade = offersMade;
    bytes = (int) range.bytes();
    inInput = range.space() == Space.IN;
    offset = range.offset();
  }

  static InlineStep[] of(List<Schedule.Round> rounds, Members members) {
    List<InlineStep> steps = new ArrayList<>();
    for (int round = 0; round < rounds.size(); round++) {
      int offers = 0;
      for (Offer offer : rounds.get(round).offers()) {
        steps.add(
            new InlineStep(
                OFFER, members.peer(offer.peer()), offer.range(), NONE, round, offers++));
      }
      List<InlineStep> uses = new ArrayList<>();
      for (Schedule.Take take : rounds.get(round).takes()) {
        InlineStep[] sources = new InlineStep[take.sources().size()];
        uses.add(
            new InlineStep(
                take.folds() ? FOLD : COPY, null, take.target(), sources, round, offers));
        for (int index = 0; index < sources.length; index++) {
          Source source = take.sources().get(index);
          if (source instanceof From(int rank)) {
            sources[index] =
                new InlineStep(AWAIT, members.peer(rank), take.target(), NONE, round, offers);
            steps.add(sources[index]);
            uses.add(
                new InlineStep(CONSUME, members.peer(rank), take.target(), NONE, round, offers));
          } else {
            sources[index] = new InlineStep(READ, null, (Range) source, NONE, round, offers);
          }
        }
      }
      steps.addAll(uses);
    }
    return steps.toArray(NONE);
  }

  /** Returns where its bytes lie, given where its call's tensors do. */
  long address(long in, long out) {
    return action == AWAIT ? payload : (inInput ? in : out) + offset;
  }

  /** Returns the segment in which that is an offset, if its bytes lie on the Java heap. */
  @Nullable MemorySegment base(@Nullable MemorySegment in, @Nullable MemorySegment out) {
    return action == AWAIT ? null : inInput ? in : out;
  }
}
