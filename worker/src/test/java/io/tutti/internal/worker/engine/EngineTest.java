package io.tutti.internal.worker.engine;

import static io.tutti.internal.worker.engine.Ensemble.TIMEOUT;
import static io.tutti.internal.worker.engine.Ensemble.allReduce;
import static io.tutti.internal.worker.engine.Ensemble.broadcast;
import static io.tutti.internal.worker.engine.Ensemble.distinct;
import static io.tutti.internal.worker.engine.Ensemble.recv;
import static io.tutti.internal.worker.engine.Ensemble.send;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.awaitility.Awaitility.await;

import io.tutti.MismatchException;
import io.tutti.OperationTimeoutException;
import io.tutti.RankFailedException;
import io.tutti.Receipt;
import io.tutti.ReduceOp;
import io.tutti.TuttiException;
import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.link.transport.Medium;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** One contract for the engine over every medium. */
@ParameterizedClass
@EnumSource(Medium.class)
class EngineTest {
  private final Medium medium;
  private final Ensemble three;

  EngineTest(Medium medium) throws IOException {
    this.medium = medium;
    three = new Ensemble(3, medium);
  }

  @AfterEach
  void stop() {
    three.close();
  }

  @Test
  void reducesAtEverySizeOverItsOwnMedium() {
    three.each(
        member -> {
          for (int count :
              new int[] {
                1, 6, 7, 1024, 1025, 4096, 4097, 12_288, 12_289, 24_576, 24_577, 65_536, 65_537,
                5_000_001
              }) {
            Span span = member.ints(count, member.rank() + 1);
            member.run(allReduce(span));
            assertThat(distinct(span)).containsExactly(6);
            span.buffer().close();
          }
        });
    assertThat(three.engines.getFirst().metrics().getTransportBytesMap())
        .allSatisfy(
            (label, bytes) -> assertThat(bytes > 0).isEqualTo(label.equals(medium.label())));
  }

  @Test
  void streamsOfEverySizeArriveWholeThroughManyLapsOfTheRing() {
    three.each(
        member -> {
          for (int count : new int[] {6, 7, 127, 1000, 3072, 3073}) {
            Span span = member.ints(count, 0);
            for (int call = 1; call <= 1500; call++) {
              // Each byte is non-zero, so that a claim of unread memory shows.
              int value = 0x01010101 * (1 + call % 100);
              span.buffer().fill(0, count, 4, member.rank() == 0 ? value : -1);
              member.run(broadcast(span, 0));
              assertThat(distinct(span)).containsExactly(value);
            }
          }
        });
  }

  @Test
  void aRootRunsAheadOnlyAsFarAsItsCredit() {
    three.each(
        member -> {
          Span span = member.ints(100, 0);
          for (int call = 0; call < 20_000; call++) {
            span.buffer().fill(0, 100, 4, member.rank() == 0 ? call : -1);
            member.run(broadcast(span, 0));
            assertThat(distinct(span)).containsExactly(call);
          }
        });
  }

  @Test
  void aRootUsesQueuedMessagesInOrderAndThenFreshOnes() {
    three.each(member -> member.run(allReduce(member.ints(1, 0))));
    long before = receivedByRankZero();
    // More in all than the credit, which must therefore come back.
    int[] counts = {1, 300, 3000, 3000, 3000};
    for (int count : counts) {
      contribute(1, count, 0, 50);
      contribute(2, count, 0, 20);
      queueAtRankZero(1);
      queueAtRankZero(2);
      contribute(2, count, 20, 50);
      for (int call = 0; call < 50; call++) {
        Span sum = three.rank(0).ints(count, 5);
        three.rank(0).run(reduce(sum));
        assertThat(distinct(sum)).containsExactly(5 + 1001 * call);
      }
    }
    long eachSent = IntStream.of(counts).map(count -> 4 * (50 * count + 1)).sum();
    assertThat(receivedByRankZero() - before).isEqualTo(2 * eachSent);
  }

  @Test
  void anAllreduceBeginsWithQueuedPiecesAndWaitsForTheRest() {
    three.each(member -> member.run(allReduce(member.ints(1, 0))));
    List<Span> sums = three.members.stream().map(it -> it.ints(3000, it.rank() + 1)).toList();
    var second = three.rank(1).submit(allReduce(sums.get(1)));
    var third = three.rank(2).submit(allReduce(sums.get(2)));
    queueAtRankZero(1);
    queueAtRankZero(2);
    three.rank(0).run(allReduce(sums.getFirst()));
    second.join();
    third.join();
    assertThat(sums).allSatisfy(sum -> assertThat(distinct(sum)).containsExactly(6));
  }

