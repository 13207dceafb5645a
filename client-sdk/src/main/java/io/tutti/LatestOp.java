package io.tutti;

import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import java.lang.ref.WeakReference;
import org.jspecify.annotations.Nullable;

/**
 * The operation that was last made on a tensor, so that repeating it leaves no garbage. While a
 * heap is new, the pages that garbage touches cost several times as much as a small call.
 *
 * <p>It is weak, since the operation may refer to another tensor's array.
 */
final class LatestOp extends WeakReference<Op<?>> {
  /** For a tensor's first operation, since a program may wrap its memory anew for each. */
  static final LatestOp NONE = new LatestOp(null);

  LatestOp(@Nullable Op<?> op) {
    super(op);
  }

  /** Returns the operation, if it has just these arguments. */
  @SuppressWarnings("ReferenceEquality") // A tensor keeps its span, and a miss is harmless.
  @Nullable Op<?> ifSame(
      Kind kind,
      @Nullable Span in,
      @Nullable Span out,
      @Nullable ReduceOp reduction,
      int peer,
      int tag,
      int source) {
    Op<?> op = get();
    Call call = op == null ? null : op.call();
    boolean same =
        call != null
            && call.kind() == kind
            && call.in() == in
            && call.out() == out
            && call.reduction() == reduction
            && call.peer() == peer
            && call.tag() == tag
            && call.source() == source;
    return same ? op : null;
  }
}
