package io.tutti.internal.worker.operation;

import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.meter.DataPath;
import io.tutti.internal.worker.meter.Meters;

/** Sends a small range with its header, against credit, so that nobody waits for its reader. */
record InlineRoute(Meters meters) implements Route {
  @Override
  public Outcome send(Parcel parcel) {
    Peer peer = parcel.peer();
    if (parcel.bytes() > Math.max(parcel.inlineBytes, peer.link().medium().inlineBytes())) {
      return Outcome.DECLINED;
    } else if (!peer.hasCredit(parcel.isSend(), parcel.bytes())) {
      return parcel.waitsForCredit ? Outcome.AWAITS_CREDIT : Outcome.DECLINED;
    } else if (!parcel.bringToHost() || !parcel.trySendPayload(parcel.hostAddress())) {
      return Outcome.NOT_YET;
    }
    meters.count(DataPath.INLINE);
    return Outcome.SENT;
  }
}
