package io.tutti;

import static io.tutti.Arguments.given;
import static io.tutti.Tensor.spanOf;

import io.tutti.internal.client.session.Guard.Exchange;
import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.Guise;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Shapes;
import io.tutti.internal.spi.Span;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Collectives in which the ranks' blocks differ in length. Blocks lie end to end in rank order, and
 * may be empty.
 *
 * <pre>{@code
 * world.run(Uneven.allGather(mine, all, new long[] {2, 0, 3}));
 * }</pre>
 *
 * <p>Counts are in elements, one for each rank. Except in an all-to-all, every rank gives the same
 * counts, whether or not it is the root.
 */
public final class Uneven {
  private Uneven() {}

  /** As {@link Group#gather}, where rank i gives {@code counts[i]} elements. */
  public static Op<Void> gather(Tensor in, @Nullable Tensor out, long[] counts, int root) {
    return new Op<>(gathering(Kind.GATHER, in, out, blocks(counts), root));
  }

  /**
   * Gathers tensors of one type where each rank knows only its own length. It takes two
   * collectives.
   *
   * @return on the root, a new tensor on the input's device, with the counts; elsewhere null
   */
  public static @Nullable Gathered gather(Group group, Tensor in, int root) {
    CallChecks.checkRank("gather", "root", root, given(group, "the group").size());
    return group.<@Nullable Gathered>call(
        exchange -> {
          if (group.rank() == root) {
            return collect(group, exchange, Kind.GATHER, in, root);
          }
          exchange.run(
              gathering(
                  Kind.GATHER,
                  in,
                  null,
                  exchangeCounts(group, exchange, Kind.GATHER, in, root),
                  root));
          return null;
        });
  }

  /** As {@link Group#scatter}, where rank i gets {@code counts[i]} elements. */
  public static Op<Void> scatter(@Nullable Tensor in, Tensor out, long[] counts, int root) {
    return new Op<>(
        new Call(Kind.SCATTER, spanOf(in), spanOf(out), null, root, 0, blocks(counts), null));
  }

  /** As {@link Group#allGather(Tensor, Tensor)}, where rank i gives {@code counts[i]} elements. */
  public static Op<Void> allGather(Tensor in, Tensor out, long[] counts) {
    return new Op<>(gathering(Kind.ALL_GATHER, in, out, blocks(counts), 0));
  }

  /** As {@link #gather(Group, Tensor, int)}, with the result on every rank. */
  public static Gathered allGather(Group group, Tensor in) {
    return given(group, "the group")
        .call(exchange -> collect(group, exchange, Kind.ALL_GATHER, in, 0));
  }

  /** As {@link Group#reduceScatter}, where rank i gets {@code counts[i]} elements. */
  public static Op<Void> reduceScatter(Tensor in, Tensor out, long[] counts, ReduceOp op) {
    return new Op<>(
        new Call(Kind.REDUCE_SCATTER, spanOf(in), spanOf(out), op, 0, 0, blocks(counts), null));
  }

  /**
   * As {@link Group#allToAll}, where this rank sends {@code inCounts[j]} elements to rank j, and
   * receives {@code outCounts[j]} from it.
   */
  public static Op<Void> allToAll(Tensor in, long[] inCounts, Tensor out, long[] outCounts) {
    return new Op<>(
        new Call(
            Kind.ALL_TO_ALL,
            spanOf(in),
            spanOf(out),
            null,
            0,
            0,
            blocks(inCounts),
            blocks(outCounts)));
  }

  /**
   * Sends {@code counts[j]} elements to rank j, where no rank knows how many it will receive. It
   * takes two collectives.
   *
   * @return a new tensor on the input's device, with what each rank sent to this one
   */
  public static Gathered allToAll(Group group, Tensor in, long[] counts) {
    Blocks sent = blocks(counts);
    given(in, "the input").checkBelongsTo(given(group, "the group"));
    if (sent.size() != group.size() || sent.total() != in.count()) {
      throw new IllegalArgumentException(
          "%s: allToAll: the counts are %s, but must be one for each of %s ranks, and add up to %s"
              .formatted(group, sent, group.size(), in.count()));
    }
    return group.call(
        exchange -> {
          Blocks received =
              exchangeCounts(
                  group, exchange, Kind.ALL_TO_ALL, Guise.UNEVEN_ALL_TO_ALL.tag(0), sent.counts());
          return receive(
              group,
              in,
              received,
              out ->
                  exchange.run(
                      new Call(
                          Kind.ALL_TO_ALL, in.span(), out.span(), null, 0, 0, sent, received)));
        });
  }

  private static Blocks exchangeCounts(
      Group group, Exchange exchange, Kind kind, Tensor in, int root) {
    given(in, "the input").checkBelongsTo(group);
    Guise call = kind == Kind.GATHER ? Guise.UNEVEN_GATHER : Guise.UNEVEN_ALL_GATHER;
    return exchangeCounts(
        group, exchange, Kind.ALL_GATHER, call.tag(root), new long[] {in.count()});
  }

  /** The counts are marked, so that another rank's call on INT64 tensors cannot take them. */
  static Blocks exchangeCounts(Group group, Exchange exchange, Kind kind, int tag, long[] own) {
    long[] counts = new long[group.size()];
    Span sent = ArrayRange.of(own).span().withShape(Shapes.OBJECT);
    Span received = ArrayRange.of(counts).span().withShape(Shapes.OBJECT);
    exchange.run(new Call(kind, sent, received, null, 0, tag));
    return new Blocks(counts);
  }

  private static Gathered collect(Group group, Exchange exchange, Kind kind, Tensor in, int root) {
    Blocks blocks = exchangeCounts(group, exchange, kind, in, root);
    return receive(group, in, blocks, out -> exchange.run(gathering(kind, in, out, blocks, root)));
  }

  private static Gathered receive(Group group, Tensor in, Blocks blocks, Consumer<Tensor> fill) {
    Tensor out = group.allocate(in.device(), in.dtype(), blocks.total());
    try {
      fill.accept(out);
      return new Gathered(out, blocks);
    } catch (Throwable thrown) {
      out.close();
      throw thrown;
    }
  }

  private static Call gathering(
      Kind kind, Tensor in, @Nullable Tensor out, Blocks blocks, int root) {
    return new Call(kind, spanOf(in), spanOf(out), null, root, 0, null, blocks);
  }

  private static Blocks blocks(long[] counts) {
    return new Blocks(given(counts, "the array of counts"));
  }
}
