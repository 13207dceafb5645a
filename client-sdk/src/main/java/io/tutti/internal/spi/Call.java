package io.tutti.internal.spi;

import io.tutti.ReduceOp;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One operation with its arguments.
 *
 * @param in what is read. Null for a barrier and a receive, on the other ranks of a scatter, and
 *     where the operation works in place.
 * @param out what is written, and the one tensor of an operation that works in place. Null for a
 *     barrier and a send, and on the other ranks of a gather.
 * @param peer the root, destination or source; otherwise 0
 * @param tag a message's tag, a conversion's divisor, a hash of the tensors that were packed for an
 *     allreduce, or a {@link Guise}; otherwise 0
 * @param inBlocks how {@code in} is divided among the ranks, in an uneven scatter, reduce-scatter
 *     or all-to-all
 * @param outBlocks how {@code out} is divided among the ranks, in an uneven gather, allgather or
 *     all-to-all. Every rank of an uneven operation gives the blocks, whether or not it has the
 *     tensor.
 * @param source the rank that a {@code sendRecv} receives from; otherwise 0
 * @param parts what {@link Kind#ALL} runs side by side, each part's calls in order; otherwise none
 */
public record Call(
    Kind kind,
    @Nullable Span in,
    @Nullable Span out,
    @Nullable ReduceOp reduction,
    int peer,
    int tag,
    @Nullable Blocks inBlocks,
    @Nullable Blocks outBlocks,
    int source,
    List<List<Call>> parts) {

  /** As a receive's source or tag: matches any. */
  public static final int ANY = -1;

  /** As either rank of a {@code sendRecv}: that half does nothing, and has no tensor. */
  public static final int NO_RANK = -2;

  /** Creates a call with no parts. */
  public Call(
      Kind kind,
      @Nullable Span in,
      @Nullable Span out,
      @Nullable ReduceOp reduction,
      int peer,
      int tag,
      @Nullable Blocks inBlocks,
      @Nullable Blocks outBlocks) {
    this(kind, in, out, reduction, peer, tag, inBlocks, outBlocks, 0, List.of());
  }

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

  public static Call sendRecv(@Nullable Span in, int to, @Nullable Span out, int from, int tag) {
    return new Call(Kind.SEND_RECV, in, out, null, to, tag, null, null, from, List.of());
  }

  /** Returns the call that runs these parts side by side. Others of its kind do not nest in it. */
  public static Call all(List<List<Call>> parts) {
    List<List<Call>> own = new ArrayList<>(parts.size());
    for (List<Call> part : parts) {
      if (part.size() == 1 && part.get(0).kind == Kind.ALL) {
        own.addAll(part.get(0).parts);
      } else {
        own.add(part);
      }
    }
    return new Call(Kind.ALL, null, null, null, 0, 0, null, null, 0, own);
  }

  /** Returns the same call on other memory. */
  public Call on(@Nullable Span newIn, @Nullable Span newOut) {
    return new Call(kind, newIn, newOut, reduction, peer, tag, inBlocks, outBlocks, source, parts);
  }

  /** Returns what runs side by side for it. A part that is one such call gives its own parts. */
  public List<List<Call>> flatParts() {
    List<List<Call>> flat = new ArrayList<>();
    if (kind == Kind.SEND_RECV && peer != NO_RANK) {
      flat.add(List.of(new Call(Kind.SEND, in, null, null, peer, tag)));
    }
    if (kind == Kind.SEND_RECV && source != NO_RANK) {
      flat.add(List.of(new Call(Kind.RECV, null, out, null, source, tag)));
    }
    for (List<Call> part : parts) {
      if (part.size() == 1 && part.get(0).kind.hasParts()) {
        flat.addAll(part.get(0).flatParts());
      } else if (!part.isEmpty()) {
        flat.add(part);
      }
    }
    return flat;
  }

  /** Returns the calls, with those of their parts in place of any that has some. */
  public static List<Call> leaves(List<Call> calls) {
    List<Call> leaves = new ArrayList<>(calls.size());
    for (Call call : calls) {
      if (call.kind.hasParts()) {
        call.flatParts().forEach(part -> leaves.addAll(leaves(part)));
      } else {
        leaves.add(call);
      }
    }
    return leaves;
  }

  /** Returns whether it is or holds a collective, and so has a place in their order. */
  public boolean isOrdered() {
    return kind.collective() || (kind == Kind.ALL && hasOrderedPart());
  }

  /** Returns whether any of the calls {@link #isOrdered}. */
  public static boolean anyOrdered(List<Call> calls) {
    for (int index = 0; index < calls.size(); index++) {
      if (calls.get(index).isOrdered()) {
        return true;
      }
    }
    return false;
  }

  private boolean hasOrderedPart() {
    for (int index = 0; index < parts.size(); index++) {
      if (anyOrdered(parts.get(index))) {
        return true;
      }
    }
    return false;
  }

  /** Returns whether it changes {@code out} on this rank, which otherwise is only read. */
  public boolean writes(int rank) {
    return kind == Kind.BROADCAST ? rank != peer : kind != Kind.REDUCE || rank == peer;
  }

  /** Returns whether what {@code out} holds beforehand matters on this rank. */
  public boolean readsOutput(int rank) {
    return kind == Kind.COMBINE || (reduction != null && in == null) || !writes(rank);
  }

  /** Returns the size of its larger tensor. */
  public long bytes() {
    return Math.max(in == null ? 0 : in.bytes(), out == null ? 0 : out.bytes());
  }
}
