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

  /** How long a submit waits for a worker that is awake, before it uses the stream. */
  private static final long TAKE_NANOS = 1_000_000;

  private final RankStream stream;
  private final ClientWindow window;
  private final Command wake;
  private final Lane lane;

  ClientLane(RankStream stream, ClientWindow window, long handle, MappedContents memory) {
    this.window = window;
    this.stream = stream;
    this.wake = Command.newBuilder().setWakeLane(handle).build();
    this.lane = new Lane(memory.piece(0, Lane.BYTES));
  }

  /** Hands an operation to the worker. A submitted one has started, or moved, when this returns. */
  void post(Request request, EncodedOperation encoded) {
    boolean asleep = lane.post(request.id(), encoded.serial, encoded.bytes);
    if (asleep) {
      stream.send(wake);
    }
    if (encoded.operation.getSubmitted()) {
      long deadline = System.nanoTime() + (asleep ? 0 : TAKE_NANOS);
      while (!lane.isStarted(request.id())
          && !request.reply().isDone()
          && (System.nanoTime() - deadline < 0 || !divert(request, encoded))) {
        Thread.yield();
      }
    }
  }

  /** Moves an operation to the stream, unless the worker has taken it. Called from any thread. */
  boolean divert(Request request, EncodedOperation encoded) {
    boolean taken = lane.take(request.id());
    if (taken) {
      stream.send(request, encoded.command());
    }
    return taken;
  }

  /**
   * Polls for a while, and returns whether it has succeeded. If not, the stream will tell.
   * Meanwhile it serves the window, if the operation needs that.
   */
  boolean poll(Request request, EncodedOperation encoded, long limitNanos) {
    if (!encoded.lends || limitNanos <= 0) {
      return poll(request, encoded.worthPolling ? limitNanos : 0, false);
    }
    window.attend();
    try {
      return poll(request, limitNanos, true);
    } finally {
      window.leave();
    }
  }

  private boolean poll(Request request, long limitNanos, boolean serving) {
    long id = request.id();
    long start = System.nanoTime();
    long lastWork = start;
    while (!lane.isAnswered(id)) {
      long now = System.nanoTime();
      if (now - start >= limitNanos
          || now - lastWork >= POLL_NANOS
          || request.reply().isDone()
          || Thread.currentThread().isInterrupted()) {
        lane.setClientAsleep(id);
        return lane.isAnswered(id);
      } else if (serving && window.poll()) {
        lastWork = now;
      } else {
        // Never a plain spin: the worker may be waiting for this very core.
        Thread.yield();
      }
    }
    return true;
  }

  /** Returns the receipt of the operation that has succeeded. */
  @Nullable Receipt receipt() {
    return lane.receipt();
  }
}
