package io.tutti.internal.worker.service;

import static java.util.Objects.requireNonNullElse;

import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import io.tutti.TuttiException;
import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Event;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Units;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.spi.WorkerBackend;
import io.tutti.internal.wire.Pulse;
import io.tutti.internal.wire.Transfers;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One client's stream, from its first command to its end, and so the life of one rank. */
final class ClientSession implements StreamObserver<Command> {
  /** More unsent bytes than a client that reads its replies can cause. */
  private static final int MOST_UNSENT_BYTES = 2 * Transfers.WINDOW_CHUNKS * Transfers.CHUNK_BYTES;

  /** How many commands may wait for their turn. */
  private static final int READ_AHEAD = 16;

  private final WorkerBackend worker;
  private final ServerCallStreamObserver<Event> events;
  private final Outbox outbox;
  private final Executor chores;

  private final Function<String, Executor> queueOfJob;

  /** Takes the commands in order, off gRPC's event loop. The first one chooses it. */
  private @Nullable Executor commands;

  /** The commands that are done, and in whose place none has been asked for yet. */
  private final AtomicInteger done = new AtomicInteger();

  private final Supplier<Duration> liveness;
  private final int maxOperations;
  private final Pulse pulse = new Pulse();
  private final CompletableFuture<Void> ended = new CompletableFuture<>();
  private volatile @Nullable HostedRank rank;
  private volatile boolean ending;

  /** What the client was last told. Used by the timer. */
  private boolean draining;

  // Used by one command at a time.
  private boolean begun;
  private CompletableFuture<?> attaching = CompletableFuture.completedFuture(true);
  private boolean leaving;

  ClientSession(
      WorkerBackend worker,
      ServerCallStreamObserver<Event> events,
      Executor chores,
      Function<String, Executor> queueOfJob,
      Supplier<Duration> liveness,
      int maxOperations) {
    this.worker = worker;
    this.events = events;
    this.outbox = new Outbox(events);
    this.chores = chores;
    this.queueOfJob = queueOfJob;
    this.liveness = liveness;
    this.maxOperations = maxOperations;
    events.setOnCancelHandler(this::onCompleted);
    events.setOnReadyThreshold(MOST_UNSENT_BYTES);
    events.setOnReadyHandler(this::resume);
    events.disableAutoRequest();
    events.request(READ_AHEAD);
  }

  /** Completes once the stream has ended and the worker has let go of its rank. */
  CompletableFuture<Void> ended() {
    return ended;
  }

  @Override
  public void onNext(Command command) {
    pulse.hear();
    HostedRank hosted = rank;
    if (command.hasPing()) {
      take(command, _ -> {});
    } else if (hosted != null && (command.hasWakeLane() || command.hasServed())) {
      take(command, hosted::accept);
    } else {
      commands = commands != null ? commands : queueOfJob.apply(command.getAttach().getJob());
      commands.execute(() -> take(command, this::dispatch));
    }
  }

  private void take(Command command, Consumer<Command> handler) {
    try {
      handler.accept(command);
    } catch (RuntimeException | Error e) {
      outbox.refuse(command.getId(), e);
    }
    done.incrementAndGet();
    resume();
  }

  /** Reads on only while the client takes its replies, so that they cannot pile up here. */
  private void resume() {
    int room = events.isReady() ? done.getAndSet(0) : 0;
    if (room > 0) {
      events.request(room);
    }
  }

  private void dispatch(Command command) {
    HostedRank hosted = rank;
    long id = command.getId();
    if (ending) {
      return;
    } else if (hosted != null) {
      hosted.emptyLanes();
    }
    if (!begun && command.hasAttach()) {
      begun = true;
      attaching =
          CompletableFuture.runAsync(() -> attach(id, command.getAttach()), chores)
              .exceptionally(_ -> null);
    } else if (hosted == null || command.hasAttach()) {
      var _ =
          attaching.thenRun(
              () -> end("its client did not attach first, and once, and await the reply"));
    } else if (command.hasFail()) {
      end(command.getFail());
    } else if (leaving) {
      throw new IllegalStateException("the rank is closed");
    } else if (command.hasDetach()) {
      leaving = true;
      chores.execute(() -> detach(id, hosted));
    } else {
      hosted.accept(command);
    }
  }

