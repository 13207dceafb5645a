package io.tutti.internal.worker.operation;

import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.memory.Memory;

/**
 * Readies a range on a GPU for another worker of this host to read in place.
 *
 * <p>Of the caller's own memory it offers a {@link Replica}. A peer may not have memory open while
 * it is freed, and only the worker's own can be recalled first.
 */
record DeviceRoute(Replica.Shelf replicas) implements Route {
  @Override
  public Outcome send(Parcel parcel) {
    Memory memory = parcel.block().memory();
    if (memory == null || !memory.hasMover()) {
      return Outcome.DECLINED;
    }
    Link link = parcel.peer().link();
    if (link.isConnecting() || !memory.isSettled()) {
      return Outcome.NOT_YET;
    }
    boolean needsReplica = link.medium() == Medium.SHARED_MEMORY && parcel.block().export() == null;
    return !needsReplica || parcel.takeReplica(replicas) ? Outcome.DECLINED : Outcome.NOT_YET;
  }
}
