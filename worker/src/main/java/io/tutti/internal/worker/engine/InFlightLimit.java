package io.tutti.internal.worker.engine;

import io.tutti.TuttiException;

/** Counts a rank's unfinished operations. */
final class InFlightLimit {
  private final String owner;
  private final int most;
  private int inFlight;

  /** Takes its owner's name, such as "rank 2 of job 'demo'". */
  InFlightLimit(String owner, int most) {
    this.owner = owner;
    this.most = most;
  }

  int most() {
    return most;
  }

  /** Throws unless another operation may start. */
  void checkRoom() {
    if (inFlight >= most) {
      throw full();
    }
  }

  private TuttiException full() {
    return new TuttiException(
        "%s has %d operations in flight; wait for some, or raise the worker's --max-operations"
            .formatted(owner, inFlight));
  }

  void add(int change) {
    inFlight += change;
  }
}
