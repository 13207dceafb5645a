package io.tutti.internal.spi;

import io.tutti.ReduceOp;
import org.jspecify.annotations.Nullable;

/**
 * One operation with its arguments.
 *
 * @param in what is read. Null for a barrier and a receive, on the other ranks of a scatter, and
 *     where the operation works in place.
 * @param out what is written, and the one tensor of broadcast, reduce and allreduce. Null for a
 *     barrier and a send, and on the other ranks of a gather.
 * @param peer the root, destination or source; otherwise 0
 * @param tag a message's tag, a conversion's divisor, or a hash of the tensors that were packed for
 *     an allreduce, on which the ranks must agree; otherwise 0
 * @param inBlocks how {@code in} is divided among the ranks, in an uneven scatter, reduce-scatter
 *     or all-to-all
 * @param outBlocks how {@code out} is divided among the ranks, in an uneven gather, allgather or
 *     all-to-all. Every rank of an uneven operation gives the blocks, whether or not it has the
 *     tensor.
 */
public record Call(
    Kind kind,
    @Nullable Span in,
    @Nullable Span out,
    @Nullable ReduceOp reduction,
    int peer,
    int tag,
    @Nullable Blocks inBlocks,
    @Nullable Blocks outBlocks) {

  /** As a receive's source or tag: matches any. */
  public static final int ANY = -1;

  /** Creates a call whose blocks, if it has any, are even. */
  public Call(
      Kind kind,
      @Nullable Span in,
      @Nullable Span out,
      @Nullable ReduceOp reduction,
      int peer,
      int tag) {
    this(kind, in, out, reduction, peer, tag, null, null);
  }

  /** Returns whether it changes {@code out} on this rank, which otherwise is only read. */
  public boolean writes(int rank) {
    return kind == Kind.BROADCAST ? rank != peer : kind != Kind.REDUCE || rank == peer;
  }

  /** Returns the size of its larger tensor. */
  public long bytes() {
    return Math.max(in == null ? 0 : in.bytes(), out == null ? 0 : out.bytes());
  }
}
