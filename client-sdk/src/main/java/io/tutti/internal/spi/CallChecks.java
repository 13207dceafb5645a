package io.tutti.internal.spi;

import io.tutti.DType;
import io.tutti.ReduceOp;
import org.jspecify.annotations.Nullable;

/**
 * Every check of a call that one rank can make alone. The SDK runs it before anything is sent, and
 * a daemon runs it again, because it cannot trust its clients.
 *
 * <p>Whether a buffer is open, and belongs to the rank, is for the worker to check.
 */
public final class CallChecks {
  private CallChecks() {}

  /**
   * Checks a call by the given rank of a group. Allocates nothing when the call is fine.
   *
   * @throws IllegalArgumentException naming the operation and what is wrong with it
   */
  public static void check(Call call, int rank, int size) {
    switch (call.kind()) {
      case BARRIER -> checkNoArguments(call);
      case BROADCAST, REDUCE, ALL_REDUCE, SCAN, EXCLUSIVE_SCAN -> checkOneTensor(call, rank, size);
      case GATHER, ALL_GATHER -> checkGather(call, rank, size);
      case SCATTER, REDUCE_SCATTER -> checkScatter(call, rank, size);
      case ALL_TO_ALL -> checkAllToAll(call, rank, size);
      case SEND, RECV -> checkMessage(call, size);
      case COPY, COMBINE, CONVERT -> checkLocal(call);
      case PROBE -> checkProbe(call, size);
      case SEND_RECV -> checkSendRecv(call, size);
      case ALL -> checkAll(call, rank, size);
    }
    unused(call, call.source() != 0 && call.kind() != Kind.SEND_RECV);
    unused(call, !call.parts().isEmpty() && call.kind() != Kind.ALL);
    Span out = call.out();
    if (out != null && out.buffer().isReadOnly() && call.writes(rank)) {
      throw bad(call, "the output wraps a read-only buffer, which serves as an input only");
    }
  }

  /** Checks that a reduction is defined on a type. */
  public static void checkReduction(String operation, DType type, @Nullable ReduceOp reduction) {
    if (reduction == null) {
      throw new IllegalArgumentException(operation + ": the reduction is null");
    }
    boolean bitwise =
        reduction == ReduceOp.BAND || reduction == ReduceOp.BOR || reduction == ReduceOp.BXOR;
    if (bitwise ? isFloat(type) : reduction == ReduceOp.AVG && type == DType.BOOL) {
      throw new IllegalArgumentException(
          operation + ": " + reduction + " is not defined on " + type);
    }
  }

  /** Checks that a root, source or destination is a rank of the group. */
  public static void checkRank(String operation, String role, int rank, int size) {
    if (rank < 0 || rank >= size) {
      throw new IllegalArgumentException(
          "%s: the %s is %s, but the group's ranks are 0 to %s"
              .formatted(operation, role, rank, size - 1));
    }
  }

  /** Returns whether the type is one of the four floating-point ones. */
  public static boolean isFloat(DType type) {
    return type == DType.FLOAT32 || type == DType.FLOAT64 || isHalf(type);
  }

  /** Returns whether the type is one of the two 16-bit floats. */
  public static boolean isHalf(DType type) {
    return type == DType.FLOAT16 || type == DType.BFLOAT16;
  }

  /** Returns whether two spans share a byte. */
  public static boolean overlap(Span first, Span second) {
    return first.buffer().equals(second.buffer())
        && Math.max(first.offset(), second.offset())
            < Math.min(first.offset() + first.bytes(), second.offset() + second.bytes());
  }

  private static boolean hasStrayTag(Call call) {
    return call.tag() != 0 && !Guise.covers(call);
  }

  private static void checkNoArguments(Call call) {
    unused(call, call.in() != null || call.out() != null || call.reduction() != null);
    unused(call, call.peer() != 0 || call.tag() != 0 || hasBlocks(call));
  }