  @Test
  void aQueuedMessageOfAnotherLengthIsAMismatch() {
    three.each(member -> member.run(allReduce(member.ints(1, 0))));
    var _ = three.rank(1).submit(unevenAllToAll(1, new Blocks(2, 1, 1)));
    var _ = three.rank(2).submit(unevenAllToAll(2, new Blocks(1, 1, 1)));
    queueAtRankZero(1);
    queueAtRankZero(2);
    Call call = unevenAllToAll(0, new Blocks(1, 1, 1));
    assertThatThrownBy(() -> three.rank(0).run(call))
        .isInstanceOf(MismatchException.class)
        .hasMessageContaining("expected 1 elements from rank 1, which sent 2");
  }

  @Test
  void aCallThatReadsNothingStillFindsAQueuedMismatch() {
    three.each(member -> member.run(allReduce(member.ints(1, 0))));
    three.rank(1).run(broadcast(three.rank(1).ints(1, 0), 1));
    queueAtRankZero(1);
    Call call = broadcast(three.rank(0).ints(1, 0), 0);
    assertThatThrownBy(() -> three.rank(0).run(call)).isInstanceOf(MismatchException.class);
  }

  private static Call reduce(Span span) {
    return new Call(Kind.REDUCE, null, span, ReduceOp.SUM, 0, 0);
  }

  /** Expects one element from each rank. */
  private Call unevenAllToAll(int rank, Blocks sent) {
    Span in = three.rank(rank).ints((int) sent.total(), 1);
    Span out = three.rank(rank).ints(3, 0);
    return new Call(Kind.ALL_TO_ALL, in, out, null, 0, 0, sent, new Blocks(1, 1, 1));
  }

  private long receivedByRankZero() {
    return three.engines.getFirst().metrics().getTransportBytesOrThrow(medium.label());
  }

  /** Rank 1 adds each call's number, and rank 2 a thousand times that. */
  private void contribute(int rank, int count, int firstCall, int endCall) {
    var member = three.rank(rank);
    for (int call = firstCall; call < endCall; call++) {
      member.run(reduce(member.ints(count, rank == 1 ? call : 1000 * call)));
    }
  }

  /** A link keeps its order, so all that came before a message is queued once that is received. */
  private void queueAtRankZero(int sender) {
    three.rank(sender).run(send(three.rank(sender).ints(1, 0), 0, 0));
    three.rank(0).run(recv(three.rank(0).ints(1, 0), sender, 0));
  }

  @Test
  void sendsBeyondTheCreditWaitAndKeepTheirOrder() {
    var sender = three.rank(0);
    var sends =
        IntStream.range(0, 1000)
            .mapToObj(index -> sender.submit(send(sender.ints(1000, index), 1, 5)))
            .toList();
    sends.getFirst().join();
    assertThat(sends.getLast()).isNotDone();
    Span target = three.rank(1).ints(1000, -1);
    for (int index = 0; index < sends.size(); index++) {
      Receipt receipt = three.rank(1).run(recv(target, Call.ANY, Call.ANY));
      assertThat(receipt).isEqualTo(new Receipt(0, 5, 1000));
      assertThat(distinct(target)).containsExactly(index);
    }
    sends.getLast().join();
  }

  @Test
  void aSmallSendFindsCreditThatHasComeBackUnread() {
    Span source = three.rank(0).ints(4096, 1);
    Span target = three.rank(1).ints(4096, 0);
    // One thread plays both ranks, so a send that waited for its receive would never return.
    for (int message = 0; message < 1000; message++) {
      three.rank(0).run(send(source, 1, message));
      assertThat(three.rank(1).run(recv(target, 0, message)).tag()).isEqualTo(message);
    }
  }

  @Test
  void dormantReceivesWakeForTheirMessageOrItsSendersLeave() {
    var receiver = three.rank(1);
    Span target = receiver.ints(1, 0);
    var receives =
        IntStream.range(0, 5000).mapToObj(tag -> receiver.submit(recv(target, 0, tag))).toList();
    Span source = three.rank(0).ints(1, 4);
    for (int tag = 4999; tag > 0; tag--) {
      three.rank(0).run(send(source, 1, tag));
    }
    assertThat(receives.get(1).join()).isEqualTo(new Receipt(0, 1, 1));
    assertThat(receives.getFirst()).isNotDone();
    three.rank(0).group().close();
    assertThatThrownBy(receives.getFirst()::join).hasCauseInstanceOf(RankFailedException.class);
  }

