package io.tutti.internal.worker.operation;

import io.tutti.internal.worker.meter.DataPath;
import io.tutti.internal.worker.meter.Meters;

/** Copies a range that is about to be overwritten to its link's tray, where the peer answers. */
record TrayRoute(Meters meters) implements Route {
  @Override
  public Outcome send(Parcel parcel) {
    if (!parcel.rewritten || !parcel.block().isDirect()) {
      return Outcome.DECLINED;
    }
    // If the link has ended, this address is unmapped, but then there is no tray to reserve.
    long answer = parcel.peer().releaseAnswer();
    if (!parcel.peer().link().reserveTray(parcel.bytes())
        || !(answer != 0 ? parcel.trySend(null, answer) : parcel.trySend())) {
      return Outcome.DECLINED;
    }
    meters.count(DataPath.TRAY);
    return Outcome.SENT;
  }
}
