package io.tutti.internal.worker.engine;

import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import org.jspecify.annotations.Nullable;

/** A call, with all about it that stays the same from run to run. */
final class ReadyCall {
  final Call call;
  final Kind kind;

  /** Null unless it is a collective. */
  final @Nullable Routine routine;

  /** Null unless it works on a Java array. */
  final @Nullable ArrayWindow window;

  /** The size of its larger tensor. */
  final long bytes;

  /** The addresses of its tensors, or 0. Valid only while the buffers are open or pinned. */
  final long in;

  final long out;

  /** Whether {@link Express} may try it. */
  final boolean express;

  final Meters.Totals totals;

  private final Group group;
  private final @Nullable Allocation inBuffer;
  private final @Nullable Allocation outBuffer;
  private @Nullable Peer peer;

  /** Takes a call whose buffers are the rank's own. */
  ReadyCall(Group group, Call call, @Nullable Routine routine, @Nullable ArrayWindow window) {
    this.group = group;
    this.window = window;
    this.call = call;
    this.routine = routine;
    kind = call.kind();
    bytes = call.bytes();
    totals = group.machinery.meters.of(kind);
    in = address(call.in());
    out = address(call.out());
    inBuffer = buffer(call.in());
    outBuffer = buffer(call.out());
    // Express fills and empties a window once, so the whole array must fit.
    boolean small =
        routine != null
            ? routine.small && (window == null || window.windowBytes() == bytes)
            : kind == Kind.RECV || (kind == Kind.SEND && bytes <= Send.BUFFERED_BYTES);
    express = small && Allocation.gpu(call.in()) == null && Allocation.gpu(call.out()) == null;
  }

  private static long address(@Nullable Span span) {
    return span == null ? 0 : Allocation.address(span);
  }

  private static @Nullable Allocation buffer(@Nullable Span span) {
    return span == null ? null : Allocation.of(span);
  }

  /** Returns the rank that a send or a receive names. Needs the lock. */
  Peer peer() {
    if (peer == null) {
      peer = group.peer(call.peer());
    }
    return peer;
  }

  void checkOpen() {
    if (inBuffer != null) {
      inBuffer.checkOpen();
    }
    if (outBuffer != null) {
      outBuffer.checkOpen();
    }
  }

  void pin() {
    if (inBuffer != null) {
      inBuffer.pin();
    }
    if (outBuffer != null) {
      outBuffer.pin();
    }
  }

  void unpin(Executor executor) {
    if (inBuffer != null) {
      inBuffer.unpin(executor);
    }
    if (outBuffer != null) {
      outBuffer.unpin(executor);
    }
  }
}
