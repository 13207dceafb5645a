package io.tutti.internal.client.trace;

import static java.util.Objects.requireNonNull;

import com.google.common.primitives.Booleans;
import io.tutti.Receipt;
import io.tutti.internal.client.trace.TraceFormat.Label;
import io.tutti.internal.client.trace.TraceFormat.Outcome;
import io.tutti.internal.client.trace.TraceFormat.Role;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Guise;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A list of a group's calls as a trace shows them. They start and end together. */
final class TracedCalls {
  /** What a group's lists share. Its collectives start one at a time, so counting needs no lock. */
  static final class Ledger {
    private final Membership group;
    private final TraceWriter writer;
    private long collectives;

    Ledger(Membership group, TraceWriter writer) {
      this.group = group;
      this.writer = writer;
    }
  }

  private final Ledger ledger;
  private final TraceWriter writer;
  private final byte[][] labels;
  private final boolean[] isCollective;
  private final int collectives;

  /** Which of them is the receive that a receipt is for, and the size of its elements. */
  private int lastReceive = -1;

  private int elementBytes;

  TracedCalls(List<Call> calls, Ledger ledger) {
    this.ledger = ledger;
    writer = ledger.writer;
    List<Call> shown =
        Call.leaves(calls).stream()
            .filter(
                call ->
                    call.kind().collective()
                        || call.kind() == Kind.SEND
                        || call.kind() == Kind.RECV)
            .toList();
    labels = new byte[shown.size()][];
    isCollective = new boolean[shown.size()];
    for (int index = 0; index < labels.length; index++) {
      Call call = shown.get(index);
      labels[index] = label(call).encode();
      isCollective[index] = call.kind().collective();
      if (call.kind() == Kind.RECV) {
        lastReceive = index;
        elementBytes = requireNonNull(call.out()).type().bytes();
      }
    }
    collectives = Booleans.countTrue(isCollective);
  }

  /** Records that they start, and returns the first one's serial. The others' follow it. */
  long begin(long times) {
    long nowNanos = System.nanoTime();
    long first = writer.reserve(labels.length);
    long number = ledger.collectives;
    for (int index = 0; index < labels.length; index++) {
      writer.begin(
          first + index, labels[index], isCollective[index] ? ++number : 0, times, nowNanos);
    }
    if (collectives > 0) {
      ledger.collectives += collectives * times;
    }
    return first;
  }

  void succeed(long first, @Nullable Object result) {
    long nowNanos = System.nanoTime();
    if (lastReceive >= 0 && result instanceof Receipt receipt && receipt.source() >= 0) {
      writer.matched(
          first + lastReceive,
          worldRank(receipt.source()),
          receipt.tag(),
          receipt.count() * elementBytes);
    }
    end(first, Outcome.DONE, nowNanos);
  }

  void fail(long first) {
    end(first, Outcome.FAILED, System.nanoTime());
  }

  /**
   * Notes that the back end threw. If it refused them, the group goes on as if they had not been
   * made.
   */
  void refuse(long first, long times) {
    if (collectives > 0) {
      ledger.collectives -= collectives * times;
    }
    fail(first);
  }

  /**
   * Records how a submitted list ends. The future stays the back end's own, which its waiter
   * drives.
   */
  <F extends CompletableFuture<?>> F follow(long times, Supplier<F> submission) {
    long first = begin(times);
    try {
      F started = submission.get();
      var unused =
          started.whenComplete(
              (result, thrown) -> {
                if (thrown == null) {
                  succeed(first, result);
                } else {
                  fail(first);
                }
              });
      return started;
    } catch (RuntimeException | Error e) {
      refuse(first, times);
      throw e;
    }
  }

  private void end(long first, Outcome outcome, long nowNanos) {
    for (int index = 0; index < labels.length; index++) {
      writer.end(first + index, outcome, nowNanos);
    }
  }

  private Label label(Call call) {
    Kind kind = call.kind();
    Span span = call.out() != null ? call.out() : call.in();
    boolean guised = Guise.covers(call);
    boolean hasTarget =
        List.of(Kind.SEND, Kind.BROADCAST, Kind.REDUCE, Kind.GATHER, Kind.SCATTER).contains(kind);
    return new Label(
        ledger.group.getGroupId(),
        call.bytes(),
        hasTarget ? worldRank(call.peer()) : Label.NOBODY,
        kind == Kind.RECV ? worldRank(call.peer()) : Label.NOBODY,
        call.tag(),
        kind.collective() ? Role.COLLECTIVE : Role.MESSAGE,
        span == null || guised ? null : span.type(),
        guised ? null : call.reduction(),
        guised ? Guise.describe(call.tag()) : kind.method(),
        ledger.group.getName());
  }

  private int worldRank(int member) {
    return member < 0 ? Label.NOBODY : ledger.group.getMembers(member).getWorldRank();
  }
}