  private static void checkOneTensor(Call call, int rank, int size) {
    Kind kind = call.kind();
    Span out = present(call, call.out(), call.in() == null ? "tensor" : "output");
    unused(call, hasBlocks(call) || (call.tag() != 0 && kind != Kind.ALL_REDUCE));
    checkRoot(call, kind == Kind.BROADCAST || kind == Kind.REDUCE, size);
    checkReduces(call, kind != Kind.BROADCAST, out);
    if (call.reduction() == ReduceOp.AVG && (kind == Kind.SCAN || kind == Kind.EXCLUSIVE_SCAN)) {
      throw bad(call, "AVG is not defined for a scan: take the SUM, and divide it");
    }
    if (call.in() != null) {
      unused(call, kind != Kind.ALL_REDUCE && (kind != Kind.REDUCE || rank != call.peer()));
      Span in = present(call, call.in(), "input");
      checkSameType(call, in, out);
      checkSameShape(call, in, "input", out, "output");
      if (overlap(in, out)) {
        throw bad(call, "the input and output overlap, but are not the same tensor");
      }
    }
  }

  private static void checkGather(Call call, int rank, int size) {
    boolean rooted = call.kind() == Kind.GATHER;
    Span in = present(call, call.in(), "input");
    unused(call, call.reduction() != null || hasStrayTag(call) || call.inBlocks() != null);
    checkRoot(call, rooted, size);
    checkOwnCount(call, in, "input", call.outBlocks(), rank, size);
    if (rooted && rank != call.peer()) {
      unused(call, call.out() != null);
    } else {
      Span out = present(call, call.out(), rooted ? "root's output" : "output");
      checkWhole(call, out, "output", in, call.outBlocks(), rank, size);
    }
  }

  private static void checkScatter(Call call, int rank, int size) {
    boolean rooted = call.kind() == Kind.SCATTER;
    Span out = present(call, call.out(), "output");
    unused(call, call.tag() != 0 || call.outBlocks() != null);
    checkRoot(call, rooted, size);
    checkReduces(call, !rooted, out);
    checkOwnCount(call, out, "output", call.inBlocks(), rank, size);
    if (rooted && rank != call.peer()) {
      unused(call, call.in() != null);
    } else {
      Span in = present(call, call.in(), rooted ? "root's input" : "input");
      checkWhole(call, in, "input", out, call.inBlocks(), rank, size);
    }
  }

  private static void checkAllToAll(Call call, int rank, int size) {
    Span in = present(call, call.in(), "input");
    Span out = present(call, call.out(), "output");
    unused(call, call.reduction() != null || call.peer() != 0 || hasStrayTag(call));
    checkSameType(call, in, out);
    Blocks sent = call.inBlocks();
    Blocks received = call.outBlocks();
    if (sent == null && received == null) {
      checkSameCount(call, in, out);
      if (in.count() % size != 0) {
        throw bad(call, in.count() + " elements do not divide among " + size + " ranks");
      }
      if (overlap(in, out) && (size != 1 || in.offset() != out.offset())) {
        throw overlapping(call);
      }
      return;
    }
    if (sent == null || received == null) {
      throw bad(call, "give counts for both the input and the output, or for neither");
    }
    checkBlockCount(call, sent, size);
    checkBlockCount(call, received, size);
    checkTotal(call, in, "input", sent);
    checkTotal(call, out, "output", received);
    if (sent.count(rank) != received.count(rank)) {
      throw bad(
          call,
          "rank %s sends itself %s elements, but expects %s"
              .formatted(rank, sent.count(rank), received.count(rank)));
    }
    if (overlap(in, out)
        && !isBlock(in, out, received.start(rank), received.count(rank))
        && !isBlock(out, in, sent.start(rank), sent.count(rank))) {
      throw overlapping(call);
    }
  }

  private static void checkMessage(Call call, int size) {
    boolean sending = call.kind() == Kind.SEND;
    present(call, sending ? call.in() : call.out(), "tensor");
    unused(call, (sending ? call.out() : call.in()) != null);
    unused(call, call.reduction() != null || hasBlocks(call));
    checkEnvelope(call, sending, call.peer(), size);
  }

