package io.tutti;

import static io.tutti.Arguments.given;
import static io.tutti.internal.client.session.Packing.EVERY_RANK;

import com.google.common.primitives.Longs;
import io.tutti.internal.client.session.CallBatch;
import io.tutti.internal.client.session.Guard.Exchange;
import io.tutti.internal.client.session.Packing;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.Span;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Maps and lists of tensors, nested up to 64 deep, and the collectives on them. Keys are strings,
 * and match whatever their insertion order.
 *
 * <pre>{@code
 * Nested batch = Nested.of(Map.of("loss", loss, "layers", List.of(first, second)));
 * try (Nested mean = batch.allReduce(world, ReduceOp.AVG)) {
 *   float[] values = mean.tensor("layers", 1).toFloatArray();
 * }
 * }</pre>
 *
 * <p>A collective leaves its input unchanged. Its result has the same structure and new tensors,
 * each on its input's device, which closing the result frees. Leaves of one type travel together.
 * If the ranks' structures differ, all get a {@link MismatchException} that names the path.
 */
public final class Nested implements AutoCloseable {
  private final TensorTree tree;
  private final List<Tensor> leaves;
  private final boolean ownsLeaves;

  private Nested(TensorTree tree, boolean ownsLeaves) {
    this.tree = tree;
    this.leaves = tree.leaves();
    this.ownsLeaves = ownsLeaves;
  }

  /** Copies the structure of a map, whose values are tensors, maps or lists. Shares the tensors. */
  public static Nested of(Map<String, ?> map) {
    return new Nested(new TensorTree(given(map, "the map")), false);
  }

  /** Copies the structure of a list, whose items are tensors, maps or lists. Shares the tensors. */
  public static Nested of(List<?> list) {
    return new Nested(new TensorTree(given(list, "the list")), false);
  }

  /** Returns the structure, as unmodifiable maps (sorted by key) and lists. */
  public Object value() {
    return tree.root();
  }

  /** Returns the tensor at a path of strings, for maps, and integers, for lists. */
  public Tensor tensor(Object... path) {
    Object node = tree.root();
    for (Object step : given(path, "the path")) {
      if (node instanceof Map<?, ?> map && step instanceof String key) {
        node = map.get(key);
      } else if (node instanceof List<?> list && step instanceof Integer index) {
        node = index >= 0 && index < list.size() ? list.get(index) : null;
      } else {
        node = null;
      }
    }
    if (node instanceof Tensor tensor) {
      return tensor;
    }
    throw new IllegalArgumentException("there is no tensor at " + Arrays.toString(path));
  }

  /** Reduces leaf by leaf, for every rank. */
  public Nested allReduce(Group group, ReduceOp op) {
    return given(group, "the group").call(exchange -> reduceTo(group, exchange, op, EVERY_RANK));
  }

  /** Reduces leaf by leaf, for the root. Returns null on the other ranks. */
  public @Nullable Nested reduce(Group group, ReduceOp op, int root) {
    return forRoot("reduce", group, root, exchange -> reduceTo(group, exchange, op, root));
  }

  /** Gives each leaf a new leading axis, with an entry from each rank in order, for every rank. */
  public Nested stack(Group group) {
    return given(group, "the group").call(exchange -> stackTo(group, exchange, EVERY_RANK));
  }

  /** As {@link #stack(Group)}, for the root. Returns null on the other ranks. */
  public @Nullable Nested stack(Group group, int root) {
    return forRoot("stack", group, root, exchange -> stackTo(group, exchange, root));
  }

  /** Joins each leaf along axis 0, whose length may differ between ranks, for every rank. */
  public Nested cat(Group group) {
    return given(group, "the group").call(exchange -> catTo(group, exchange, EVERY_RANK));
  }

  /** As {@link #cat(Group)}, for the root. Returns null on the other ranks. */
  public @Nullable Nested cat(Group group, int root) {
    return forRoot("cat", group, root, exchange -> catTo(group, exchange, root));
  }

  /** Closes the tensors, if a collective made them. Those given to {@code of} stay open. */
  @Override
  public void close() {
    if (ownsLeaves) {
      leaves.forEach(Tensor::close);
    }
  }

  @Override
  public String toString() {
    return tree.root().toString();
  }

  private interface Transfer {
    void addTo(CallBatch batch, List<Span> in, List<Span> out);
  }

