package io.tutti.internal.worker.operation;

import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.meter.DataPath;
import io.tutti.internal.worker.meter.Meters;

/** Sends a small range with its header, against credit, so that nobody waits for its reader. */
record InlineRoute(Meters meters) implements Route {
  @Override
  public Outcome send(Parcel parcel) {
    Peer peer = parcel.peer();
    Medium medium = peer.link().medium();
    // What the peer cannot read in place is copied to the link anyway, and need not be asked for.
    boolean copied =
        medium != Medium.LOCAL && parcel.block().isDirect() && !parcel.block().isShared();
    int limit = copied ? medium.maxPayloadBytes() : medium.inlineBytes();
    if (parcel.bytes() > Math.max(parcel.inlineBytes, limit)) {
      return Outcome.DECLINED;
    } else if (!peer.hasCredit(parcel.isSend(), parcel.bytes())) {
      return parcel.waitsForCredit ? Outcome.AWAITS_CREDIT : Outcome.DECLINED;
    } else if (!parcel.trySend()) {
      return Outcome.NOT_YET;
    }
    meters.count(DataPath.INLINE);
    return Outcome.SENT;
  }
}
