package io.tutti.internal.remote;

import io.tutti.Receipt;
import io.tutti.internal.proto.Command;
import io.tutti.internal.remote.RankStream.Request;
import io.tutti.internal.wire.Lane;
import org.jspecify.annotations.Nullable;

/** The client's end of a lane. It serves one call at a time. */
final class ClientLane {
  /** Longer than a time slice, or each delay would bring a slow wake-up, and with it the next. */
  private static final long POLL_NANOS = 10_000_000;

  private final RankStream stream;
  private final Command wake;
  private final Lane lane;

  ClientLane(RankStream stream, long handle, MappedContents memory) {
    this.stream = stream;
    this.wake = Command.newBuilder().setWakeLane(handle).build();
    this.lane = new Lane(memory.piece(0, Lane.BYTES));
  }

  /** Hands an operation to the worker. */
  void post(Request request, EncodedOperation encoded) {
    if (lane.post(request.id(), encoded.serial, encoded.bytes)) {
      stream.send(wake);
    }
  }

  /** Moves an operation to the stream, unless the worker has taken it. Called from any thread. */
  void divert(Request request, EncodedOperation encoded) {
    if (lane.take(request.id())) {
      stream.send(request, encoded.command());
    }
  }

  /** Polls for a while, and returns whether it has succeeded. If not, the stream will tell. */
  boolean poll(Request request, EncodedOperation encoded) {
    long id = request.id();
    long deadline = System.nanoTime() + (encoded.worthPolling ? POLL_NANOS : 0);
    while (!lane.isAnswered(id)) {
      if (System.nanoTime() - deadline >= 0 || request.reply().isDone()) {
        lane.setClientAsleep(id);
        return lane.isAnswered(id);
      }
      // Never a plain spin: the worker may be waiting for this very core.
      Thread.yield();
    }
    return true;
  }

  /** Returns the receipt of the operation that has succeeded. */
  @Nullable Receipt receipt() {
    return lane.receipt();
  }
}