  private static void checkEnvelope(Call call, boolean sending, int peer, int size) {
    if (sending || peer != Call.ANY) {
      checkRank(call.kind().method(), sending ? "destination" : "source", peer, size);
    }
    if (call.tag() < (sending ? 0 : Call.ANY)) {
      throw bad(call, "a tag cannot be negative: " + call.tag());
    }
  }

  private static void checkProbe(Call call, int size) {
    unused(call, call.in() != null || call.out() != null);
    unused(call, call.reduction() != null || hasBlocks(call));
    checkEnvelope(call, false, call.peer(), size);
  }

  private static void checkSendRecv(Call call, int size) {
    Span in = call.in();
    Span out = call.out();
    unused(call, call.reduction() != null || hasBlocks(call));
    if (call.peer() == Call.NO_RANK) {
      unused(call, in != null);
    } else {
      present(call, in, "input");
      checkEnvelope(call, true, call.peer(), size);
    }
    if (call.source() == Call.NO_RANK) {
      unused(call, out != null);
    } else {
      present(call, out, "output");
      checkEnvelope(call, false, call.source(), size);
    }
    if (in != null && out != null && overlap(in, out)) {
      throw bad(call, "the input and output overlap");
    }
  }

  private static void checkAll(Call call, int rank, int size) {
    checkNoArguments(call);
    call.parts().forEach(part -> part.forEach(step -> check(step, rank, size)));
    PartChecks.check(call.flatParts(), rank);
  }

  private static void checkLocal(Call call) {
    Span in = present(call, call.in(), "source");
    Span out = present(call, call.out(), "target");
    unused(call, call.peer() != 0 || hasBlocks(call));
    checkSameShape(call, in, "source", out, "target");
    checkReduces(call, call.kind() == Kind.COMBINE, out);
    if (call.reduction() == ReduceOp.AVG) {
      throw bad(call, "AVG is not a step of a fold");
    }
    if (call.kind() == Kind.CONVERT) {
      checkConversion(call, in.type(), out.type());
    } else {
      unused(call, call.tag() != 0);
      checkSameType(call, in, out);
    }
    if (call.kind() != Kind.COPY && !in.buffer().device().equals(out.buffer().device())) {
      throw bad(
          call,
          "the tensors are on %s and %s, not on one device"
              .formatted(in.buffer().device(), out.buffer().device()));
    }
    if (overlap(in, out) && (in.offset() != out.offset() || in.type() != out.type())) {
      throw bad(call, "the source and the target overlap");
    }
  }

  private static void checkConversion(Call call, DType from, DType to) {
    if (call.tag() < 1 || (from == DType.BOOL && call.tag() != 1)) {
      throw bad(call, "cannot divide " + from + " by " + call.tag());
    }
    if (isFloat(from) != isFloat(to) || (from != to && !isFloat(to) && !isWidening(from, to))) {
      throw bad(call, "cannot convert " + from + " to " + to);
    }
  }

  private static boolean isWidening(DType from, DType to) {
    return (from == DType.INT64 || to == DType.INT64) && from != DType.BOOL && to != DType.BOOL;
  }

  /** Checks the tensor with a block for each rank, against the one with this rank's block. */
  private static void checkWhole(
      Call call, Span whole, String role, Span part, @Nullable Blocks blocks, int rank, int size) {
    checkSameType(call, part, whole);
    if (blocks != null) {
      checkTotal(call, whole, role, blocks);
    } else if (whole.count() != part.count() * size || Math.multiplyHigh(part.count(), size) != 0) {
      throw bad(
          call,
          "the %s has %s elements, but needs %s for each of %s ranks"
              .formatted(role, whole.count(), part.count(), size));
    }
    if (overlap(part, whole)) {
      long start = blocks == null ? rank * part.count() : blocks.start(rank);
      if (!isBlock(part, whole, start, part.count())) {
        throw overlapping(call);
      }
    }
  }

  private static boolean isBlock(Span part, Span whole, long start, long count) {
    return part.count() == count && part.offset() == whole.offset() + start * whole.type().bytes();
  }

