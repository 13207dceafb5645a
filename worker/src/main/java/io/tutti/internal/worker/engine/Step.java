package io.tutti.internal.worker.engine;

import io.tutti.internal.worker.schedule.Schedule.From;
import io.tutti.internal.worker.schedule.Schedule.Offer;
import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Source;
import io.tutti.internal.worker.schedule.Schedule.Space;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One move of {@link Express}: a small schedule, laid out flat with its peers looked up.
 *
 * <p>A round offers, awaits all its messages, and only then uses any. So giving up undoes nothing.
 */
final class Step {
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

  private static final Step[] NONE = {};

  final int action;
  final @Nullable Peer peer;
  final int bytes;
  final Step[] sources;

  /** Where the general path goes on, if this step cannot be done now. */
  final int round;

  final int offersMade;

  /** Where an awaited message's payload lies. */
  long payload;

  private final boolean inInput;
  private final long offset;

  private Step(
      int action, @Nullable Peer peer, Range range, Step[] sources, int round, int offersMade) {
    this.action = action;
    this.peer = peer;
    this.sources = sources;
    this.round = round;
    this.offersMade = offersMade;
    bytes = (int) range.bytes();
    inInput = range.space() == Space.IN;
    offset = range.offset();
  }

  static Step[] of(Routine routine, Group group) {
    List<Step> steps = new ArrayList<>();
    for (int round = 0; round < routine.rounds.length; round++) {
      int offers = 0;
      for (Offer offer : routine.rounds[round].offers) {
        steps.add(new Step(OFFER, group.peer(offer.peer()), offer.range(), NONE, round, offers++));
      }
      List<Step> uses = new ArrayList<>();
      for (Routine.Take take : routine.rounds[round].takes) {
        Step[] sources = new Step[take.sources.length];
        uses.add(new Step(take.folds ? FOLD : COPY, null, take.target, sources, round, offers));
        for (int index = 0; index < sources.length; index++) {
          Source source = take.sources[index];
          if (source instanceof From(int rank)) {
            sources[index] = new Step(AWAIT, group.peer(rank), take.target, NONE, round, offers);
            steps.add(sources[index]);
            uses.add(new Step(CONSUME, group.peer(rank), take.target, NONE, round, offers));
          } else {
            sources[index] = new Step(READ, null, (Range) source, NONE, round, offers);
          }
        }
      }
      steps.addAll(uses);
    }
    return steps.toArray(NONE);
  }

  /** Returns where its bytes lie, in this call. */
  long address(ReadyCall call) {
    return action == AWAIT ? payload : (inInput ? call.in : call.out) + offset;
  }
}
