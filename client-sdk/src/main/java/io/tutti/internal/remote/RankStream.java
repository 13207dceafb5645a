package io.tutti.internal.remote;

import com.google.common.util.concurrent.MoreExecutors;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.Metadata;
import io.grpc.Status;
import io.tutti.TuttiException;
import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Event;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.proto.WorkerGrpc;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Units;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.wire.Pulse;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * The client's end of a rank's stream. It pairs commands with replies.
 *
 * <p>Every request gets a reply: the worker's, or a failure when the stream ends, which it does at
 * the latest after the liveness limit. So a wait for one needs no deadline of its own.
 */
final class RankStream {
  /** What the stream tells its rank, on a thread that must not block. */
  interface Listener {
    void groupFailed(long group, Failure failure);

    /** Serves the worker's request for the caller's memory. */
    Command.Served serve(Event.Access access);

    void windowHasRequests();

    /** The rank has failed. No call hears of that before this returns. */
    void lost(String reason);
  }

  /** A command's number, and the reply to come. The future never completes exceptionally. */
  record Request(long id, CompletableFuture<Reply> reply) {}

  /** The liveness limit until the worker has named the cluster's. */
  private static final Duration ATTACH_LIMIT = Duration.ofSeconds(30);

  private static final Command PING =
      Command.newBuilder().setPing(Command.Empty.getDefaultInstance()).build();

  private final WorkerInfo worker;
  private final String job;
  private final int rank;
  private final Listener listener;
  private final Pulse pulse = new Pulse();
  private final AtomicLong lastId = new AtomicLong();
  private final Map<Long, CompletableFuture<Reply>> unanswered = new ConcurrentHashMap<>();
  private final CompletableFuture<Reply> attached = new CompletableFuture<>();
  private final AtomicBoolean ending = new AtomicBoolean();
  private volatile Duration liveness = ATTACH_LIMIT;
  private volatile int maxOperations;
  private volatile boolean draining;
  private volatile @Nullable Failure end;

  /** Null before the stream opens and after it ends. Guarded by this. */
  private @Nullable ClientCall<Command, Event> call;

  RankStream(WorkerInfo worker, String job, int rank, Listener listener) {
    this.worker = worker;
    this.job = job;
    this.rank = rank;
    this.listener = listener;
  }

  /** Opens the stream, and asks the worker to host the rank. */
  synchronized void open(Channel channel, long rankId) {
    ClientCall<Command, Event> opened =
        channel.newCall(
            WorkerGrpc.getHostMethod(),
            CallOptions.DEFAULT.withExecutor(MoreExecutors.directExecutor()));
    long id = lastId.incrementAndGet();
    unanswered.put(id, attached);
    call = opened;
    opened.start(new Events(), new Metadata());
    opened.request(Integer.MAX_VALUE);
    send(
        Command.newBuilder()
            .setId(id)
            .setAttach(
                Command.Attach.newBuilder()
                    .setProtocolVersion(Protocol.VERSION)
                    .setJob(job)
                    .setRank(rank)
                    .setRankId(rankId))
            .build());
  }

  /** Waits until the worker hosts the rank, or throws why it does not. */
  void awaitAttached() {
    Reply reply = attached.join();
    int version = reply.getAttached().getProtocolVersion();
    if (reply.hasFailure() || version != Protocol.VERSION) {
      lose("it was not attached");
      throw reply.hasFailure()
          ? Failures.toException(reply.getFailure())
          : new TuttiException(
              "worker %s speaks protocol version %d, and this client version %d: use one release"
                  .formatted(worker.getName(), version, Protocol.VERSION));
    }
    liveness = Duration.ofMillis(reply.getAttached().getLivenessMillis());
    maxOperations = reply.getAttached().getMaxOperations();
  }

  int maxOperations() {
    return maxOperations;
  }

  boolean isDraining() {
    return draining;
  }

  /** Numbers a command and expects its reply, but leaves the sending to the caller. */
  Request expect() {
    Request request = new Request(lastId.incrementAndGet(), new CompletableFuture<>());
    unanswered.put(request.id(), request.reply());
    Failure failure = end;
    if (failure != null) {
      answer(request.id(), failure);
    }
    return request;
  }

  /** Stops expecting a reply, because it came another way or the command was never sent. */
  void forget(Request request) {
    unanswered.remove(request.id());
  }