  @Test
  void aPlanRepeatsItsCalls() {
    three.each(
        member -> {
          Span span = member.ints(3, 1);
          member.group().plan(List.of(allReduce(span), broadcast(span, 2))).run(5, TIMEOUT);
          assertThat(distinct(span)).containsExactly(243);
        });
  }

  @Test
  void aBufferClosedDuringItsCallLastsUntilTheCallEnds() {
    Span source = three.rank(0).ints(1 << 20, 7);
    var sent = three.rank(0).submit(send(source, 1, 0));
    source.buffer().close();
    Span target = three.rank(1).ints(1 << 20, 0);
    three.rank(1).run(recv(target, 0, 0));
    sent.join();
    assertThat(distinct(target)).containsExactly(7);
    target.buffer().close();
    await().until(() -> three.engines.getFirst().metrics().getMemoryBytesOrThrow("cpu") == 0);
    assertThatThrownBy(() -> three.rank(0).run(send(source, 1, 0)))
        .isInstanceOf(IllegalStateException.class);
  }

  @Test
  void ranksThatExchangeNothingStillFindTheirMismatch() {
    three.each(
        member ->
            assertThatThrownBy(
                    () -> member.run(broadcast(member.ints(1, 0), (member.rank() + 1) % 3)))
                .isInstanceOf(MismatchException.class)
                .hasMessageMatching(".*called broadcast.*root.*, but rank.*called broadcast.*"));
  }

  @Test
  void aRankThatMadeAnotherCallAndLeftIsAMismatch() {
    three.each(member -> member.run(allReduce(member.ints(1, 0))));
    var leaver = three.rank(0);
    leaver.run(new Call(Kind.REDUCE, null, leaver.ints(1, 0), ReduceOp.SUM, 2, 0));
    leaver.group().close();

    assertThatThrownBy(() -> three.rank(1).run(broadcast(three.rank(1).ints(1, 0), 0)))
        .isInstanceOf(MismatchException.class)
        .hasMessageContainingAll("rank 1 called broadcast", "but rank 0 called");
  }

  @Test
  void anAbortedOfferIsNeverReceived() {
    Span source = three.rank(0).ints(1 << 20, 7);
    var sent = three.rank(0).submit(send(source, 1, 0));
    three.rank(0).backend().fail("it was told to");
    assertThatThrownBy(sent::join).hasCauseInstanceOf(RankFailedException.class);
    assertThatThrownBy(() -> three.rank(1).run(recv(three.rank(1).ints(1 << 20, 0), 0, 0)))
        .isInstanceOf(RankFailedException.class)
        .hasMessageContaining("rank 0 failed: it was told to");
  }

  @Test
  void leavingFailsOnlyTheCallsThatNeedMore() {
    three.rank(0).run(send(three.rank(0).ints(1, 9), 1, 0));
    three.rank(0).group().close();
    var receiver = three.rank(1);
    Span target = receiver.ints(1, 0);
    receiver.run(recv(target, 0, 0));
    assertThat(distinct(target)).containsExactly(9);
    var failed =
        catchThrowableOfType(RankFailedException.class, () -> receiver.run(recv(target, 0, 0)));
    assertThat(failed.failedRanks()).containsExactly(0);
  }

  @Test
  void aTimeoutNamesTheRankThatNeverCalled() {
    var other = three.rank(1).submit(allReduce(three.rank(1).ints(1, 0)));
    Call call = allReduce(three.rank(0).ints(1, 0));
    var late =
        catchThrowableOfType(
            OperationTimeoutException.class,
            () -> three.rank(0).group().run(call, Duration.ofMillis(300).toNanos()));
    assertThat(late.missingRanks()).containsExactly(2);
    assertThatThrownBy(other::join).hasCauseInstanceOf(OperationTimeoutException.class);
  }

  @Test
  void anInterruptAbortsTheGroupAndKeepsTheFlag() {
    Call call = allReduce(three.rank(0).ints(1, 0));
    Thread.currentThread().interrupt();
    assertThatThrownBy(() -> three.rank(0).run(call))
        .isExactlyInstanceOf(TuttiException.class)
        .hasMessageContaining("interrupted");
    assertThat(Thread.interrupted()).isTrue();
    assertThat(three.rank(2).group().failure().join().getRanksList()).containsExactly(0);
  }
}
