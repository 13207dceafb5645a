package io.tutti.internal.worker.operation;

import static java.util.Objects.requireNonNull;

import io.tutti.DType;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.memory.Memory;
import io.tutti.internal.worker.memory.Mover;
import io.tutti.internal.worker.schedule.Schedule;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A copy, combination or conversion within a rank. */
public final class LocalOperation implements Operation {
  private final HostMover hostMover;
  private final Executor executor;

  // The target, and then the source.
  private final @Nullable Memory[] memories = new Memory[2];
  private final long[] addresses = new long[2];

  private Mover mover;
  private @Nullable BoundCall bound;
  private long doneCount;

  LocalOperation(HostMover hostMover, Executor executor) {
    this.hostMover = hostMover;
    this.executor = executor;
    mover = hostMover;
  }

  public void begin(BoundCall next) {
    bound = next;
    doneCount = 0;
    memories[0] = next.block(Schedule.Space.OUT).memory();
    memories[1] = next.block(Schedule.Space.IN).memory();
    Memory foreign = memories[0] != null ? memories[0] : memories[1];
    mover = foreign == null ? hostMover : foreign.newMover();
  }

  @Override
  public boolean advance() {
    Call call = requireNonNull(bound).call;
    Span in = requireNonNull(call.in());
    Span out = requireNonNull(call.out());
    addresses[0] = bound.out + doneCount * out.type().bytes();
    addresses[1] = bound.in + doneCount * in.type().bytes();
    long count =
        doneCount < out.count() ? move(call, in.type(), out.type(), out.count() - doneCount) : 0;
    doneCount += count;
    executor.step(count * out.type().bytes());
    return mover.isIdle() && doneCount == out.count();
  }

  /** Returns how many of the elements it has started on, which may be none. */
  private long move(Call call, DType from, DType to, long count) {
    long target = addresses[0];
    long source = addresses[1];
    return switch (call.kind()) {
      case COMBINE ->
          mover.fold(
              to,
              requireNonNull(call.reduction()),
              memories[0],
              target,
              memories,
              addresses,
              2,
              count);
      case CONVERT -> mover.convert(from, to, memories[0], target, source, count, call.tag());
      default ->
          target == source
              ? count
              : mover.copy(memories[0], target, memories[1], source, count * to.bytes())
                  / to.bytes();
    };
  }

  @Override
  public void cancel() {
    mover.cancel();
  }

  @Override
  public List<Integer> awaited() {
    return List.of();
  }
}
