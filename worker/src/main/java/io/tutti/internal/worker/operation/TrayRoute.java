package io.tutti.internal.worker.operation;

import io.tutti.internal.worker.memory.Memory;
import io.tutti.internal.worker.meter.DataPath;
import io.tutti.internal.worker.meter.Meters;

/** Copies a range that is about to be overwritten to its link's tray, where the peer answers. */
record TrayRoute(Meters meters) implements Route {
  @Override
  public Outcome send(Parcel parcel) {
    // Whatever the host folds may have left an answer, which no later offer must find.
    Memory memory = parcel.block().memory();
    if (!parcel.rewritten || (memory != null && memory.hasMover())) {
      return Outcome.DECLINED;
    }
    // If the link has ended, this address is unmapped, but then there is no tray to reserve.
    long answer = parcel.peer().releaseAnswer();
    if (!parcel.peer().link().reserveTray(parcel.bytes())) {
      return Outcome.DECLINED;
    } else if (answer == 0 && !parcel.isAtHand()) {
      return Outcome.NOT_YET;
    } else if (!(answer != 0 ? parcel.trySend(null, answer) : parcel.trySend())) {
      return Outcome.DECLINED;
    }
    meters.count(DataPath.TRAY);
    return Outcome.SENT;
  }
}
