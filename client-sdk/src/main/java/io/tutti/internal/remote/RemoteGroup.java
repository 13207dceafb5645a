package io.tutti.internal.remote;

import io.tutti.Receipt;
import io.tutti.TuttiException;
import io.tutti.internal.proto.CallSpec;
import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.remote.RankStream.Request;
import io.tutti.internal.wire.CallCodec;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.PlanBackend;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.spi.Span;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** One rank's end of a group, on a worker daemon. */
final class RemoteGroup implements GroupBackend {
  /** Under gRPC's limit on a message, which would end the whole stream. */
  private static final int MOST_LIST_BYTES = 15 << 20;

  private final RemoteRank owner;
  private final RankStream stream;
  private final Request opening;
  private final CommandRouter router;
  private final CompletableFuture<Failure> failure = new CompletableFuture<>();
  private final AtomicBoolean closed = new AtomicBoolean();
  private volatile String name = "(forming)";
  private volatile int rank;

  RemoteGroup(RemoteRank owner, Request opening, int worldRank) {
    this.owner = owner;
    this.stream = owner.stream();
    this.opening = opening;
    this.router = new CommandRouter(stream, owner.lanes());
    this.rank = worldRank;
  }

  @Override
  public long mailbox() {
    return opening.reply().join().getMailbox();
  }

  @Override
  public void bind(Membership membership, int rank) {
    this.name = membership.getName();
    this.rank = rank;
    Command.Bind.Builder bind =
        Command.Bind.newBuilder().setGroup(opening.id()).setMembership(membership).setRank(rank);
    RankStream.await(stream.request(Command.newBuilder().setBind(bind)));
  }

  @Override
  public PreparedCall prepare(Call call) {
    Command.Operation operation =
        operation().addCalls(CallCodec.encode(call, owner::handleOf)).build();
    Blocking blocking = new Blocking(operation, call.kind().method(), List.of(call));
    return timeoutNanos -> blocking.run(0, timeoutNanos);
  }

  @Override
  public CompletableFuture<@Nullable Receipt> submit(List<Call> calls, long timeoutNanos) {
    String what = calls.size() == 1 ? calls.get(0).kind().method() : calls.size() + " calls";
    return submitOperation(
        operation().setTimeoutNanos(timeoutNanos).addAllCalls(encode(calls)), what);
  }

  @Override
  public PlanBackend plan(List<Call> calls) {
    checkOpen();
    Command.Prepare.Builder prepare =
        Command.Prepare.newBuilder().setGroup(opening.id()).addAllCalls(encode(calls));
    Request request = stream.request(Command.newBuilder().setPrepare(prepare));
    check(request.reply().join(), "plan");
    return new RemotePlan(request.id(), calls);
  }

  @Override
  public void abort(Failure cause) {
    if (!failure.isDone() && !closed.get()) {
      Command.Abort.Builder abort =
          Command.Abort.newBuilder().setGroup(opening.id()).setFailure(cause);
      var unused = router.send(Command.newBuilder().setAbort(abort));
    }
  }

  @Override
  public CompletableFuture<Failure> failure() {
    return failure;
  }

  /** Fails this end of the group, because its own rank has failed. */
  void lost(String reason) {
    failure.complete(ownFailure("failed: " + reason));
  }

  @Override
  public void close() {
    if (closed.compareAndSet(false, true)) {
      Reply reply = router.send(Command.newBuilder().setCloseGroup(opening.id())).join();
      owner.forgetGroup(opening.id());
      owner.throwIfUnreported(reply);
    }
  }

  private Command.Operation.Builder operation() {
    checkOpen();
    return Command.Operation.newBuilder().setGroup(opening.id());
  }

  private Reply await(CompletableFuture<Reply> reply, String what) {
    try {
      return reply.get();
    } catch (InterruptedException e) {
      TuttiException thrown = abortForInterrupt(what);
      // The caller gets its tensors back only when the worker has let go of them.
      reply.join();
      Thread.currentThread().interrupt();
      throw thrown;
    } catch (ExecutionException e) {
      throw new AssertionError("a failure arrives as a reply", e);
    }
  }

  private TuttiException abortForInterrupt(String what) {
    Failure cause = ownFailure("was interrupted in " + what + ", and aborted the group");
    abort(cause);
    return new TuttiException(cause.getMessage());
  }

