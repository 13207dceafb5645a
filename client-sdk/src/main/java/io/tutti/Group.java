package io.tutti;

import static io.tutti.Arguments.given;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.tutti.internal.client.control.Timeouts;
import io.tutti.internal.client.session.CallBatch;
import io.tutti.internal.client.session.GroupSession;
import io.tutti.internal.client.session.Guard.Exchange;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallBackend;
import io.tutti.internal.spi.Kind;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One rank's view of an ordered set of ranks. Every rank argument is relative to this group.
 *
 * <p>All members start a group's collectives in the same order; several may be outstanding. So only
 * one thread at a time may be in a blocking collective or submit one: give each thread a {@link
 * #duplicate}. Separate groups, and point-to-point messages, progress independently, whichever
 * threads call them. Any count works, zero included. Tensors of several dimensions must agree in
 * shape; a flat one or an array matches by its count.
 *
 * <p>An operation owns its tensors and arrays until it completes, and never changes an input. An
 * input may be the caller's own block of the output, or the reverse; any other overlap is refused.
 * A group's collectives may queue on the same memory, and give what blocking calls give. Calls with
 * no order between them, such as those of two groups, may share only what neither writes. A second
 * thread or call that breaks these rules gets an {@link IllegalStateException}, and its group
 * fails.
 *
 * <p>Whatever a call throws, such as an {@link OutOfMemoryError}, fails the group on every member,
 * except for a bad argument or a closed handle, with which nothing was sent. The group then refuses
 * further operations with the same cause; other groups go on. An operation may succeed on some
 * ranks and fail on others. Where it fails, its outputs are unspecified, and nothing writes to them
 * afterwards. An interrupted call throws {@link TuttiException} and keeps the thread's flag.
 *
 * @see Uneven
 * @see TensorLists
 * @see Nested
 * @see ObjectChannel
 */
public final class Group implements AutoCloseable {
  /** As the source of a receive: matches any sender. */
  public static final int ANY_SOURCE = Call.ANY;

  /** As the tag of a receive: matches any tag. */
  public static final int ANY_TAG = Call.ANY;

  /** As either rank of {@link #sendRecv}: that half does nothing. */
  public static final int NO_RANK = Call.NO_RANK;

  private final GroupSession session;
  private final long timeoutNanos;
  private final boolean view;
  private final @Nullable CallBackend stream;
  private volatile boolean viewClosed;

  Group(GroupSession session, Duration timeout) {
    this(session, timeout, false, null);
  }

  private Group(
      GroupSession session, Duration timeout, boolean view, @Nullable CallBackend stream) {
    this.stream = stream;
    this.session = session;
    this.timeoutNanos = timeout.toNanos();
    this.view = view;
  }

  /** Returns this rank's number, from 0 to {@code size() - 1}. */
  public int rank() {
    return session.rank();
  }

  /** Returns the number of members. */
  public int size() {
    return session.size();
  }

  /** Returns each member's rank in the job's world group. */
  public int[] worldRanks() {
    return session.worldRanks();
  }

  /** Returns the job's store, with this group's timeout. */
  public Store store() {
    return new Store(session().owner(), timeout());
  }

  /** Returns a zeroed tensor on the worker's CPU. With no dimensions it has one element. */
  public Tensor allocate(DType type, long... shape) {
    return allocate(Device.cpu(), type, shape);
  }

  /**
   * Returns a zeroed tensor. It belongs to this rank, so it serves in any of the rank's groups, and
   * lives until it or the world group is closed.
   */
  public Tensor allocate(Device device, DType type, long... shape) {
    return Tensor.allocate(session().owner(), device, type, shape);
  }

  /**
   * Returns a flat tensor that is the array's own memory, with any kind of worker. It serves
   * wherever a tensor does. Wrapping costs next to nothing, and the result needs no closing.
   */
  public Tensor wrap(ArrayRange values) {
    return Tensor.wrap(session().owner(), given(values, "the array"));
  }

  /**
   * As {@link #wrap(ArrayRange)}, for the remaining bytes of a direct or heap buffer, whose
   * position and limit stay as they are. A read-only buffer serves as an input only.
   *
   * <p>Tutti cannot see that two direct or read-only buffers share memory. Where calls may meet on
   * the same bytes, wrap one buffer and slice the tensor.
   *
   * @param buffer little-endian, which is not Java's default, if the type is wider than a byte
   * @param shape must fill the remaining bytes; with none, the tensor is flat
   */
  public Tensor wrap(ByteBuffer buffer, DType type, long... shape) {
    return Tensor.wrap(session().owner(), buffer, type, shape);
  }

  /**
   * As {@link #wrap(ArrayRange)}, for native memory on the CPU or a GPU. The memory must stay until
   * every call on it has ended. Nothing can check an address on the CPU. On a GPU, the whole range
   * must lie in one allocation of that device, or it is refused.
   *
   * @param address a multiple of the type's size
   * @throws IllegalStateException if the rank's worker is not embedded in this JVM
   */
  public Tensor wrap(Device device, long address, DType type, long... shape) {
    return Tensor.wrap(session().owner(), device, address, type, shape);
  }

  /**
   * Sends a message, with a tag of 0 or more, to any member, this one included. One of up to 16 KiB
   * normally returns without waiting for its receive; when buffers are full, senders wait.
   */
  public void send(Tensor tensor, int to, int tag) {
    make(Kind.SEND, tensor, null, null, to, tag);
  }

  /**
   * Receives the earliest message from this source with this tag. The tensor must have the
   * message's type, and may be longer than it.
   *
   * @param from a rank, or {@link #ANY_SOURCE}
   * @param tag a tag, or {@link #ANY_TAG}
   */
  public Receipt recv(Tensor tensor, int from, int tag) {
    return requireNonNull(make(Kind.RECV, null, tensor, null, from, tag));
  }

  /**
   * Sends one tensor while it receives another, so a ring of such calls never deadlocks. The
   * tensors must not overlap.
   *
   * @param to a rank, or {@link #NO_RANK}, with which {@code in} is ignored
   * @param from a rank, {@link #ANY_SOURCE}, or {@link #NO_RANK}, with which {@code out} is ignored
   *     and the receipt has that source and no elements
   */
  public Receipt sendRecv(@Nullable Tensor in, int to, @Nullable Tensor out, int from, int tag) {
    return requireNonNull(make(Kind.SEND_RECV, in, out, null, to, tag, from));
  }

  /**
   * Returns at once what {@link #recv} would match now, if anything, and leaves the message for it.
   * A message that a waiting receive has matched is not seen.
   */
  public Optional<Receipt> probe(int from, int tag) {
    return Optional.ofNullable(make(Kind.PROBE, null, null, null, from, tag));
  }

  /** Waits until every member has called. It runs among the workers, as a collective. */
  public void barrier() {
    run(Op.barrier());
  }

  /**
   * Waits until every member has arrived under this name, which may be used again. The coordinator
   * holds it, so it has no place in the order of collectives.
   */
  public void barrier(String name) {
    run(Op.barrier(name));
  }

  /** Copies the root's tensor into every other rank's. */
  public void broadcast(Tensor tensor, int root) {
    make(Kind.BROADCAST, null, tensor, null, root, 0);
  }

  /** As {@link #broadcast(Tensor, int)}, of what {@link #wrap(ArrayRange)} gives. */
  public void broadcast(ArrayRange values, int root) {
    broadcast(wrapForCall(values), root);
  }

  /** Reduces all ranks' tensors into the root's. The others are unchanged. */
  public void reduce(Tensor tensor, ReduceOp op, int root) {
    make(Kind.REDUCE, null, tensor, op, root, 0);
  }

  /**
   * Reduces all ranks' inputs into the root's output.
   *
   * @param out of the input's type and count on the root, where it may be the input; ignored
   *     elsewhere
   */
  public void reduce(Tensor in, @Nullable Tensor out, ReduceOp op, int root) {
    make(Kind.REDUCE, given(in, "the input"), out, op, root, 0);
  }

  /** Reduces all ranks' tensors into each of them. Every rank gets the same bits. */
  public void allReduce(Tensor tensor, ReduceOp op) {
    make(Kind.ALL_REDUCE, null, tensor, op, 0, 0);
  }

  /** Reduces all ranks' inputs into each one's output, which may be its input. */
  public void allReduce(Tensor in, Tensor out, ReduceOp op) {
    make(Kind.ALL_REDUCE, given(in, "the input"), out, op, 0, 0);
  }

  /** Returns the reduction of all ranks' values, as of FLOAT64 tensors of one element. */
  public double allReduce(double value, ReduceOp op) {
    try {
      return call(exchange -> session.numbers().allReduce(value, op, exchange));
    } catch (Error e) {
      session.abort(e);
      throw e;
    }
  }

  /** Returns the reduction of all ranks' values, as of INT64 tensors of one element. */
  public long allReduce(long value, ReduceOp op) {
    try {
      return call(exchange -> session.numbers().allReduce(value, op, exchange));
    } catch (Error e) {
      session.abort(e);
      throw e;
    }
  }

  /** As {@link #allReduce(Tensor, ReduceOp)}, of what {@link #wrap(ArrayRange)} gives. */
  public void allReduce(ArrayRange values, ReduceOp op) {
    allReduce(wrapForCall(values), op);
  }

  /** As {@link #allReduce(Tensor, ReduceOp)} of a FLOAT32 tensor. */
  public void allReduce(float[] values, ReduceOp op) {
    allReduceWhole(values, DType.FLOAT32, given(values, "the array").length, op);
  }

  /** As {@link #allReduce(Tensor, ReduceOp)} of a FLOAT64 tensor. */
  public void allReduce(double[] values, ReduceOp op) {
    allReduceWhole(values, DType.FLOAT64, given(values, "the array").length, op);
  }

  /** As {@link #allReduce(Tensor, ReduceOp)} of an INT32 tensor. */
  public void allReduce(int[] values, ReduceOp op) {
    allReduceWhole(values, DType.INT32, given(values, "the array").length, op);
  }

  /** As {@link #allReduce(Tensor, ReduceOp)} of an INT64 tensor. */
  public void allReduce(long[] values, ReduceOp op) {
    allReduceWhole(values, DType.INT64, given(values, "the array").length, op);
  }

  /** Gives rank r the reduction of the tensors of ranks 0 to r. AVG is refused. */
  public void scan(Tensor tensor, ReduceOp op) {
    make(Kind.SCAN, null, tensor, op, 0, 0);
  }

  /**
   * Gives rank r the reduction of the tensors of ranks 0 to r - 1. Rank 0 gets the identity, such
   * as 0 for SUM and the type's greatest value, or infinity, for MIN. AVG is refused.
   */
  public void exclusiveScan(Tensor tensor, ReduceOp op) {
    make(Kind.EXCLUSIVE_SCAN, null, tensor, op, 0, 0);
  }

  /**
   * Joins all ranks' inputs, in rank order, in the root's output.
   *
   * @param out {@code size() * in.count()} elements on the root; ignored elsewhere
   */
  public void gather(Tensor in, @Nullable Tensor out, int root) {
    make(Kind.GATHER, in, out, null, root, 0);
  }

  /**
   * Gives rank i the i-th block of the root's input.
   *
   * @param in {@code size() * out.count()} elements on the root; ignored elsewhere
   */
  public void scatter(@Nullable Tensor in, Tensor out, int root) {
    make(Kind.SCATTER, in, out, null, root, 0);
  }

  /** Joins all ranks' inputs, in rank order, in an output {@code size()} times as long. */
  public void allGather(Tensor in, Tensor out) {
    make(Kind.ALL_GATHER, in, out, null, 0, 0);
  }

  /** As {@link #allGather(Tensor, Tensor)}, of what {@link #wrap(ArrayRange)} gives. */
  public void allGather(ArrayRange in, ArrayRange out) {
    allGather(wrapForCall(given(in, "the input")), wrapForCall(given(out, "the output")));
  }

  /** Reduces all ranks' inputs, and gives rank i the i-th of {@code size()} equal blocks. */
  public void reduceScatter(Tensor in, Tensor out, ReduceOp op) {
    make(Kind.REDUCE_SCATTER, in, out, op, 0, 0);
  }

  /** Sends block j of rank i's input to block i of rank j's output. All blocks are equal. */
  public void allToAll(Tensor in, Tensor out) {
    make(Kind.ALL_TO_ALL, in, out, null, 0, 0);
  }

  /** Returns this group's operations on objects that the codec turns into bytes. */
  public <T> ObjectChannel<T> objects(Codec<T> codec) {
    return new ObjectChannel<>(this, given(codec, "the codec"));
  }

  /** Runs an operation, and returns its result: a receipt, or null. */
  @SuppressWarnings({"unchecked", "NullAway"}) // Op's factories pair each call with its result.
  public <R> R run(Op<R> op) {
    Call call = given(op, "the operation").call();
    if (call != null) {
      return (R) runAlone(call);
    }
    String barrierName = op.barrierName();
    if (barrierName != null) {
      session().barrier(barrierName, timeout());
      return null;
    }
    runSteps(op);
    return null;
  }

  /**
   * Starts an operation, which then progresses by itself. A bad argument is thrown here.
   *
   * <p>The future completes, and its callbacks run, without anyone waiting on it. A callback may
   * block, or call Tutti. Once the future is done, the operation writes nothing more. So whatever
   * ends it early, such as {@code cancel}, {@code complete} or {@code orTimeout}, first aborts the
   * group and waits for the worker. A future that is derived from it promises nothing.
   *
   * <p>A receive is withdrawn instead, and the group lives. If a message has matched it already, it
   * runs to its end, and the future gives its receipt.
   */
  public <R> CompletableFuture<R> submit(Op<R> op) {
    String barrierName = given(op, "the operation").barrierName();
    if (barrierName != null) {
      return session().submitBarrier(barrierName, timeout());
    }
    Call only = op.call();
    if (only != null) {
      return call(exchange -> exchange.<R>submit(only));
    }
    return call(exchange -> start(List.of(op), batch -> batch.<R>submit(exchange)));
  }

  /**
   * Prepares operations for running repeatedly, in this order. It involves no other rank, so like
   * {@link #allocate} it fails no group.
   */
  public Plan plan(Op<?>... ops) {
    return plan(Arrays.asList(given(ops, "the operations")));
  }

  /** As {@link #plan(Op...)}. */
  public Plan plan(List<? extends Op<?>> ops) {
    return start(
        Arguments.allGiven(ops, "the operations"),
        batch -> new Plan(session, batch, timeoutNanos, stream));
  }

  /**
   * Returns a group of these ranks, in this order. Only they call it; one member's k-th call with
   * these ranks meets the others' k-th.
   *
   * <p>Like every derived group, it starts with this group's timeout, and lives until it or the
   * world group is closed.
   */
  public Group subgroup(int... ranks) {
    return derived(session().subgroup(given(ranks, "the ranks").clone(), "", timeout()));
  }

  /** As {@link #subgroup(int...)}, with a name as in {@link #duplicate(String)}. */
  public Group subgroup(String name, int... ranks) {
    return derived(
        session().subgroup(given(ranks, "the ranks").clone(), groupName(name), timeout()));
  }

  /** Returns the group of the ranks with this color, ordered by key and then rank. All call it. */
  public Group split(int color, int key) {
    return derived(session().split(color, key, "", timeout()));
  }

  /** As {@link #split(int, int)}, with a name as in {@link #duplicate(String)}. */
  public Group split(int color, int key, String name) {
    return derived(session().split(color, key, groupName(name), timeout()));
  }

  /** Returns the group of the ranks whose workers are on one host with this one's. All call it. */
  public Group splitByHost() {
    return derived(session().splitByHost(timeout()));
  }

  /** Returns an independent group of the same ranks. All call it. */
  public Group duplicate() {
    return derived(session().duplicate("", timeout()));
  }

  /**
   * As {@link #duplicate()}, with the name by which messages, the status and traces call the new
   * group. All its members give the same one.
   */
  public Group duplicate(String name) {
    return derived(session().duplicate(groupName(name), timeout()));
  }

  /**
   * Gives all its callers one new group, in the old order, also after this one has failed. Their
   * tensors are kept. Ranks that are dead or miss the deadline are left out, and refused from then
   * on. After another death, shrink again.
   */
  public Group shrink() {
    return derived(session().shrink(timeout()));
  }

  /**
   * Waits for every survivor of the job, and for a replacement for each other rank. Gives all of
   * them one new group of the job's full size, each at its world rank; a replacement gets it from
   * {@link Tutti#init}. It works also after this group has failed. Tensors and the store are kept.
   *
   * <p>A rank counts as dead if it has failed or left, or a shrink has left it out; such a one that
   * still lives is failed now. A death during this call is waited out like the first.
   *
   * @throws IllegalStateException unless this is the world group, or one that {@link #shrink} or
   *     this method made from it. The survivors may each call it on another of those.
   * @throws OperationTimeoutException naming the world ranks for which nobody came. The callers may
   *     then try again, or shrink.
   */
  public Group restore() {
    return derived(session().restore(timeout()));
  }

  /**
   * Returns how many of the job's dead ranks have a replacement that waits for {@link #restore}. It
   * asks the coordinator, and gives 0 if that is away. Ranks may get different answers, so have one
   * ask and tell the others.
   */
  public int waitingReplacements() {
    return session().owner().waitingReplacements();
  }

  /** Returns whether this process joined a running job, in the place of one that had ended. */
  public boolean isReplacement() {
    return session.owner().isReplacement();
  }

  /**
   * Returns whether this rank's worker has been asked to stop. The rank should then leave at a good
   * moment, and be replaced. Asking costs next to nothing.
   */
  public boolean isDraining() {
    return session.owner().isDraining();
  }

  /**
   * Returns a view of the same group, each of whose calls may take this long in all. The default is
   * 10 minutes. Closing the view leaves the group open.
   */
  public Group withTimeout(Duration timeout) {
    return new Group(session(), Timeouts.checked(timeout), true, stream);
  }

  /**
   * Returns a view of the same group, whose calls start after the work that is already on a CUDA
   * stream. Later work there starts after them, even if they fail. Closing the view leaves the
   * group open.
   *
   * <p>The calling thread waits until each call is over, in {@link #submit} too. So join calls that
   * need each other with {@link Op#all}.
   *
   * @param stream a {@code CUstream} or {@code cudaStream_t} of a GPU's primary context, which must
   *     outlive the view's calls. 0 is the default stream of this thread's current GPU.
   * @throws IllegalStateException if the rank's worker is not embedded in this JVM
   */
  public Group onStream(long stream) {
    return new Group(session, timeout(), true, session().guard().onStream(stream));
  }

  /**
   * Fails the group on every member, with a {@link RankFailedException} that names this rank and
   * the cause. Does nothing to a group that has already failed or is closed.
   */
  public void abort(Throwable cause) {
    session.abort(given(cause, "the cause"));
  }

  /**
   * Leaves the group, after delivering what its finished calls sent. Members that still need this
   * rank get a {@link RankFailedException}. Closing the world group also closes the rank's other
   * groups and its tensors, and leaves the job.
   *
   * @throws MismatchException if there was one that no call has reported
   */
  @Override
  public void close() {
    if (view) {
      viewClosed = true;
    } else {
      session.close();
    }
  }

  @Override
  public String toString() {
    return session.toString();
  }

  GroupSession session() {
    if (viewClosed || session.isClosed()) {
      throw new IllegalStateException((viewClosed ? "this view of " : "") + this + " is closed");
    }
    return session;
  }

  /** Makes one public call that involves other ranks. What it throws fails the group. */
  <T extends @Nullable Object> T call(Function<Exchange, T> body) {
    return session().guard().call(timeoutNanos, stream, body);
  }

  /** As {@link #call}, without a result. */
  void perform(Consumer<Exchange> body) {
    session().guard().run(timeoutNanos, stream, body);
  }

  @CanIgnoreReturnValue
  private @Nullable Receipt make(
      Kind kind,
      @Nullable Tensor in,
      @Nullable Tensor out,
      @Nullable ReduceOp op,
      int peer,
      int tag) {
    return make(kind, in, out, op, peer, tag, 0);
  }

  /** Makes the {@link Op} itself, so that even a heap too full to describe a call is noticed. */
  private @Nullable Receipt make(
      Kind kind,
      @Nullable Tensor in,
      @Nullable Tensor out,
      @Nullable ReduceOp op,
      int peer,
      int tag,
      int source) {
    Call call;
    try {
      call = requireNonNull(Op.of(kind, in, out, op, peer, tag, source).call());
    } catch (Error e) {
      session.abort(e);
      throw e;
    }
    return runAlone(call);
  }

  private Tensor wrapForCall(ArrayRange values) {
    try {
      return wrap(values);
    } catch (Error e) {
      session.abort(e);
      throw e;
    }
  }

  private void allReduceWhole(Object array, DType type, int count, ReduceOp op) {
    if (stream == null) {
      session().guard().allReduce(array, type, count, op, timeoutNanos);
    } else {
      allReduce(wrapForCall(new ArrayRange(array, type, 0, count)), op);
    }
  }

  private @Nullable Receipt runAlone(Call call) {
    return stream == null
        ? session().guard().run(call, timeoutNanos)
        : call(exchange -> exchange.run(call));
  }

  private void runSteps(Op<?> op) {
    perform(
        exchange -> {
          try (CallBatch batch = new CallBatch(session)) {
            op.addTo(batch);
            batch.run(exchange);
          }
        });
  }

  private static String groupName(String name) {
    return Arguments.name(name, "the group's name");
  }

  private Duration timeout() {
    return Duration.ofNanos(timeoutNanos);
  }

  private Group derived(GroupSession child) {
    return new Group(child, timeout());
  }

  /** Builds a program, and hands it to an owner that will close it. */
  private <T> T start(List<Op<?>> ops, Function<CallBatch, T> owner) {
    CallBatch batch = new CallBatch(session());
    try {
      ops.forEach(op -> op.addTo(batch));
      return owner.apply(batch);
    } catch (Throwable thrown) {
      batch.close();
      throw thrown;
    }
  }
}