  private Nested reduceTo(Group group, Exchange exchange, ReduceOp op, int root) {
    Map<String, String> paths =
        tree.describe(
            leaf -> {
              CallChecks.checkReduction("reduce", leaf.dtype(), op);
              return describe(leaf);
            });
    agree(group, exchange, "reduce by " + op, root, paths);
    return transfer(
        group,
        exchange,
        root,
        leaf -> leaves.get(leaf).shape(),
        (batch, in, out) -> Packing.reduce(batch, in, out, op, root));
  }

  private Nested stackTo(Group group, Exchange exchange, int root) {
    agree(group, exchange, "stack", root, tree.describe(Nested::describe));
    Packing.Counts counts = (rank, leaf) -> leaves.get(leaf).count();
    return transfer(
        group,
        exchange,
        root,
        leaf -> Longs.concat(new long[] {group.size()}, leaves.get(leaf).shape()),
        (batch, in, out) -> Packing.gather(batch, in, out, counts, root));
  }

  private Nested catTo(Group group, Exchange exchange, int root) {
    agree(
        group,
        exchange,
        "cat",
        root,
        tree.describe(leaf -> "rows of " + describe(leaf, rowShape(leaf))));
    long[] ownRows = leaves.stream().mapToLong(leaf -> leaf.shape()[0]).toArray();
    long[] allRows = new long[Math.multiplyExact(ownRows.length, group.size())];
    exchange.run(ArrayRange.of(ownRows).allGatherInto(ArrayRange.of(allRows)));
    Packing.Counts rows = (rank, leaf) -> allRows[rank * ownRows.length + leaf];
    long[] rowCounts =
        leaves.stream().mapToLong(leaf -> Tensor.countOf(leaf.dtype(), rowShape(leaf))).toArray();
    Packing.Counts counts = (rank, leaf) -> rows.of(rank, leaf) * rowCounts[leaf];
    return transfer(
        group,
        exchange,
        root,
        leaf -> {
          long[] shape = leaves.get(leaf).shape();
          shape[0] = IntStream.range(0, group.size()).mapToLong(rank -> rows.of(rank, leaf)).sum();
          return shape;
        },
        (batch, in, out) -> Packing.gather(batch, in, out, counts, root));
  }

  private void agree(
      Group group, Exchange exchange, String operation, int root, Map<String, String> paths) {
    leaves.forEach(leaf -> leaf.checkBelongsTo(group));
    String receivers = root == EVERY_RANK ? "every rank" : "rank " + root;
    Structures.agree(group, exchange, "nested " + operation + " for " + receivers, paths);
  }

  /** Returns the result, or this on a rank that gets none. */
  private Nested transfer(
      Group group, Exchange exchange, int root, IntFunction<long[]> shapes, Transfer transfer) {
    boolean receiving = root == EVERY_RANK || root == group.rank();
    List<Tensor> results = new ArrayList<>();
    try (CallBatch batch = new CallBatch(group.session())) {
      for (int index = 0; receiving && index < leaves.size(); index++) {
        Tensor leaf = leaves.get(index);
        results.add(group.allocate(leaf.device(), leaf.dtype(), shapes.apply(index)));
      }
      transfer.addTo(batch, spans(leaves), spans(results));
      batch.run(exchange);
      return receiving ? new Nested(tree.withLeaves(results), true) : this;
    } catch (Throwable thrown) {
      results.forEach(Tensor::close);
      throw thrown;
    }
  }

  private static List<Span> spans(List<Tensor> tensors) {
    return tensors.stream().map(Tensor::span).toList();
  }

  private static long[] rowShape(Tensor leaf) {
    long[] shape = leaf.shape();
    if (shape.length == 0) {
      throw new IllegalArgumentException("cat: a tensor with no dimensions has no axis 0");
    }
    return Arrays.copyOfRange(shape, 1, shape.length);
  }

  private static String describe(Tensor leaf) {
    return describe(leaf, leaf.shape());
  }

  private static String describe(Tensor leaf, long[] shape) {
    return leaf.dtype() + Arrays.toString(shape);
  }

  private static @Nullable Nested forRoot(
      String operation, Group group, int root, Function<Exchange, Nested> steps) {
    CallChecks.checkRank(operation, "root", root, given(group, "the group").size());
    Nested result = group.call(steps);
    return group.rank() == root ? result : null;
  }
}
