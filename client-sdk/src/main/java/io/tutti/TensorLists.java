package io.tutti;

import static io.tutti.Arguments.given;

import io.tutti.internal.client.session.CallBatch;
import io.tutti.internal.client.session.Packing;
import io.tutti.internal.client.session.Spans;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Operations on several tensors of each rank. Like any {@link Op}, they can be run, submitted or
 * planned. Tensors that are written must not overlap.
 *
 * <p>{@link #gather}, {@link #scatter}, {@link #allGather}, {@link #reduceScatter} and {@link
 * #allToAll} take lists with a tensor for each rank. Those have one type, and may differ in shape,
 * length and device. Each must agree with the tensor that it meets on the other rank, or else every
 * rank gets a {@link MismatchException}. A rank's own input may be its own output.
 *
 * <p><i>Replicas</i> are tensors of one type and count, on any of the rank's devices: for example,
 * a copy of a model's weights on each GPU.
 */
public final class TensorLists {
  private TensorLists() {}

  /**
   * Copies rank i's input into the root's i-th output.
   *
   * @param out ignored except on the root
   */
  public static Op<Void> gather(Tensor in, @Nullable List<Tensor> out, int root) {
    Span own = given(in, "the input").span();
    List<Span> all = out == null ? null : spans(out, "the list of outputs");
    return new Op<>(batch -> new ListCollective(batch, Kind.GATHER).gather(own, all, root));
  }

  /**
   * Copies the root's i-th input into rank i's output.
   *
   * @param in ignored except on the root
   */
  public static Op<Void> scatter(@Nullable List<Tensor> in, Tensor out, int root) {
    List<Span> all = in == null ? null : spans(in, "the list of inputs");
    Span own = given(out, "the output").span();
    return new Op<>(batch -> new ListCollective(batch, Kind.SCATTER).scatter(all, own, root));
  }

  /** Copies rank i's input into every rank's i-th output. */
  public static Op<Void> allGather(Tensor in, List<Tensor> out) {
    Span own = given(in, "the input").span();
    List<Span> all = spans(out, "the list of outputs");
    return new Op<>(batch -> new ListCollective(batch, Kind.ALL_GATHER).allGather(own, all));
  }

  /** Reduces all ranks' i-th inputs, in rank order, into rank i's output. */
  public static Op<Void> reduceScatter(List<Tensor> in, Tensor out, ReduceOp op) {
    List<Span> all = spans(in, "the list of inputs");
    Span own = given(out, "the output").span();
    CallChecks.checkReduction("reduceScatter", own.type(), op);
    return new Op<>(
        batch -> new ListCollective(batch, Kind.REDUCE_SCATTER).reduceScatter(all, own, op));
  }

  /** Copies rank i's j-th input into rank j's i-th output. */
  public static Op<Void> allToAll(List<Tensor> in, List<Tensor> out) {
    List<Span> sent = spans(in, "the list of inputs");
    List<Span> received = spans(out, "the list of outputs");
    return new Op<>(batch -> new ListCollective(batch, Kind.ALL_TO_ALL).allToAll(sent, received));
  }

  /** Copies the root's first replica into every replica of every rank. */
  public static Op<Void> broadcastReplicas(List<Tensor> replicas, int root) {
    List<Span> spans = replicaSpans("broadcastReplicas", replicas);
    return new Op<>(
        batch -> {
          batch.add(new Call(Kind.BROADCAST, null, spans.get(0), null, root, 0));
          spread(batch, spans);
        });
  }

  /**
   * Reduces all replicas of all ranks into every one of them. Each rank folds its own in order, and
   * then the ranks fold; 16-bit floats still round only once. AVG divides by the number of replicas
   * in the whole group. Every rank must have as many as the others.
   */
  public static Op<Void> allReduceReplicas(List<Tensor> replicas, ReduceOp op) {
    List<Span> spans = replicaSpans("allReduceReplicas", replicas);
    CallChecks.checkReduction("allReduceReplicas", spans.get(0).type(), op);
    return new Op<>(batch -> addReplicaReduction(batch, spans, op));
  }

  /**
   * Allreduces each tensor with its counterparts on the other ranks, in one collective for each
   * type among them. For many small tensors, that is much quicker than one each.
   */
  public static Op<Void> allReduceCoalesced(List<Tensor> tensors, ReduceOp op) {
    List<Span> spans = disjointSpans("allReduceCoalesced", tensors);
    spans.forEach(span -> CallChecks.checkReduction("allReduceCoalesced", span.type(), op));
    return new Op<>(batch -> Packing.reduce(batch, spans, spans, op, Packing.EVERY_RANK));
  }

  private static void addReplicaReduction(CallBatch batch, List<Span> replicas, ReduceOp op) {
    Span first = replicas.get(0);
    boolean average = op == ReduceOp.AVG;
    DType wide = foldingType(first.type(), average);
    if (wide != first.type() || average) {
      // The fold below hides the type, AVG and the number of replicas, on which the ranks must
      // agree. This call of one element a replica shows all three to the usual comparison.
      Span witness = batch.scratch(Device.cpu(), first.type(), replicas.size());
      batch.add(new Call(Kind.ALL_REDUCE, null, witness, op, 0, 0));
    }
    int divisor = average ? Math.multiplyExact(batch.groupSize(), replicas.size()) : 1;
    if (average && first.type() == DType.INT64) {
      addLongMean(batch, replicas, divisor);
    } else {
      addFold(batch, replicas, wide, average ? ReduceOp.SUM : op, divisor);
    }
    spread(batch, replicas);
  }

  /** Folds all ranks' replicas in the wide type, and divides the result into the first. */
  private static void addFold(
      CallBatch batch, List<Span> replicas, DType wide, ReduceOp step, int divisor) {
    Span first = replicas.get(0);
    boolean widened = wide != first.type();
    Span total = widened ? scratchLike(batch, first, wide) : first;
    if (widened) {
      batch.add(convert(first, total, 1));
    }
    Span converted = widened && replicas.size() > 1 ? scratchLike(batch, first, wide) : null;
    forEachOther(
        batch,
        replicas,
        replica -> {
          if (converted != null) {
            batch.add(convert(replica, converted, 1));
          }
          batch.add(combine(total, step, converted != null ? converted : replica));
        });
    batch.add(new Call(Kind.ALL_REDUCE, null, total.withShape(first.shape()), step, 0, 0));
    if (widened || divisor > 1) {
      batch.add(convert(total, first, divisor));
    }
  }

  /**
   * Leaves the true mean of n INT64s in the first replica, though their sum wraps.
   *
   * <p>The sum of the values' quotients by n cannot wrap, and is within n of the mean. Moved n
   * toward zero, that base falls short of it. So {@code sum - n * base} is small enough to come out
   * right, and has the mean's sign: {@code base + (sum - n * base) / n} truncates as it should.
   */
  private static void addLongMean(CallBatch batch, List<Span> replicas, int n) {
    Span sum = replicas.get(0);
    Span base = scratchLike(batch, sum, DType.INT64);
    Span term = scratchLike(batch, sum, DType.INT64);
    batch.add(convert(sum, base, n));
    forEachOther(
        batch,
        replicas,
        replica -> {
          batch.add(convert(replica, term, n));
          batch.add(combine(base, ReduceOp.SUM, term));
          batch.add(combine(sum, ReduceOp.SUM, replica));
        });
    batch.add(new Call(Kind.ALL_REDUCE, null, sum, ReduceOp.SUM, 0, 0));
    batch.add(new Call(Kind.ALL_REDUCE, null, base, ReduceOp.SUM, 0, 0));

    // max(base, n) + min(base, -n) is n nearer to zero, and does not pass it.
    Span minusN = constantLike(batch, sum, -n);
    batch.copy(base, term);
    batch.add(combine(base, ReduceOp.MAX, constantLike(batch, sum, n)));
    batch.add(combine(term, ReduceOp.MIN, minusN));
    batch.add(combine(base, ReduceOp.SUM, term));

    batch.copy(base, term);
    batch.add(combine(term, ReduceOp.PRODUCT, minusN));
    batch.add(combine(sum, ReduceOp.SUM, term));
    batch.add(convert(sum, sum, n));
    batch.add(combine(sum, ReduceOp.SUM, base));
  }

  /** Passes on each replica after the first, once it has been brought to the first's device. */
  private static void forEachOther(CallBatch batch, List<Span> replicas, Consumer<Span> action) {
    Span first = replicas.get(0);
    Span fetched = null;
    for (Span replica : replicas.subList(1, replicas.size())) {
      if (replica.buffer().device().equals(first.buffer().device())) {
        action.accept(replica);
      } else {
        fetched = fetched != null ? fetched : scratchLike(batch, first, first.type());
        batch.copy(replica, fetched);
        action.accept(fetched);
      }
    }
  }

  private static Span scratchLike(CallBatch batch, Span model, DType type) {
    return batch.scratch(model.buffer().device(), type, model.count());
  }

  private static Span constantLike(CallBatch batch, Span model, long value) {
    Span constant = scratchLike(batch, model, DType.INT64);
    constant.buffer().fill(constant.offset(), constant.count(), Long.BYTES, value);
    return constant;
  }

  private static Call combine(Span total, ReduceOp op, Span operand) {
    return new Call(Kind.COMBINE, operand, total, op, 0, 0);
  }

  private static DType foldingType(DType type, boolean average) {
    if (CallChecks.isHalf(type)) {
      return DType.FLOAT32;
    }
    return average && !CallChecks.isFloat(type) ? DType.INT64 : type;
  }

  private static Call convert(Span from, Span to, int divisor) {
    return new Call(Kind.CONVERT, from, to, null, 0, divisor);
  }

  private static void spread(CallBatch batch, List<Span> replicas) {
    replicas.subList(1, replicas.size()).forEach(other -> batch.copy(replicas.get(0), other));
  }

  private static List<Span> replicaSpans(String operation, List<Tensor> replicas) {
    List<Span> spans = disjointSpans(operation, replicas);
    if (spans.isEmpty()) {
      throw new IllegalArgumentException(operation + ": there are no replicas");
    }
    Tensor first = replicas.get(0);
    for (Tensor replica : replicas) {
      if (replica.dtype() != first.dtype() || replica.count() != first.count()) {
        throw new IllegalArgumentException(
            operation + ": the replicas differ in type or count: " + first + " and " + replica);
      }
    }
    return spans;
  }

  private static List<Span> disjointSpans(String operation, List<Tensor> tensors) {
    List<Span> spans = spans(tensors, "the list of tensors");
    Spans.checkDisjoint(operation, spans);
    return spans;
  }

  private static List<Span> spans(List<Tensor> tensors, String name) {
    return Arguments.allGiven(tensors, name).stream().map(Tensor::span).toList();
  }
}