  private void attach(long id, Command.Attach request) {
    HostedRank hosted;
    try {
      if (request.getProtocolVersion() != Protocol.VERSION) {
        throw new TuttiException(
            "worker %s (Tutti %s) speaks protocol version %d, and this client version %d: use one release"
                .formatted(
                    worker.info().getName(),
                    Protocol.release(),
                    Protocol.VERSION,
                    request.getProtocolVersion()));
      }
      if (request.getRank() < 0) {
        throw new IllegalArgumentException("a rank cannot be negative: " + request.getRank());
      }
      RankBackend backend = worker.attach(request.getJob(), request.getRank(), request.getRankId());
      hosted = new HostedRank(backend, request.getJob(), outbox, chores, maxOperations);
    } catch (RuntimeException e) {
      outbox.refuse(id, e);
      end("it was not attached: " + e.getMessage());
      return;
    }
    outbox.attached(request.getJob(), request.getRank());
    if (!adopt(hosted)) {
      hosted.fail("its client went away");
      return;
    }
    outbox.reply(
        id,
        Reply.newBuilder()
            .setAttached(
                Reply.Attached.newBuilder()
                    .setProtocolVersion(Protocol.VERSION)
                    .setLivenessMillis(liveness.get().toMillis())
                    .setMaxOperations(maxOperations)));
  }

  private synchronized boolean adopt(HostedRank hosted) {
    if (!ending) {
      rank = hosted;
    }
    return !ending;
  }

  private void detach(long id, HostedRank hosted) {
    Runnable answer = () -> outbox.reply(id, Reply.newBuilder());
    try {
      hosted.close();
    } catch (RuntimeException e) {
      answer = () -> outbox.refuse(id, e);
    }
    // The end comes before the reply, after which the client may break the stream.
    if (beginEnding()) {
      answer.run();
      outbox.complete();
      ended.complete(null);
    }
  }

  void tick(long millis) {
    HostedRank hosted = rank;
    if (hosted != null && hosted.isDraining() != draining) {
      draining = !draining;
      outbox.send(Event.newBuilder().setDraining(draining));
    }
    Duration limit = liveness.get();
    switch (pulse.tick(limit, millis)) {
      case WAIT -> {}
      case PING -> outbox.send(Event.newBuilder().setLivenessMillis(limit.toMillis()));
      case GIVE_UP ->
          end(
              "its client was silent for %s (the coordinator's --liveness-timeout)"
                  .formatted(Units.formatDuration(limit)));
    }
  }

  @Override
  public void onError(Throwable cause) {
    onCompleted();
  }

  @Override
  public void onCompleted() {
    requireNonNullElse(commands, chores)
        .execute(
            () -> {
              // A client that sends its last command at once must still hear why it was refused.
              var _ = attaching.thenRun(() -> end("its client died or was cut off"));
            });
  }

  /**
   * Fails the rank and then the stream, unless they have ended. Does not block.
   *
   * @param reason completes "rank 2 failed: ..."
   */
  void end(String reason) {
    if (!beginEnding()) {
      return;
    }
    HostedRank hosted = rank;
    if (hosted == null) {
      outbox.fail(reason);
      ended.complete(null);
      return;
    }
    chores.execute(
        () -> {
          try {
            hosted.fail(reason);
          } catch (RuntimeException e) {
            outbox.warn("could not be ended", e);
          } finally {
            outbox.fail(reason);
            ended.complete(null);
          }
        });
  }

  private synchronized boolean beginEnding() {
    boolean first = !ending;
    ending = true;
    return first;
  }
}
