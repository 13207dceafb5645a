package io.tutti.internal.worker.operation;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.schedule.Schedule;
import io.tutti.internal.worker.tensor.Operand;
import java.util.List;

/** A copy, combination or conversion within a rank. */
public final class LocalOperation implements Operation {
  private final Transfer transfer;

  LocalOperation(Transfer transfer) {
    this.transfer = transfer;
  }

  public void begin(BoundCall bound) {
    Call call = bound.call;
    Span out = requireNonNull(call.out());
    Operand source = bound.operand(Schedule.Space.IN);
    Operand target = bound.operand(Schedule.Space.OUT);
    int sources = call.kind() == Kind.COMBINE ? 2 : 1;
    transfer.begin(target.block, target.offset, out.bytes(), sources, out.type(), call.reduction());
    if (call.kind() == Kind.COMBINE) {
      transfer.add(target.block, target.offset);
    } else if (call.kind() == Kind.CONVERT) {
      transfer.convertFrom(requireNonNull(call.in()).type(), call.tag());
    }
    transfer.add(source.block, source.offset);
  }

  @Override
  public boolean advance() {
    return transfer.advance();
  }

  @Override
  public void cancel() {
    transfer.cancel();
  }

  @Override
  public List<Integer> awaited() {
    return List.of();
  }
}