  /** Sends a command, unless the stream has ended. Does not block. */
  synchronized void send(Command command) {
    if (call != null) {
      call.sendMessage(command);
    }
  }

  /** Sends a command that has a reply. Does not block. */
  Request request(Command.Builder command) {
    Request request = expect();
    send(request, command);
    return request;
  }

  /** Sends the command whose reply is expected already. */
  void send(Request request, Command.Builder command) {
    send(command.setId(request.id()).build());
  }

  /** Waits for a reply, through interrupts, and throws its failure if it has one. */
  static Reply await(Request request) {
    Reply reply = request.reply().join();
    if (reply.hasFailure()) {
      throw Failures.toException(reply.getFailure());
    }
    return reply;
  }

  boolean hasEnded() {
    return end != null;
  }

  /** Returns whether a reply's failure is the stream's end, not an answer from the worker. */
  boolean endedWith(Failure failure) {
    return failure.equals(end);
  }

  /** Throws if the rank has been closed or has failed. */
  void checkOpen() {
    Failure failure = end;
    if (failure != null) {
      throw Failures.toException(failure);
    }
  }

  /** Counts one {@link Pulse#TICK_MILLIS}. */
  void tick() {
    switch (pulse.tick(liveness, Pulse.TICK_MILLIS)) {
      case WAIT -> {}
      case PING -> send(PING);
      case GIVE_UP ->
          lose(
              "its worker %s was silent for %s (the coordinator's --liveness-timeout)"
                  .formatted(worker.getName(), Units.formatDuration(liveness)));
    }
  }

  /** Ends the stream of a rank that the worker has closed in good order. */
  void finish() {
    if (ending.compareAndSet(false, true)) {
      end(Failures.of(Failure.Kind.KIND_CLOSED, "job %s: rank %d is closed".formatted(job, rank)));
    }
  }

  /**
   * Ends the stream, and with it the rank, as a failure.
   *
   * @param reason completes "rank 2 failed: ..."
   */
  void lose(String reason) {
    if (ending.compareAndSet(false, true)) {
      listener.lost(reason);
      String message = "job %s: rank %d failed: %s".formatted(job, rank, reason);
      end(
          attached.isDone()
              ? Failures.of(Failure.Kind.KIND_RANK_FAILED, message, List.of(rank))
              : Failures.of(Failure.Kind.KIND_OTHER, message));
    }
  }

  private void end(Failure failure) {
    end = failure;
    ClientCall<Command, Event> ended;
    synchronized (this) {
      ended = call;
      call = null;
    }
    if (ended != null) {
      ended.cancel(failure.getMessage(), null);
    }
    unanswered.keySet().forEach(id -> answer(id, failure));
  }

  private void answer(long id, Failure failure) {
    answer(Reply.newBuilder().setId(id).setFailure(failure).build());
  }

  /** Takes a reply, which may have come another way. Only the first counts. */
  void answer(Reply reply) {
    CompletableFuture<Reply> future = unanswered.remove(reply.getId());
    if (future != null) {
      future.complete(reply);
    }
  }

  private final class Events extends ClientCall.Listener<Event> {
    @Override
    public void onMessage(Event event) {
      pulse.hear();
      switch (event.getWhatCase()) {
        case REPLY -> answer(event.getReply());
        case GROUP_FAILED ->
            listener.groupFailed(
                event.getGroupFailed().getGroup(), event.getGroupFailed().getFailure());
        case LIVENESS_MILLIS -> liveness = Duration.ofMillis(event.getLivenessMillis());
        case ACCESS ->
            send(Command.newBuilder().setServed(listener.serve(event.getAccess())).build());
        case WAKE_WINDOW -> listener.windowHasRequests();
        case DRAINING -> draining = event.getDraining();
        case WHAT_NOT_SET -> {}
      }
    }

    @Override
    public void onClose(Status status, Metadata trailers) {
      if (status.isOk()) {
        finish();
      } else {
        lose(
            FailureException.failureOf(status.asRuntimeException(trailers))
                .map(Failure::getMessage)
                .orElseGet(() -> describe(status)));
      }
    }

    private String describe(Status status) {
      return "its worker %s at %s %s (%s: %s)"
          .formatted(
              worker.getName(),
              worker.getGrpcAddress(),
              attached.isDone() ? "died or was cut off" : "cannot be reached",
              status.getCode(),
              status.getCause() == null ? status.getDescription() : status.getCause().getMessage());
    }
  }
}
