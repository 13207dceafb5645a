package io.tutti.internal.worker.engine;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** Something that a simulated group does. It needs no later exercise in order to end. */
interface Exercise {
  /** One thing that a member's application does. */
  sealed interface Step {}

  /** Starts the calls that it adds to a submission, as a plan if they are to run several times. */
  record Submit(int times, Consumer<Submission> calls) implements Step {}

  /** Withdraws the receive that it has just submitted. */
  record Withdraw() implements Step {}

  /** Waits until no more than this many submissions are unfinished. */
  record Await(int mostUnfinished) implements Step {}

  /** Waits until the latest submission has ended. */
  record AwaitLatest() implements Step {}

  /** Does nothing for so long, or until the group has failed. */
  record Dawdle(Duration time) implements Step {}

  /** Lets the simulation know that the member has come this far. */
  record Cue(Runnable action) implements Step {}

  /** Leaves out the rest of the program. */
  record Quit() implements Step {}

  /** Calls that can be put in a list with others, and run any number of times. */
  interface Routine {
    void addTo(Submission submission, int rank);
  }

  List<Step> steps(int rank);

  static Exercise of(int times, List<? extends Routine> routines) {
    return rank ->
        List.of(new Submit(times, all -> routines.forEach(routine -> routine.addTo(all, rank))));
  }

  /** Returns one in which only one member does anything. */
  static Exercise solo(int soloist, Step step) {
    return rank -> rank == soloist ? List.of(step) : List.of();
  }

  default Exercise then(Exercise next) {
    return rank -> {
      List<Step> both = new ArrayList<>(steps(rank));
      both.addAll(next.steps(rank));
      return both;
    };
  }
}