  private CompletableFuture<@Nullable Receipt> submitOperation(
      Command.Operation.Builder operation, String what) {
    owner.startOperation();
    CompletableFuture<@Nullable Receipt> result = new CompletableFuture<>();
    var unused =
        router
            .send(Command.newBuilder().setOperation(operation))
            .thenAccept(
                reply -> {
                  owner.endOperation();
                  if (reply.hasFailure()) {
                    result.completeExceptionally(exception(reply.getFailure(), what));
                  } else {
                    result.complete(CallCodec.receipt(reply));
                  }
                });
    return result;
  }

  private @Nullable Receipt check(Reply reply, String what) {
    if (reply.hasFailure()) {
      throw exception(reply.getFailure(), what);
    }
    return CallCodec.receipt(reply);
  }

  private RuntimeException exception(Failure cause, String what) {
    if (stream.endedWith(cause) && failure.isDone()) {
      // The stream's failure counts ranks in the world; the group's own counts them here.
      Failure own = failure.join();
      return Failures.toException(
          own.toBuilder().setMessage(what + ": " + own.getMessage()).build());
    }
    return Failures.toException(cause);
  }

  private Failure ownFailure(String predicate) {
    return Failures.of(
        Failure.Kind.KIND_RANK_FAILED,
        "job %s, group %s: rank %d %s".formatted(owner.job(), name, rank, predicate),
        List.of(rank));
  }

  private List<CallSpec> encode(List<Call> calls) {
    List<CallSpec> specs =
        calls.stream().map(call -> CallCodec.encode(call, owner::handleOf)).toList();
    if (specs.stream().mapToLong(spec -> spec.getSerializedSize() + 6L).sum() > MOST_LIST_BYTES) {
      throw new IllegalArgumentException(
          "a list of " + calls.size() + " operations is too long to send to a worker: split it");
    }
    return specs;
  }

  private void checkOpen() {
    if (closed.get()) {
      throw new IllegalStateException("job %s: group %s is closed".formatted(owner.job(), name));
    }
  }

  /** A call or a plan, for callers that wait. */
  private final class Blocking {
    private final Command.Operation operation;
    private final String what;
    private final Buffer[] buffers;
    private final long tensorBytes;
    private final Function<CompletableFuture<Reply>, @Nullable Receipt> waiter;
    private volatile @Nullable EncodedOperation last;

    Blocking(Command.Operation operation, String what, List<Call> calls) {
      this.operation = operation;
      this.what = what;
      Set<Buffer> used = new HashSet<>();
      long bytes = 0;
      for (Call call : calls) {
        bytes += call.bytes();
        for (Span span : new Span[] {call.in(), call.out()}) {
          if (span != null) {
            used.add(span.buffer());
          }
        }
      }
      buffers = used.toArray(Buffer[]::new);
      tensorBytes = bytes;
      waiter = reply -> check(await(reply, what), what);
    }

    @Nullable Receipt run(long times, long timeoutNanos) {
      EncodedOperation encoded = encoded(times, timeoutNanos);
      if (Thread.currentThread().isInterrupted()) {
        throw abortForInterrupt(what);
      }
      owner.startOperation();
      try {
        return router.call(encoded, waiter);
      } finally {
        owner.endOperation();
      }
    }

    EncodedOperation encoded(long times, long timeoutNanos) {
      checkOpen();
      // The worker may not have heard yet that a tensor is closed.
      for (Buffer buffer : buffers) {
        owner.handleOf(buffer);
      }
      EncodedOperation encoded = last;
      if (encoded == null || !encoded.isFor(times, timeoutNanos)) {
        var wanted = operation.toBuilder().setTimes(times).setTimeoutNanos(timeoutNanos);
        last = encoded = new EncodedOperation(wanted.build(), tensorBytes);
      }
      return encoded;
    }
  }

  private final class RemotePlan implements PlanBackend {
    private final long handle;
    private final Blocking blocking;
    private final AtomicBoolean freed = new AtomicBoolean();

    RemotePlan(long handle, List<Call> calls) {
      this.handle = handle;
      this.blocking = new Blocking(operation().setPlan(handle).build(), "plan", calls);
    }

    @Override
    public void run(long times, long timeoutNanos) {
      checkKept();
      var unused = blocking.run(times, timeoutNanos);
    }

    @Override
    public CompletableFuture<?> submit(long times, long timeoutNanos) {
      checkKept();
      return submitOperation(blocking.encoded(times, timeoutNanos).operation.toBuilder(), "plan");
    }

    private void checkKept() {
      if (freed.get()) {
        throw new IllegalStateException("the plan is closed");
      }
    }

    @Override
    public void close() {
      if (freed.compareAndSet(false, true)) {
        stream.send(Command.newBuilder().setFreePlan(handle).build());
      }
    }
  }
}
