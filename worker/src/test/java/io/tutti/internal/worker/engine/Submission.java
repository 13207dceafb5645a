package io.tutti.internal.worker.engine;

import io.tutti.DType;
import io.tutti.Receipt;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.group.Fingerprint;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Calls that a simulated rank starts together, and what they must leave in its memory. */
final class Submission {
  final int times;
  final List<Call> calls = new ArrayList<>();

  /** Whether the other ranks make another call, so that this one cannot succeed. */
  boolean mustFail;

  private final SimulatedRank owner;
  private final Map<GuardedRange, byte[]> inputs = new LinkedHashMap<>();
  private final Map<GuardedRange, Function<Receipt, byte[]>> outputs = new LinkedHashMap<>();

  Submission(SimulatedRank owner, int times) {
    this.owner = owner;
    this.times = times;
  }

  /** Returns memory that must stay as it is, even if the calls fail. */
  Span input(DType type, byte[] contents) {
    GuardedRange range = allocate(type, contents);
    inputs.put(range, contents);
    return range.span;
  }

  Span output(DType type, byte[] before, byte[] after) {
    GuardedRange range = allocate(type, before);
    expect(range, _ -> after);
    return range.span;
  }

  /** Returns memory for {@link #expect}, which the last submission to use it must call. */
  GuardedRange allocate(DType type, byte[] contents) {
    return owner.allocate(type, contents);
  }

  void expect(GuardedRange range, Function<Receipt, byte[]> contents) {
    outputs.put(range, contents);
  }

  /** Checks its memory, and overwrites that at once, as an application may. */
  void conclude(boolean succeeded, Receipt receipt) {
    if (succeeded && mustFail) {
      throw new AssertionError("a call succeeded that other ranks dispute");
    }
    inputs.forEach(GuardedRange::check);
    inputs.keySet().forEach(owner::retire);
    outputs.forEach(
        (range, contents) -> {
          range.check(succeeded ? contents.apply(receipt) : null);
          owner.retire(range);
        });
  }

  @Override
  public String toString() {
    return times + " x " + calls.stream().map(Fingerprint::describe).toList();
  }
}
