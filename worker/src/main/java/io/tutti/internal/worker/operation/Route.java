package io.tutti.internal.worker.operation;

/** A way for a range to travel to a peer. */
interface Route {
  /** What became of a try. */
  enum Outcome {
    SENT,
    /** The peer must return credit first, which wakes its group's collective. */
    AWAITS_CREDIT,
    /** Nothing will announce when to try again. */
    NOT_YET,
    /** This way does not suit it. */
    DECLINED
  }

  /** Sends a parcel, unless that must wait. Its range is in use until the parcel is released. */
  Outcome send(Parcel parcel);

  /** Returns the way that tries these in order, until one does not decline. */
  static Route firstOf(Route... routes) {
    return parcel -> {
      Outcome outcome = Outcome.DECLINED;
      for (int index = 0; outcome == Outcome.DECLINED; index++) {
        outcome = routes[index].send(parcel);
      }
      return outcome;
    };
  }
}
