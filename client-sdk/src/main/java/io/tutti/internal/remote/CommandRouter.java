package io.tutti.internal.remote;

import io.tutti.Receipt;
import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.remote.ClientLane.Posted;
import io.tutti.internal.remote.RankStream.Request;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Sends one group's commands by lane or by stream, so that the worker takes them in order.
 *
 * <p>The worker empties the lanes before it takes a command from the stream. So all that is left to
 * do here is to keep out of them while the group has a command unanswered on the stream.
 */
final class CommandRouter {
  /**
   * An operation that nobody need wait for.
   *
   * @param poller looks for its end, for at most so many nanoseconds, ahead of the stream
   */
  record Submitted(long id, CompletableFuture<Reply> reply, LongConsumer poller) {}

  private final RankStream stream;
  private final Lanes lanes;
  private final Attendant attendant;
  private final AtomicInteger onStream = new AtomicInteger();

  private volatile boolean avoidsLanes;

  CommandRouter(RankStream stream, Lanes lanes, Attendant attendant) {
    this.stream = stream;
    this.lanes = lanes;
    this.attendant = attendant;
  }

  /** Sends a command on the stream. Does not block. */
  CompletableFuture<Reply> send(Command.Builder command) {
    return startOnStream(command).reply();
  }

  private Submitted startOnStream(Command.Builder command) {
    onStream.incrementAndGet();
    Request request = stream.request(command);
    return new Submitted(
        request.id(),
        request.reply().whenComplete((any, never) -> onStream.decrementAndGet()),
        nanos -> {});
  }

  /**
   * Runs an operation by the fastest way that keeps the group's commands in sequence.
   *
   * @param waiter returns or throws once a reply has come on the stream
   */
  @Nullable Receipt call(
      EncodedOperation encoded, Function<CompletableFuture<Reply>, @Nullable Receipt> waiter) {
    Posted posted = post(encoded, false);
    if (posted == null) {
      return waiter.apply(send(encoded.command()));
    }
    try {
      if (!posted.poll(Long.MAX_VALUE)) {
        return waiter.apply(posted.request.reply());
      }
      stream.forget(posted.request);
      return posted.receipt();
    } finally {
      posted.release();
    }
  }

  /** Starts an operation as {@link #call} would. Nothing that is sent afterwards overtakes it. */
  Submitted submit(EncodedOperation encoded) {
    Posted posted = post(encoded, true);
    if (posted == null) {
      return startOnStream(encoded.command());
    }
    attendant.watch(posted);
    return new Submitted(
        posted.request.id(),
        posted.request.reply().whenComplete((any, never) -> posted.release()),
        posted::settle);
  }

  /** Has everything go by the stream from now on. */
  void avoidLanes() {
    avoidsLanes = true;
  }

  private @Nullable Posted post(EncodedOperation encoded, boolean submitted) {
    return avoidsLanes || onStream.get() > 0 ? null : lanes.post(encoded, submitted);
  }
}
