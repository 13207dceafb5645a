package io.tutti.internal.remote;

import io.tutti.Receipt;
import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.remote.RankStream.Request;
import io.tutti.internal.wire.CallCodec;
import io.tutti.internal.wire.Lane;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Sends one group's commands by lane or by stream, so that the worker takes them in order.
 *
 * <p>A lane is faster than the stream, so a call takes one only when the group has nothing else
 * unanswered. A sleeping lane is slower, so a command for the stream first moves there any call
 * that still lies in a lane.
 */
final class CommandRouter {
  /**
   * An operation that nobody need wait for.
   *
   * @param poller looks for its end, for at most so many nanoseconds, ahead of the stream
   */
  record Submitted(CompletableFuture<Reply> reply, LongConsumer poller) {}

  private record Posted(ClientLane lane, Request request, EncodedOperation encoded) {}

  private final RankStream stream;
  private final Lanes lanes;
  private final Attendant attendant;
  private final AtomicInteger onStream = new AtomicInteger();

  private volatile boolean avoidsLanes;

  /** Set while holding this. */
  private volatile @Nullable Posted posted;

  CommandRouter(RankStream stream, Lanes lanes, Attendant attendant) {
    this.stream = stream;
    this.lanes = lanes;
    this.attendant = attendant;
  }

  /** Sends a command on the stream. Does not block. */
  CompletableFuture<Reply> send(Command.Builder command) {
    return send(stream.expect(), command);
  }

  private synchronized CompletableFuture<Reply> send(Request request, Command.Builder command) {
    Posted earlier = posted;
    if (earlier != null) {
      earlier.lane().divert(earlier.request(), earlier.encoded());
    }
    onStream.incrementAndGet();
    stream.send(request, command);
    return request.reply().whenComplete((reply, never) -> onStream.decrementAndGet());
  }

  /**
   * Runs an operation by the fastest way that keeps the group's commands in sequence.
   *
   * @param waiter returns or throws once a reply has come on the stream
   */
  @Nullable Receipt call(
      EncodedOperation encoded, Function<CompletableFuture<Reply>, @Nullable Receipt> waiter) {
    ClientLane lane = takeLane();
    Request request = stream.expect();
    if (lane == null || !post(lane, request, encoded)) {
      return waiter.apply(send(request, encoded.command()));
    }
    try {
      if (!lane.poll(request, encoded, Long.MAX_VALUE)) {
        return waiter.apply(request.reply());
      }
      stream.forget(request);
      return lane.receipt();
    } finally {
      release(lane);
    }
  }

  /** Starts an operation as {@link #call} would. Nothing that is sent afterwards overtakes it. */
  Submitted submit(EncodedOperation encoded) {
    ClientLane lane = takeLane();
    Request request = stream.expect();
    if (lane == null || !post(lane, request, encoded)) {
      return new Submitted(send(request, encoded.command()), nanos -> {});
    }
    CompletableFuture<Reply> reply = request.reply().whenComplete((any, never) -> release(lane));
    // Each poll ends with the answer, or by asking for it on the stream, so one is enough.
    AtomicBoolean polled = new AtomicBoolean();
    LongConsumer poller =
        nanos -> {
          polled.set(true);
          if (lane.poll(request, encoded, nanos)) {
            stream.answer(CallCodec.result(lane.receipt()).setId(request.id()).build());
          }
        };
    attendant.soon(
        () -> {
          if (!polled.get()) {
            poller.accept(0);
          }
        });
    return new Submitted(reply, poller);
  }

  /** Has everything go by the stream from now on. */
  void avoidLanes() {
    avoidsLanes = true;
  }

  private @Nullable ClientLane takeLane() {
    return !avoidsLanes && isIdle() ? lanes.take() : null;
  }

  boolean isIdle() {
    return onStream.get() == 0 && posted == null;
  }

  /** Posts an operation if it may go by lane, and otherwise gives the lane back. */
  private synchronized boolean post(ClientLane lane, Request request, EncodedOperation encoded) {
    if (!isIdle() || stream.hasEnded() || encoded.bytes.length > Lane.MOST_COMMAND_BYTES) {
      lanes.giveBack(lane);
      return false;
    }
    posted = new Posted(lane, request, encoded);
    lane.post(request, encoded);
    return true;
  }

  private void release(ClientLane lane) {
    posted = null;
    lanes.giveBack(lane);
  }
}
