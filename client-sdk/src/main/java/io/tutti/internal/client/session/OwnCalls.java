package io.tutti.internal.client.session;

import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Shapes;
import io.tutti.internal.spi.Span;

/** Gives a call the one form in which a rank sends it, without the tensors that it ignores. */
final class OwnCalls {
  private OwnCalls() {}

  static Call of(Call call, int rank) {
    Span in = call.in();
    Span out = call.out();
    boolean root = call.peer() == rank;
    return switch (call.kind()) {
      case GATHER -> root ? call : call.on(in, null);
      case SCATTER -> root ? call : call.on(null, out);
      case REDUCE -> root || in == null ? reduction(call) : call.on(null, in);
      case ALL_REDUCE -> reduction(call);
      case SEND_RECV ->
          call.on(
              call.peer() == Call.NO_RANK ? null : in, call.source() == Call.NO_RANK ? null : out);
      case ALL ->
          Call.all(
              call.parts().stream()
                  .map(part -> part.stream().map(step -> of(step, rank)).toList())
                  .toList());
      default -> call;
    };
  }

  /** The ranks compare their outputs' shapes, so a flat output takes on its input's. */
  private static Call reduction(Call call) {
    Span in = call.in();
    Span out = call.out();
    if (in == null || out == null) {
      return call;
    }
    Span target = out.shape() == Shapes.FLAT ? out.withShape(in.shape()) : out;
    Span source = in.shape() == Shapes.FLAT ? in.withShape(out.shape()) : in;
    return call.on(source.equals(target) ? null : in, target);
  }
}
