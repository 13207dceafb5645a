package io.tutti.internal.worker.engine;

import io.tutti.DType;
import io.tutti.Receipt;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.kernel.Pattern;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.random.RandomGenerator;

/**
 * A rank looks for a message that may not have come: it probes, and receives but soon withdraws.
 * Whichever way those races go, it gets the message exactly once.
 */
final class Vigil implements Exercise {
  private final int sender;
  private final int receiver;
  private final int tag;
  private final DType type;
  private final byte[] payload;
  private final Receipt expected;
  private final Duration delay;
  private final Duration patience;
  private boolean seen;
  private boolean received;

  Vigil(int sender, int receiver, int tag, DType type, int count, RandomGenerator random) {
    this.sender = sender;
    this.receiver = receiver;
    this.tag = tag;
    this.type = type;
    payload = Pattern.random(type, random).bytes(0, count);
    expected = new Receipt(sender, tag, count);
    delay = Duration.ofMillis(random.nextInt(2) * 5L);
    patience = Duration.ofMillis(random.nextInt(2) * 5L);
  }

  @Override
  public List<Step> steps(int rank) {
    List<Step> steps = new ArrayList<>();
    if (rank == sender) {
      steps.add(new Dawdle(delay));
      steps.add(
          new Submit(1, it -> it.calls.add(Ensemble.send(it.input(type, payload), receiver, tag))));
    }
    if (rank == receiver) {
      steps.addAll(List.of(new Submit(1, this::probe), new AwaitLatest()));
      steps.addAll(List.of(new Submit(1, it -> receive(it, true)), new Dawdle(patience)));
      steps.addAll(List.of(new Withdraw(), new AwaitLatest()));
      steps.add(new Submit(1, it -> receive(it, false)));
    }
    return steps;
  }

  private void probe(Submission submission) {
    submission.calls.add(new Call(Kind.PROBE, null, null, null, sender, tag));
    submission.expect(
        submission.allocate(type, new byte[0]),
        receipt -> {
          seen = receipt != null;
          require(!seen || receipt.equals(expected), "probed " + receipt);
          return new byte[0];
        });
  }

  private void receive(Submission submission, boolean withdrawn) {
    if (received) {
      return;
    }
    boolean mustMatch = seen || !withdrawn;
    byte[] blank = new byte[payload.length];
    GuardedRange range = submission.allocate(type, blank);
    submission.calls.add(Ensemble.recv(range.span, sender, tag));
    submission.expect(
        range,
        receipt -> {
          received = receipt != null;
          require(received ? receipt.equals(expected) : !mustMatch, "received " + receipt);
          return received ? payload : blank;
        });
  }

  private void require(boolean holds, String found) {
    if (!holds) {
      throw new AssertionError(found + ", not " + expected);
    }
  }
}