  private static void checkOwnCount(
      Call call, Span part, String role, @Nullable Blocks blocks, int rank, int size) {
    if (blocks == null) {
      return;
    }
    checkBlockCount(call, blocks, size);
    // Ranks without the whole tensor size their scratch space from the counts alone.
    if (blocks.total() > Long.MAX_VALUE / Long.BYTES) {
      throw bad(call, "the counts add up to " + blocks.total() + ", which is too large");
    }
    if (part.count() != blocks.count(rank)) {
      throw bad(
          call,
          "the %s has %s elements, but the count for rank %s is %s"
              .formatted(role, part.count(), rank, blocks.count(rank)));
    }
  }

  private static void checkBlockCount(Call call, Blocks blocks, int size) {
    if (blocks.size() != size) {
      throw bad(call, "there are " + blocks.size() + " counts for " + size + " ranks");
    }
  }

  private static void checkTotal(Call call, Span whole, String role, Blocks blocks) {
    if (whole.count() != blocks.total()) {
      throw bad(
          call,
          "the %s has %s elements, but its counts add up to %s"
              .formatted(role, whole.count(), blocks.total()));
    }
  }

  private static void checkSameType(Call call, Span first, Span second) {
    if (first.type() != second.type()) {
      throw bad(call, "the tensors' types differ: " + first.type() + " and " + second.type());
    }
  }

  private static void checkSameCount(Call call, Span first, Span second) {
    if (first.count() != second.count()) {
      throw bad(call, "the tensors' counts differ: " + first.count() + " and " + second.count());
    }
  }

  private static void checkSameShape(Call call, Span in, String inRole, Span out, String outRole) {
    checkSameCount(call, in, out);
    if (!Shapes.agree(in.shape(), out.shape())) {
      throw bad(
          call,
          "the %s is%s, but the %s%s: reshape one"
              .formatted(
                  inRole,
                  Shapes.describe(in.shape(), in.count()),
                  outRole,
                  Shapes.describe(out.shape(), out.count())));
    }
  }

  private static void checkRoot(Call call, boolean rooted, int size) {
    if (rooted) {
      checkRank(call.kind().method(), "root", call.peer(), size);
    } else {
      unused(call, call.peer() != 0);
    }
  }

  private static void checkReduces(Call call, boolean reduces, Span tensor) {
    if (reduces) {
      checkReduction(call.kind().method(), tensor.type(), call.reduction());
    } else {
      unused(call, call.reduction() != null);
    }
  }

  private static Span present(Call call, @Nullable Span span, String role) {
    if (span == null) {
      throw bad(call, "the " + role + " is null");
    }
    if (span.shape() >>> Shapes.BITS != 0) {
      throw bad(call, "the " + role + " has no valid digest of its shape: " + span.shape());
    }
    long room = span.buffer().bytes() - span.offset();
    // Comparing the count first keeps its product with the width from overflowing.
    if ((span.offset() | span.count()) < 0
        || span.count() > room
        || span.bytes() > room
        || ((span.offset() & (span.type().bytes() - 1)) != 0 && span.buffer().needsAlignment())) {
      throw outside(call, span, role);
    }
    return span;
  }

  private static boolean hasBlocks(Call call) {
    return call.inBlocks() != null || call.outBlocks() != null;
  }

  /** Stray arguments are refused, so that equal calls have one form and so one fingerprint. */
  private static void unused(Call call, boolean given) {
    if (given) {
      throw bad(call, "the call has an argument that this operation does not take");
    }
  }

  private static IllegalArgumentException outside(Call call, Span span, String role) {
    return bad(
        call,
        "the %s, %s x %s at byte %s, is misaligned or outside its buffer of %s bytes"
            .formatted(role, span.type(), span.count(), span.offset(), span.buffer().bytes()));
  }

  private static IllegalArgumentException overlapping(Call call) {
    return bad(
        call, "the input and output overlap, and neither is this rank's own block of the other");
  }

  private static IllegalArgumentException bad(Call call, String problem) {
    return new IllegalArgumentException(call.kind().method() + ": " + problem);
  }
}
