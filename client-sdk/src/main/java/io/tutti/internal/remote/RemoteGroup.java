package io.tutti.internal.remote;

import io.tutti.Receipt;
import io.tutti.TuttiException;
import io.tutti.internal.proto.CallSpec;
import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.remote.LentMemory.Orders;
import io.tutti.internal.remote.RankStream.Request;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.PlanBackend;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.spi.Span;
import io.tutti.internal.wire.CallCodec;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** One rank's end of a group, on a worker daemon. */
final class RemoteGroup implements GroupBackend {
  /** Under gRPC's limit on a message, which would end the whole stream. */
  private static final int MOST_LIST_BYTES = 15 << 20;

  private static final long LANES_PER_CPU = 4;

  private final RemoteRank owner;
  private final RankStream stream;
  private final Request opening;
  private final CommandRouter router;
  private final AtomicInteger unfinished = new AtomicInteger();
  private final Order turns = new Order();
  private final Orders orders = new Orders(turns, this);
  private final CompletableFuture<Failure> failure = new CompletableFuture<>();
  private final AtomicBoolean closed = new AtomicBoolean();
  private volatile String name = "(forming)";
  private volatile int rank;

  RemoteGroup(RemoteRank owner, Request opening, int worldRank) {
    this.owner = owner;
    this.stream = owner.stream();
    this.opening = opening;
    this.router = owner.newRouter();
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
    if (isCrowded(membership, rank)) {
      router.avoidLanes();
    }
    Command.Bind.Builder bind =
        Command.Bind.newBuilder()
            .setGroup(opening.id())
            .setMembership(membership.toByteString())
            .setRank(rank);
    RankStream.await(stream.request(Command.newBuilder().setBind(bind)));
  }

  /** Both ends of a lane poll, and too many pollers would starve the worker and its other jobs. */
  private static boolean isCrowded(Membership membership, int rank) {
    List<Membership.Member> members = membership.getMembersList();
    long neighbours =
        rank < 0 || rank >= members.size()
            ? 0
            : members.stream()
                .filter(it -> it.getWorker() == members.get(rank).getWorker())
                .count();
    return neighbours > LANES_PER_CPU * Runtime.getRuntime().availableProcessors();
  }

  @Override
  public PreparedCall prepare(Call call) {
    return prepared(List.of(call));
  }

