package io.tutti.internal.worker.engine;

import io.tutti.DType;
import io.tutti.Receipt;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.kernel.Pattern;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.random.RandomGenerator;

/**
 * Messages to one rank, which receives them in another order, and by wildcards. Each is longer than
 * the one before, so a receipt shows which was matched.
 */
final class MessageBurst implements Exercise {
  /** How many tags it uses, which no other exercise may. */
  static final int TAGS = 3;

  private record Envelope(int source, int tag) {
    boolean accepts(Envelope message) {
      return (source == Call.ANY || source == message.source)
          && (tag == Call.ANY || tag == message.tag);
    }
  }

  private static final Envelope ANYTHING = new Envelope(Call.ANY, Call.ANY);

  private final int receiver;
  private final DType type;
  private final int leastCount;
  private final Pattern data;
  private final Pattern blank;
  private final List<Envelope> sends = new ArrayList<>();
  private final List<Envelope> receives = new ArrayList<>();

  /** For each receive, the send that it has got, or null. */
  private final Integer[] matches;

  /** Whether all receives write to one range, which they must do in order. */
  private final boolean overlapping;

  private GuardedRange lastRange;

  MessageBurst(
      List<Integer> senders,
      int receiver,
      int messages,
      DType type,
      int leastCount,
      int firstTag,
      RandomGenerator random) {
    this.receiver = receiver;
    this.type = type;
    this.leastCount = leastCount;
    data = Pattern.random(type, random);
    blank = Pattern.random(type, random);
    matches = new Integer[messages];
    int tags = random.nextInt(1, TAGS + 1);
    for (int count = 0; count < messages; count++) {
      int sender = senders.get(random.nextInt(senders.size()));
      sends.add(new Envelope(sender, firstTag + random.nextInt(tags)));
    }
    overlapping = senders.size() == 1 && tags == 1 && random.nextBoolean();
    // A receive from any rank fails once all others have left, whatever its own rank may send.
    boolean named = senders.contains(receiver) || random.nextBoolean();
    drawReceives(named ? 0 : random.nextInt(messages + 1), random);
  }

  /** Those from any rank come last and are alike, so that none takes what another needs. */
  private void drawReceives(int fromAnyRank, RandomGenerator random) {
    List<Envelope> left = new ArrayList<>(sends);
    while (left.size() > fromAnyRank) {
      Envelope some = left.get(random.nextInt(left.size()));
      Envelope receive = random.nextInt(3) == 0 ? new Envelope(some.source, Call.ANY) : some;
      receives.add(receive);
      left.remove(left.stream().filter(receive::accepts).findFirst().orElseThrow());
    }
    Collections.shuffle(left, random);
    boolean anyTag = random.nextBoolean();
    left.forEach(send -> receives.add(anyTag ? ANYTHING : new Envelope(Call.ANY, send.tag)));
  }

  boolean receivesFromAnyRank() {
    return receives.getLast().source == Call.ANY;
  }

  @Override
  public List<Step> steps(int rank) {
    List<Step> steps = new ArrayList<>();
    if (rank == receiver && receives.stream().anyMatch(receive -> receive.tag == Call.ANY)) {
      // It would take an earlier exercise's message.
      steps.add(new Await(0));
    }
    for (int index = 0; index < sends.size(); index++) {
      int number = index;
      if (rank == receiver) {
        steps.add(new Submit(1, submission -> receive(submission, number)));
      }
      if (rank == sends.get(number).source) {
        steps.add(new Submit(1, submission -> send(submission, number)));
      }
    }
    if (receives.contains(ANYTHING)) {
      // It would take a later exercise's.
      Call barrier = new Call(Kind.BARRIER, null, null, null, 0, 0);
      steps.addAll(List.of(new Await(0), new Submit(1, it -> it.calls.add(barrier)), new Await(0)));
    }
    return steps;
  }

  private byte[] payload(int send) {
    return data.bytes(send, leastCount + send);
  }

  private byte[] emptyRange() {
    return blank.bytes(0, leastCount + sends.size() - 1L);
  }

  private void send(Submission submission, int send) {
    submission.calls.add(
        Ensemble.send(submission.input(type, payload(send)), receiver, sends.get(send).tag));
  }

  private void receive(Submission submission, int receive) {
    if (!overlapping || receive == 0) {
      lastRange = submission.allocate(type, emptyRange());
    }
    if (!overlapping || receive == receives.size() - 1) {
      submission.expect(lastRange, receipt -> expected(receive, receipt));
    }
    Envelope wanted = receives.get(receive);
    submission.calls.add(Ensemble.recv(lastRange.span, wanted.source, wanted.tag));
  }

  private byte[] expected(int receive, Receipt receipt) {
    int send = (int) receipt.count() - leastCount;
    Envelope got = new Envelope(receipt.source(), receipt.tag());
    if (send < 0 || send >= sends.size() || !sends.get(send).equals(got)) {
      throw new AssertionError("nobody sent " + receipt);
    } else if (!receives.get(receive).accepts(got)) {
      throw new AssertionError(receives.get(receive) + " took " + receipt);
    }
    matches[receive] = send;
    for (int other = 0; other < matches.length; other++) {
      if (other != receive && matches[other] != null) {
        checkOrder(Math.min(other, receive), Math.max(other, receive));
      }
    }
    byte[] range = emptyRange();
    byte[] payload = payload(overlapping ? sends.size() - 1 : send);
    System.arraycopy(payload, 0, range, 0, payload.length);
    return range;
  }

  private void checkOrder(int earlier, int later) {
    Envelope passedOver = sends.get(matches[later]);
    if (matches[later] <= matches[earlier]
        && passedOver.source == sends.get(matches[earlier]).source
        && receives.get(earlier).accepts(passedOver)) {
      throw new AssertionError(
          "receive %d got message %d, but receive %d got message %d"
              .formatted(earlier, matches[earlier], later, matches[later]));
    }
  }
}
