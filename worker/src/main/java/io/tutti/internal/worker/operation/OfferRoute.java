package io.tutti.internal.worker.operation;

/** Tells the peer where a range lies, for it to read in place or to pull. */
record OfferRoute() implements Route {
  @Override
  public Outcome send(Parcel parcel) {
    // A backlog of offers would hold up every other group on the link.
    if (parcel.peer().link().hasBacklog()) {
      return Outcome.NOT_YET;
    }
    parcel.offer();
    return Outcome.SENT;
  }
}
