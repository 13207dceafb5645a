package io.tutti.internal.client.session;

import static java.util.Objects.requireNonNullElse;

import io.tutti.DType;
import io.tutti.MismatchException;
import io.tutti.OperationTimeoutException;
import io.tutti.RankFailedException;
import io.tutti.Receipt;
import io.tutti.ReduceOp;
import io.tutti.internal.client.control.PendingWaits;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallBackend;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.PlanBackend;
import io.tutti.internal.spi.PreparedCall;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * The only way to a group's back end, which keeps the ranks in step: whatever a call throws fails
 * the group, or else this rank's next call would meet the one that the others still wait in.
 *
 * <p>There are two exceptions. A bad argument or a closed handle, before anything was sent, means
 * that the call was never made. And a refusal that all ranks {@link Exchange#agreed} on ends the
 * call on each of them.
 */
public final class Guard {
  private final GroupBackend backend;
  private final String group;
  private final int rank;
  private final UnaryOperator<Call> checker;
  private final RecentCalls recentCalls;
  private final PendingWaits waits = new PendingWaits();

  /** Made beforehand, since a full heap may leave no room to describe a failure. */
  private final Failure unexplained;

  /** Held by the one thread that is in a blocking collective, or is submitting one. */
  private final AtomicBoolean turn = new AtomicBoolean();

  /** The first reason to fail the group that this rank knew of. Set while holding this. */
  private volatile @Nullable Throwable cause;

  private volatile boolean ownFault;
  private volatile boolean announced;
  private volatile boolean closed;

  /** The back end cannot know of a mismatch that the SDK threw, and would throw it again. */
  private volatile boolean mismatchReported;

  /**
   * Takes over a bound back end.
   *
   * @param group names the group in messages
   * @param checker refuses a bad call, or returns it as this rank sends it
   */
  Guard(GroupBackend backend, String group, int rank, UnaryOperator<Call> checker) {
    this.backend = backend;
    this.group = group;
    this.rank = rank;
    this.checker = checker;
    this.recentCalls = new RecentCalls(call -> backend.prepare(checker.apply(call)));
    this.unexplained = aborted("it failed, and could not say how");
    var unused = backend.failure().thenAccept(waits::end);
  }

  /** Makes a call of one blocking step. Unlike {@link #call}, it allocates nothing. */
  public @Nullable Receipt run(Call call, long timeoutNanos) {
    boolean hasTurn = false;
    try {
      PreparedCall prepared = recentCalls.get(call);
      hasTurn = call.isOrdered() && takeTurn();
      checkUsable();
      return prepared.run(timeoutNanos);
    } catch (Throwable thrown) {
      failUnlessNeverMade(thrown, false);
      throw thrown;
    } finally {
      if (hasTurn) {
        turn.setRelease(false);
      }
    }
  }

  /** Allreduces a whole array, for which it need not even be given a call. */
  public void allReduce(Object array, DType type, int count, ReduceOp op, long timeoutNanos) {
    var unused = run(recentCalls.allReduceOf(array, type, count, op), timeoutNanos);
  }

  /**
   * Makes a call of any number of steps. All of its work belongs in the body, allocations included.
   *
   * @param timeoutNanos for each step
   */
  public <T extends @Nullable Object> T call(long timeoutNanos, Function<Exchange, T> body) {
    return call(timeoutNanos, null, body);
  }

  /** The same, with steps that keep their order with a stream, unless that is null. */
  public <T extends @Nullable Object> T call(
      long timeoutNanos, @Nullable CallBackend stream, Function<Exchange, T> body) {
    checkUsable();
    return callEvenIfFailed(timeoutNanos, stream, body);
  }

  /** Returns what stands for a {@code CUstream} in this group's calls. */
  public CallBackend onStream(long stream) {
    return backend.onStream(stream);
  }

  /** As {@link #call}, without a result. */
  public void run(long timeoutNanos, @Nullable CallBackend stream, Consumer<Exchange> body) {
    call(
        timeoutNanos,
        stream,
        exchange -> {
          body.accept(exchange);
          return true;
        });
  }

  <T extends @Nullable Object> T callEvenIfFailed(
      long timeoutNanos, @Nullable CallBackend stream, Function<Exchange, T> body) {
    Exchange exchange = null;
    try {
      exchange = new Exchange(timeoutNanos, stream);
      return body.apply(exchange);
    } catch (Throwable thrown) {
      if (exchange == null || !thrown.equals(exchange.agreed)) {
        failUnlessNeverMade(thrown, exchange != null && exchange.sent);
      }
      throw thrown;
    } finally {
      if (exchange != null && exchange.hasTurn) {
        turn.setRelease(false);
      }
    }
  }

  /** Has the worker keep checked calls ready. That involves no other rank. */
  Kept keep(List<Call> calls, @Nullable CallBackend stream) {
    checkUsable();
    return new Kept(requireNonNullElse(stream, backend).plan(calls), Call.anyOrdered(calls));
  }

  /** Fails the group on every member, blaming this rank. Never throws. */
  void abort(Throwable reason) {
    fail(reason, true);
  }

  /** Fails the group on every member, with the ranks' own verdict if this is one. Never throws. */
  public void fail(Throwable thrown) {
    boolean mismatch = thrown instanceof MismatchException;
    if (mismatch) {
      noteMismatchReported();
    }
    boolean blamesOthers =
        thrown instanceof RankFailedException || thrown instanceof OperationTimeoutException;
    fail(thrown, !mismatch && !blamesOthers);
  }

  /** Fails the group, and returns what to throw, for a refusal that other ranks may not share. */
  IllegalStateException clash(String problem) {
    checkUsable();
    var refusal = new IllegalStateException(group + ", rank " + rank + ": " + problem);
    abort(refusal);
    return refusal;
  }

  void noteMismatchReported() {
    mismatchReported = true;
  }

  boolean hasFailed() {
    return cause != null || backend.failure().isDone();
  }

  /** Returns why the group has failed, if its program has heard or caused that. */
  Optional<Failure> knownFailure() {
    return Optional.ofNullable(cause).map(known -> backend.failure().getNow(describe(known)));
  }

  /** Closes the back end, and throws a mismatch that no call has reported. */
  void close() {
    closed = true;
    waits.end(Failures.of(Failure.Kind.KIND_CLOSED, group + " is closed"));
    try {
      backend.close();
    } catch (MismatchException e) {
      if (!mismatchReported) {
        throw e;
      }
    }
  }

  @Override
  public String toString() {
    return group;
  }

  private boolean takeTurn() {
    if (!turn.compareAndSet(false, true)) {
      throw clash(
          "two threads are in collectives of this group at once, so the ranks' calls would pair by"
              + " chance: give each thread a group of its own, from duplicate()");
    }
    return true;
  }

  /** Refuses without asking the worker, which may not have heard of the failure yet. */
  private void checkUsable() {
    Throwable known = cause;
    if (known != null) {
      throw refusal(known);
    }
  }

  private RuntimeException refusal(Throwable known) {
    announce(known);
    RuntimeException refusal = Failures.toException(backend.failure().getNow(describe(known)));
    if (refusal instanceof MismatchException) {
      noteMismatchReported();
    }
    return refusal;
  }

  private void failUnlessNeverMade(Throwable thrown, boolean sent) {
    boolean badCall =
        thrown instanceof IllegalArgumentException || thrown instanceof IllegalStateException;
    if (sent || !badCall) {
      fail(thrown);
    }
  }

  private void fail(Throwable reason, boolean own) {
    Throwable first;
    synchronized (this) {
      first = cause;
      if (first == null) {
        ownFault = own;
        cause = first = reason;
      }
    }
    announce(first);
  }

  private void announce(Throwable known) {
    if (announced || closed) {
      return;
    }
    try {
      Failure failure = describe(known);
      backend.abort(failure);
      // The group may have failed already, and then that cause stands.
      waits.end(backend.failure().getNow(failure));
      announced = true;
    } catch (Throwable unsent) {
      // The caller must get the first failure. Its next call tries again.
      announced = false;
    }
  }

  private Failure describe(Throwable known) {
    try {
      return ownFault ? aborted(known.toString()) : Failures.from(known);
    } catch (Throwable indescribable) {
      return unexplained;
    }
  }

  private Failure aborted(String reason) {
    String message = "%s: rank %s aborted the group: %s".formatted(group, rank, reason);
    return Failures.of(Failure.Kind.KIND_RANK_FAILED, message, List.of(rank));
  }

  /** Calls that the worker keeps ready, which only an {@link Exchange} can run. */
  public static final class Kept implements AutoCloseable {
    private final PlanBackend plan;
    private final boolean ordered;

    private Kept(PlanBackend plan, boolean ordered) {
      this.plan = plan;
      this.ordered = ordered;
    }

    @Override
    public void close() {
      plan.close();
    }
  }

  /**
   * The steps of one call, for the thread that makes it. From its first collective to its end, no
   * other thread may start one.
   */
  public final class Exchange {
    private final long timeoutNanos;
    private final @Nullable CallBackend stream;
    private boolean hasTurn;
    private boolean sent;
    private @Nullable Throwable agreed;

    private Exchange(long timeoutNanos, @Nullable CallBackend stream) {
      this.timeoutNanos = timeoutNanos;
      this.stream = stream;
    }

    @Nullable CallBackend stream() {
      return stream;
    }

    private PreparedCall prepare(Call call) {
      return stream == null ? recentCalls.get(call) : stream.prepare(checker.apply(call));
    }

    public long timeoutNanos() {
      return timeoutNanos;
    }

    /** Keeps other threads out of the group's collectives from now on. */
    void takeTurnNow() {
      begin(true);
    }

    /** Checks and runs one blocking step. */
    public @Nullable Receipt run(Call call) {
      return run(call, timeoutNanos);
    }

    @Nullable Receipt run(Call call, long nanos) {
      PreparedCall prepared = prepare(call);
      begin(call.isOrdered());
      Receipt receipt = prepared.run(nanos);
      sent = true;
      return receipt;
    }

    void run(Kept calls, long times) {
      begin(calls.ordered);
      calls.plan.run(times, timeoutNanos);
      sent = true;
    }

    /** Checks and starts one step, whose result is a receipt or null. */
    public <R> CompletableFuture<R> submit(Call call) {
      return submit(call, 0);
    }

    /** The same, but this thread may first run it for up to that long. */
    public <R> CompletableFuture<R> submit(Call call, long headStartNanos) {
      PreparedCall prepared = prepare(call);
      begin(call.isOrdered());
      CompletableFuture<?> started = prepared.submitWithHeadStart(timeoutNanos, headStartNanos);
      sent = true;
      return UserFuture.ofCall(started, call.kind(), Guard.this);
    }

    CompletableFuture<?> submit(List<Call> calls) {
      begin(Call.anyOrdered(calls));
      CompletableFuture<?> started =
          calls.size() == 1
              ? prepare(calls.get(0)).submit(timeoutNanos)
              : requireNonNullElse(stream, backend).submit(calls, timeoutNanos);
      sent = true;
      return started;
    }

    CompletableFuture<?> submit(Kept calls, long times) {
      begin(calls.ordered);
      CompletableFuture<?> started = calls.plan.submit(times, timeoutNanos);
      sent = true;
      return started;
    }

    /** Meets other members at the coordinator, given the waits that the group's failure ends. */
    <T> T meet(Function<PendingWaits, T> meeting) {
      T answer = meeting.apply(waits);
      sent = true;
      return answer;
    }

    /** Returns a refusal that every rank in this call throws too, so that it fails no group. */
    public <E extends Throwable> E agreed(E refusal) {
      agreed = refusal;
      return refusal;
    }

    /** Returns what to throw for a disagreement that the SDK found. */
    public MismatchException mismatch(String problem) {
      return new MismatchException(group + ": " + problem);
    }

    /** Readies a step, which is ordered if it has a place among the group's collectives. */
    private void begin(boolean ordered) {
      if (ordered && !hasTurn) {
        hasTurn = takeTurn();
      }
      checkUsable();
    }
  }
}
