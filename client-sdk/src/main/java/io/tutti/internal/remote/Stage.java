package io.tutti.internal.remote;

import static java.util.Objects.requireNonNull;

import io.tutti.Receipt;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import org.jspecify.annotations.Nullable;

/**
 * A rank's tensor in shared memory that stands in for the caller's memory in a small blocking call,
 * which so takes the worker's short path. It serves one call at a time.
 */
final class Stage {
  static final int BYTES = 512 << 10;
  private static final int ALIGNMENT = 64;

  private final Buffer buffer;
  private final MappedContents contents;

  Stage(Buffer buffer, MappedContents contents) {
    this.buffer = buffer;
    this.contents = contents;
  }

  /** Returns whether the call has memory of the caller's, and little enough. */
  static boolean suits(Call call) {
    long bytes = callersBytes(call.in()) + callersBytes(call.out());
    return bytes > 0 && bytes <= BYTES - ALIGNMENT;
  }

  /** Returns the call with this in place of the caller's memory, overlapping as that does. */
  Call standIn(Call call) {
    Span in = call.in();
    Span out = call.out();
    long inAt = (callersBytes(out) + ALIGNMENT - 1) & -ALIGNMENT;
    long outAt = 0;
    if (in != null && out != null && CallChecks.overlap(in, out)) {
      inAt = Math.max(0, in.offset() - out.offset());
      outAt = Math.max(0, out.offset() - in.offset());
    }
    return new Call(
        call.kind(),
        standIn(in, inAt),
        standIn(out, outAt),
        call.reduction(),
        call.peer(),
        call.tag(),
        call.inBlocks(),
        call.outBlocks());
  }

  /** Copies what the given rank's call reads. */
  void load(Call call, Call staged, int rank) {
    load(call.in(), staged.in());
    Kind kind = call.kind();
    if (kind == Kind.ALL_REDUCE
        || kind == Kind.REDUCE
        || kind == Kind.COMBINE
        || !call.writes(rank)) {
      load(call.out(), staged.out());
    }
  }

  /** Copies back what it has written. */
  void store(Call call, Call staged, int rank, @Nullable Receipt receipt) {
    Span out = call.out();
    if (out != null && callersBytes(out) > 0 && call.writes(rank)) {
      long bytes = receipt == null ? out.bytes() : receipt.count() * out.type().bytes();
      long offset = requireNonNull(staged.out()).offset();
      out.buffer().write(out.offset(), contents.piece(offset, (int) bytes));
    }
  }

  private void load(@Nullable Span own, @Nullable Span staged) {
    if (own != null && staged != null && callersBytes(own) > 0) {
      own.buffer().read(own.offset(), contents.piece(staged.offset(), (int) own.bytes()));
    }
  }

  private @Nullable Span standIn(@Nullable Span span, long offset) {
    return span == null || !(span.buffer() instanceof CallerMemory)
        ? span
        : new Span(buffer, span.type(), offset, span.count(), span.shape());
  }

  private static long callersBytes(@Nullable Span span) {
    return span != null && span.buffer() instanceof CallerMemory ? span.bytes() : 0;
  }
}
