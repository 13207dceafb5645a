package io.tutti.internal.remote;

import io.tutti.Receipt;
import io.tutti.internal.proto.Command;
import io.tutti.internal.remote.RankStream.Request;
import io.tutti.internal.wire.Backoff;
import io.tutti.internal.wire.CallCodec;
import io.tutti.internal.wire.Lane;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.jspecify.annotations.Nullable;

/** The client's end of a lane. One thread at a time posts to it. */
final class ClientLane {
  private final RankStream stream;
  private final ClientWindow window;
  private final Command wake;
  private final Lane lane;

  /** The unfinished operations, by slot. */
  private final AtomicReferenceArray<@Nullable Posted> slots =
      new AtomicReferenceArray<>(Lane.SLOTS);

  private volatile boolean blocked;
  private long posts;

  ClientLane(RankStream stream, ClientWindow window, long handle, MappedContents memory) {
    this.window = window;
    this.stream = stream;
    this.wake = Command.newBuilder().setWakeLane(handle).build();
    this.lane = new Lane(memory.piece(0, Lane.BYTES));
  }

  /** Returns whether it holds a blocking call, during which the worker's end takes no other. */
  boolean isBlocked() {
    return blocked;
  }

  /** Queues an operation, or returns null if the lane is full. */
  @Nullable Posted post(EncodedOperation encoded, boolean submitted) {
    for (int slot = 0; slot < Lane.SLOTS; slot++) {
      if (slots.get(slot) == null) {
        Request request = stream.expect();
        var post =
            new Lane.Post(request.id(), encoded.serial, slot, submitted, encoded.bytes.length);
        Posted posted = new Posted(request, post, encoded);
        slots.setRelease(slot, posted);
        blocked = !submitted;
        if (lane.post(++posts, post, encoded.bytes)) {
          stream.send(wake);
        }
        return posted;
      }
    }
    return null;
  }

  /** Takes the answers that have come for futures, and asks for the others on the stream. */
  void stopPolling() {
    for (int slot = 0; slot < Lane.SLOTS; slot++) {
      Posted posted = slots.get(slot);
      if (posted != null && posted.post.submitted()) {
        posted.settle(0);
      }
    }
  }

  /** An operation in the lane. It keeps its slot until it is released. */
  final class Posted {
    final Request request;

    private final Lane.Post post;
    private final EncodedOperation encoded;
    private final long postedNanos = System.nanoTime();
    private volatile boolean awaited;

    private Posted(Request request, Lane.Post post, EncodedOperation encoded) {
      this.request = request;
      this.post = post;
      this.encoded = encoded;
    }

    /** Returns whether a command in that lane could start before this submitted one. */
    boolean mayBeOvertakenIn(ClientLane other) {
      return !other.equals(ClientLane.this) && !lane.isStarted(post);
    }

    /** Looks once, and returns whether nobody need look again. */
    boolean glance() {
      boolean due = System.nanoTime() - postedNanos >= Backoff.LIMIT_NANOS;
      if (!awaited && (due || lane.isAnswered(post))) {
        settle(0);
      }
      return awaited || request.reply().isDone();
    }

    /** Polls for at most so long, and leaves the request answered, or to be by the stream. */
    void settle(long limitNanos) {
      awaited = true;
      if (poll(limitNanos)) {
        stream.answer(CallCodec.result(receipt()).setId(post.id()).build());
      }
    }

    /**
     * Polls for a while, and returns whether it has succeeded. If not, the stream will tell.
     * Meanwhile it serves the window, if the operation needs that.
     */
    boolean poll(long limitNanos) {
      if (!encoded.lends || limitNanos <= 0) {
        return poll(limitNanos, false);
      }
      window.attend();
      try {
        return poll(limitNanos, true);
      } finally {
        window.leave();
      }
    }

    private boolean poll(long limitNanos, boolean serving) {
      long start = System.nanoTime();
      long lastWork = start;
      while (!lane.isAnswered(post)) {
        long now = System.nanoTime();
        lastWork = serving && window.poll() ? now : lastWork;
        if (now - start >= limitNanos
            || request.reply().isDone()
            || Thread.currentThread().isInterrupted()
            || (lastWork != now && !Backoff.pause(now - lastWork))) {
          lane.setClientAsleep(post);
          return lane.isAnswered(post);
        }
      }
      return true;
    }

    /** Returns the receipt of an operation that has succeeded. */
    @Nullable Receipt receipt() {
      return lane.receipt(post);
    }

    void release() {
      slots.setRelease(post.slot(), null);
      if (!post.submitted()) {
        blocked = false;
      }
    }
  }
}