  @Override
  public CompletableFuture<@Nullable Receipt> submit(List<Call> calls, long timeoutNanos) {
    return prepared(calls).submit(timeoutNanos);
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

  @Override
  public String toString() {
    return "job \"%s\", group %s".formatted(owner.job(), name);
  }

  private void withdraw(long operation) {
    stream.send(Command.newBuilder().setWithdraw(operation).build());
  }

  private Prepared prepared(List<Call> calls) {
    String what = calls.size() == 1 ? calls.get(0).kind().method() : calls.size() + " calls";
    return new Prepared(operation().addAllCalls(encode(calls)).build(), what, calls);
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
    List<CallSpec> specs = new ArrayList<>(calls.size());
    long bytes = 0;
    for (Call call : calls) {
      CallSpec spec = CallCodec.encode(call, owner::handleOf);
      specs.add(spec);
      bytes += spec.getSerializedSize() + 6L;
    }
    if (bytes > MOST_LIST_BYTES) {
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

  /** Shared by operations that the worker runs one after the other. It names their group. */
  private final class Order {
    @Override
    public String toString() {
      return RemoteGroup.this.toString();
    }
  }

  /** Calls or a plan, to run any number of times. */
  private final class Prepared implements PreparedCall {
    private record StandIn(long start, Prepared prepared) {}

    private final Command.Operation operation;
    private final String what;
    private final Buffer[] buffers;
    private final List<LentMemory.Use> uses;
    private final boolean ordered;

    /** Its one call, if that may run on the {@link Stage}. */
    private final @Nullable Call small;

    private final Function<CompletableFuture<Reply>, @Nullable Receipt> waiter;
    private volatile @Nullable EncodedOperation last;
    private volatile @Nullable StandIn lastStandIn;

    Prepared(Command.Operation operation, String what, List<Call> calls) {
      this.operation = operation;
      this.what = what;
      Set<Buffer> used = new HashSet<>();
      for (Call call : Call.leaves(calls)) {
        for (Span span : new Span[] {call.in(), call.out()}) {
          if (span != null && span.buffer() instanceof RemoteBuffer) {
            used.add(span.buffer());
          }
        }
      }
      buffers = used.toArray(Buffer[]::new);
      // The parts of a lone call start as if each had been submitted.
      boolean parted = operation.getCallsCount() == 1 && calls.get(0).kind() == Kind.ALL;
      uses =
          (parted ? calls.get(0).flatParts() : List.of(calls))
              .stream().flatMap(part -> owner.lent().usesOf(part, rank).stream()).toList();
      ordered = Call.anyOrdered(calls);
      small =
          operation.getCallsCount() == 1 && Stage.roomFor(calls.get(0)) > 0 ? calls.get(0) : null;
      waiter = reply -> check(await(reply, what), what);
    }

    @Override
    public @Nullable Receipt run(long timeoutNanos) {
      return run(0, timeoutNanos);
    }

    @Nullable Receipt run(long times, long timeoutNanos) {
      EncodedOperation encoded = encoded(times, timeoutNanos);
      if (Thread.currentThread().isInterrupted()) {
        throw abortForInterrupt(what);
      }
      try (Run run = new Run(times)) {
        return run.succeed(router.call(run.begin(encoded, false), waiter));
      }
    }

    @Override
    public CompletableFuture<@Nullable Receipt> submit(long timeoutNanos) {
      return submit(0, timeoutNanos);
    }

    CompletableFuture<@Nullable Receipt> submit(long times, long timeoutNanos) {
      EncodedOperation encoded = encoded(times, timeoutNanos);
      Run run = new Run(times);
      CommandRouter.Submitted submitted;
      try {
        submitted = router.submit(run.begin(encoded, true));
      } catch (RuntimeException | Error e) {
        run.close();
        throw e;
      }
      PolledFuture result = new PolledFuture(submitted.poller(), () -> withdraw(submitted.id()));
      var unused = submitted.reply().thenAccept(reply -> end(run, reply, result));
      return result;
    }

    private void end(Run run, Reply reply, PolledFuture result) {
      Receipt receipt;
      try (run) {
        receipt = run.succeed(check(reply, what));
      } catch (RuntimeException | Error e) {
        result.completeExceptionally(e);
        return;
      }
      result.complete(receipt);
    }

    private EncodedOperation encoded(long times, long timeoutNanos) {
      checkOpen();
      // The worker may not have heard yet that a tensor is closed.
      for (Buffer buffer : buffers) {
        owner.handleOf(buffer);
      }
      EncodedOperation encoded = last;
      if (encoded == null || !encoded.isFor(times, timeoutNanos)) {
        var wanted = operation.toBuilder().setTimes(times).setTimeoutNanos(timeoutNanos);
        last = encoded = new EncodedOperation(wanted.build(), !uses.isEmpty());
      }
      return encoded;
    }

    /** What one run holds, from before it is sent until the worker has let go. */
    private final class Run implements AutoCloseable {
      private final Stage stage = owner.stage();
      private final long ticket = stage.ticket();
      private final boolean takesTurn;

      /** Whether the group had nothing unfinished. */
      private final boolean first;

      /** The orders under which it has lent the caller's memory, if it has. */
      private @Nullable Orders lentIn;

      private Stage.@Nullable Place place;

      Run(long times) {
        takesTurn = ordered && (times > 0 || operation.getPlan() == 0);
        owner.startOperation();
        first = unfinished.getAndIncrement() == 0;
      }

      /** Lets the worker reach the caller's memory, and returns what to send. */
      EncodedOperation begin(EncodedOperation direct, boolean submitted) {
        if (small != null && (Stage.mayQueue(small) || (first && !submitted))) {
          Prepared standIn = tryStage(small);
          if (standIn != null) {
            return standIn.encoded(0, direct.operation.getTimeoutNanos());
          }
        }
        if (!uses.isEmpty()) {
          owner.window().open();
          Object rival = tryLend(orders, false);
          if (rival != null) {
            throw refuseRace(rival);
          }
        }
        return direct;
      }

      private @Nullable Prepared tryStage(Call call) {
        // The worker cannot see which memory a staged call stands for, so it refuses no race.
        Order order = ordered ? turns : new Order();
        if (!stage.hasRoom(Stage.roomFor(call))
            || tryLend(new Orders(order, order), true) != null) {
          return null;
        }
        Stage.Place taken = stage.take(call, rank, order);
        place = taken;
        if (taken == null) {
          takeBack();
          return null;
        }
        taken.load();
        StandIn standIn = lastStandIn;
        if (standIn == null || standIn.start != taken.start) {
          lastStandIn = standIn = new StandIn(taken.start, prepared(List.of(taken.standIn())));
        }
        return standIn.prepared;
      }

      private @Nullable Object tryLend(Orders under, boolean alone) {
        Object rival = owner.lent().tryLend(uses, under, alone);
        lentIn = rival == null ? under : null;
        return rival;
      }

      private IllegalStateException refuseRace(Object rival) {
        String problem =
            ("%s shares memory with an unfinished call of %s, and one of them writes it; wait for"
                    + " that call first, or give each its own")
                .formatted(what, rival);
        // Other ranks may not have met this race, and would pair their call with this rank's next.
        abort(ownFailure("aborted the group: " + problem));
        return new IllegalStateException(RemoteGroup.this + ": " + problem);
      }

      /** Copies back its result, and those of the collectives before it. */
      @Nullable Receipt succeed(@Nullable Receipt receipt) {
        if (takesTurn) {
          stage.storeUpTo(ticket, turns);
        }
        if (place != null) {
          place.store(receipt);
        }
        return receipt;
      }

      @Override
      public void close() {
        if (place != null) {
          place.giveBack();
        } else if (lentIn != null) {
          // What a failed call has left in the window must not land in the next one's memory.
          owner.window().drain();
        }
        takeBack();
        unfinished.decrementAndGet();
        owner.endOperation();
      }

      private void takeBack() {
        if (lentIn != null) {
          owner.lent().takeBack(uses, lentIn);
          lentIn = null;
        }
      }
    }
  }

  private final class RemotePlan implements PlanBackend {
    private final long handle;
    private final Prepared prepared;
    private final AtomicBoolean freed = new AtomicBoolean();

    RemotePlan(long handle, List<Call> calls) {
      this.handle = handle;
      this.prepared = new Prepared(operation().setPlan(handle).build(), "plan", calls);
    }

    @Override
    public void run(long times, long timeoutNanos) {
      checkKept();
      var unused = prepared.run(times, timeoutNanos);
    }

    @Override
    public CompletableFuture<?> submit(long times, long timeoutNanos) {
      checkKept();
      return prepared.submit(times, timeoutNanos);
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
