package io.tutti.internal.client.session;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;

/**
 * A group's reductions of one number. Each goes through the same array, so that its call is
 * prepared once. The turn among the group's collectives guards the arrays.
 */
public final class NumberReductions {
  private final double[] oneDouble = new double[1];
  private final long[] oneLong = new long[1];
  private final Span doubles = new Span(CallerMemory.ofArray(oneDouble), DType.FLOAT64, 0, 1);
  private final Span longs = new Span(CallerMemory.ofArray(oneLong), DType.INT64, 0, 1);

  NumberReductions() {}

  public double allReduce(double value, ReduceOp op, Guard.Exchange exchange) {
    exchange.takeTurnNow();
    oneDouble[0] = value;
    var unused = exchange.run(new Call(Kind.ALL_REDUCE, null, doubles, op, 0, 0));
    return oneDouble[0];
  }

  public long allReduce(long value, ReduceOp op, Guard.Exchange exchange) {
    exchange.takeTurnNow();
    oneLong[0] = value;
    var unused = exchange.run(new Call(Kind.ALL_REDUCE, null, longs, op, 0, 0));
    return oneLong[0];
  }
}
