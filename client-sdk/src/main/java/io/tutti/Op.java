package io.tutti;

import static io.tutti.Tensor.spanOf;

import io.tutti.internal.client.session.CallBatch;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * An operation and its arguments, to pass to {@link Group#run}, {@link Group#submit} or {@link
 * Group#plan}, which check them. It is immutable, and may be used any number of times.
 *
 * <p>{@link Uneven} and {@link TensorLists} make further operations.
 *
 * @param <R> the result: a {@link Receipt} for a receive or a {@code sendRecv}, otherwise {@link
 *     Void}
 */
@SuppressWarnings("UnusedTypeParameter") // It types what Group.run and Group.submit return.
public final class Op<R> {
  private static final Op<Void> BARRIER = of(Kind.BARRIER, null, null, null, 0, 0);

  // Exactly one of the three is set.
  private final @Nullable Call call;
  private final @Nullable Consumer<CallBatch> steps;
  private final @Nullable String barrierName;

  Op(Call call) {
    this(call, null, null);
  }

  /** Creates an operation made of several calls, which may need scratch memory. */
  Op(Consumer<CallBatch> steps) {
    this(null, steps, null);
  }

  private Op(
      @Nullable Call call, @Nullable Consumer<CallBatch> steps, @Nullable String barrierName) {
    this.call = call;
    this.steps = steps;
    this.barrierName = barrierName;
  }

  /** See {@link Group#send}. */
  public static Op<Void> send(Tensor tensor, int to, int tag) {
    return of(Kind.SEND, tensor, null, null, to, tag);
  }

  /** See {@link Group#recv}. */
  public static Op<Receipt> recv(Tensor tensor, int from, int tag) {
    return of(Kind.RECV, null, tensor, null, from, tag);
  }

  /** See {@link Group#sendRecv}. */
  public static Op<Receipt> sendRecv(
      @Nullable Tensor in, int to, @Nullable Tensor out, int from, int tag) {
    return of(Kind.SEND_RECV, in, out, null, to, tag, from);
  }

  /**
   * Starts the operations in order, runs them side by side, and ends when all have. It gives no
   * receipts. Its collectives take turns, as submitted ones do. Any other part may share only
   * memory that no part writes. It holds at most 4,096 parts, and no named barrier.
   */
  public static Op<Void> all(Op<?>... ops) {
    return all(Arrays.asList(Arguments.given(ops, "the operations")));
  }

  /** As {@link #all(Op...)}. */
  public static Op<Void> all(List<? extends Op<?>> ops) {
    List<List<Call>> parts = new ArrayList<>(Arguments.given(ops, "the operations").size());
    for (Op<?> op : ops) {
      Call only = Arguments.given(op, "one of the operations").call;
      if (only == null) {
        return inSteps(Arguments.allGiven(ops, "the operations"));
      }
      parts.add(List.of(only));
    }
    return new Op<>(Call.all(parts));
  }

  private static Op<Void> inSteps(List<Op<?>> ops) {
    List<Consumer<CallBatch>> adders =
        ops.stream().<Consumer<CallBatch>>map(op -> op::addTo).toList();
    return new Op<>(batch -> batch.addSideBySide(adders));
  }

  /** See {@link Group#barrier()}. */
  public static Op<Void> barrier() {
    return BARRIER;
  }

  /**
   * See {@link Group#barrier(String)}. Neither a plan nor {@link #all} can hold it, since no worker
   * runs it.
   */
  public static Op<Void> barrier(String name) {
    return new Op<>(null, null, Arguments.name(name, "the barrier's name"));
  }

  /** See {@link Group#broadcast(Tensor, int)}. */
  public static Op<Void> broadcast(Tensor tensor, int root) {
    return of(Kind.BROADCAST, null, tensor, null, root, 0);
  }

  /** See {@link Group#reduce(Tensor, ReduceOp, int)}. */
  public static Op<Void> reduce(Tensor tensor, ReduceOp op, int root) {
    return of(Kind.REDUCE, null, tensor, op, root, 0);
  }

  /** See {@link Group#reduce(Tensor, Tensor, ReduceOp, int)}. */
  public static Op<Void> reduce(Tensor in, @Nullable Tensor out, ReduceOp op, int root) {
    return of(Kind.REDUCE, Arguments.given(in, "the input"), out, op, root, 0);
  }

  /** See {@link Group#allReduce(Tensor, Tensor, ReduceOp)}. */
  public static Op<Void> allReduce(Tensor in, Tensor out, ReduceOp op) {
    return of(Kind.ALL_REDUCE, Arguments.given(in, "the input"), out, op, 0, 0);
  }

  /** See {@link Group#allReduce(Tensor, ReduceOp)}. */
  public static Op<Void> allReduce(Tensor tensor, ReduceOp op) {
    return of(Kind.ALL_REDUCE, null, tensor, op, 0, 0);
  }

  /** See {@link Group#allReduce(float[], ReduceOp)}. */
  public static Op<Void> allReduce(float[] values, ReduceOp op) {
    return allReduce(ArrayRange.of(values), op);
  }

  /** See {@link Group#allReduce(double[], ReduceOp)}. */
  public static Op<Void> allReduce(double[] values, ReduceOp op) {
    return allReduce(ArrayRange.of(values), op);
  }

  /** See {@link Group#allReduce(int[], ReduceOp)}. */
  public static Op<Void> allReduce(int[] values, ReduceOp op) {
    return allReduce(ArrayRange.of(values), op);
  }

  /** See {@link Group#allReduce(long[], ReduceOp)}. */
  public static Op<Void> allReduce(long[] values, ReduceOp op) {
    return allReduce(ArrayRange.of(values), op);
  }

  /** See {@link Group#scan}. */
  public static Op<Void> scan(Tensor tensor, ReduceOp op) {
    return of(Kind.SCAN, null, tensor, op, 0, 0);
  }

  /** See {@link Group#exclusiveScan}. */
  public static Op<Void> exclusiveScan(Tensor tensor, ReduceOp op) {
    return of(Kind.EXCLUSIVE_SCAN, null, tensor, op, 0, 0);
  }

  /** See {@link Group#gather}. */
  public static Op<Void> gather(Tensor in, @Nullable Tensor out, int root) {
    return of(Kind.GATHER, in, out, null, root, 0);
  }

  /** See {@link Group#scatter}. */
  public static Op<Void> scatter(@Nullable Tensor in, Tensor out, int root) {
    return of(Kind.SCATTER, in, out, null, root, 0);
  }

  /** See {@link Group#allGather(Tensor, Tensor)}. */
  public static Op<Void> allGather(Tensor in, Tensor out) {
    return of(Kind.ALL_GATHER, in, out, null, 0, 0);
  }

  /** See {@link Group#reduceScatter}. */
  public static Op<Void> reduceScatter(Tensor in, Tensor out, ReduceOp op) {
    return of(Kind.REDUCE_SCATTER, in, out, op, 0, 0);
  }

  /** See {@link Group#allToAll}. */
  public static Op<Void> allToAll(Tensor in, Tensor out) {
    return of(Kind.ALL_TO_ALL, in, out, null, 0, 0);
  }

  /** Copies within a rank, between tensors of one type and count on any of its devices. */
  public static Op<Void> copy(Tensor from, Tensor to) {
    return of(Kind.COPY, from, to, null, 0, 0);
  }

  /** Returns the one call that this is, or null if it takes several. */
  @Nullable Call call() {
    return call;
  }

  /** Returns the name, if this is a barrier that the coordinator holds. */
  @Nullable String barrierName() {
    return barrierName;
  }

  void addTo(CallBatch batch) {
    if (call != null) {
      batch.add(call);
    } else if (steps != null) {
      steps.accept(batch);
    } else {
      throw new IllegalArgumentException(
          "the coordinator holds barrier(\"%s\"), so no plan or Op.all can: use Op.barrier()"
              .formatted(barrierName));
    }
  }

  private static Op<Void> allReduce(ArrayRange values, ReduceOp op) {
    return new Op<>(new Call(Kind.ALL_REDUCE, null, values.span(), op, 0, 0));
  }

  private static <R> Op<R> of(
      Kind kind,
      @Nullable Tensor in,
      @Nullable Tensor out,
      @Nullable ReduceOp reduction,
      int peer,
      int tag) {
    return of(kind, in, out, reduction, peer, tag, 0);
  }

  @SuppressWarnings("unchecked") // Operations of one kind have one type of result.
  static <R> Op<R> of(
      Kind kind,
      @Nullable Tensor in,
      @Nullable Tensor out,
      @Nullable ReduceOp reduction,
      int peer,
      int tag,
      int source) {
    Span from = spanOf(in);
    Span to = spanOf(out);
    LatestOp latest = out != null ? out.asOutput : in != null ? in.asInput : null;
    Op<?> known =
        latest == null ? null : latest.ifSame(kind, from, to, reduction, peer, tag, source);
    if (known != null) {
      return (Op<R>) known;
    }
    Op<R> op =
        new Op<>(new Call(kind, from, to, reduction, peer, tag, null, null, source, List.of()));
    LatestOp next = latest == null ? LatestOp.NONE : new LatestOp(op);
    if (out != null) {
      out.asOutput = next;
    } else if (in != null) {
      in.asInput = next;
    }
    return op;
  }
}
