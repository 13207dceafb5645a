package io.tutti.internal.worker.engine;

import static io.tutti.internal.worker.engine.Ensemble.distinct;
import static io.tutti.internal.worker.engine.Ensemble.recv;
import static io.tutti.internal.worker.engine.Ensemble.send;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.RankFailedException;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.meter.DataPath;
import io.tutti.internal.worker.tensor.Allocation;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Large transfers over real sockets, which the kernel reads from the sender's tensor. */
class LoanTest {
  /** As long as one frame can be. */
  private static final int COUNT = 255 << 10;

  private Ensemble two;
  private Span source;
  private Span target;
  private CompletableFuture<?> sent;
  private CompletableFuture<?> received;

  @BeforeEach
  void start() throws IOException {
    two = new Ensemble(2, Medium.TCP);
    source = two.rank(0).ints(COUNT, 7);
    // Only a client that knows where a tensor lies can disown it.
    assertThat(source.buffer().location()).isPresent();
    target = two.rank(1).ints(COUNT, 0);
    // Shows the kernel how short a round trip is, and widens its buffers.
    for (int time = 0; time < 20; time++) {
      transfer(source, target);
    }
    target.buffer().fill(0, COUNT, 4, 0);
  }

  @AfterEach
  void stop() {
    two.close();
  }

  @Test
  void aSendLastsUntilItsPagesHaveBeenRead() {
    whileUnderWay(() -> assertThat(sent).isNotDone());
    sent.join();
    received.join();
    assertThat(distinct(target)).containsExactly(7);
    assertThat(two.count(DataPath.LOAN)).isPositive();
  }

  @Test
  void whatIsWrittenAfterAnAbortIsNeverReceived() {
    whileUnderWay(
        () -> {
          abortSender();
          source.buffer().fill(0, COUNT, 4, 8);
        });
    assertThatThrownBy(received::join).hasCauseInstanceOf(RankFailedException.class);
  }

  @Test
  void aTensorDisownedUnderWayIsNotVouchedFor() {
    List<Ensemble.Member> other = two.duplicate();
    whileUnderWay(this::disownSource);
    // A later transfer takes the same steps on this link, so the first would have ended before it.
    CompletableFuture<?> later = other.get(1).submit(send(two.rank(1).ints(COUNT, 1), 0, 2));
    Span array = new Span(CallerMemory.ofArray(new int[COUNT]), DType.INT32, 0, COUNT);
    other.get(0).run(recv(array, 1, 2));
    later.join();
    two.rank(0).group().abort(Failure.newBuilder().setKind(Failure.Kind.KIND_RANK_FAILED).build());
    assertThatThrownBy(received::join).hasCauseInstanceOf(RankFailedException.class);
  }

  @Test
  void aDisownedTensorIsNotCopiedEither() throws IOException {
    Files.delete(Allocation.of(source).block().region().file());
    disownSource();
    received = two.rank(1).submit(recv(target, 0, 0));
    assertThatThrownBy(() -> two.rank(0).run(send(source, 1, 0)))
        .hasMessageContaining("has given this worker up");
    assertThatThrownBy(received::join).hasCauseInstanceOf(RankFailedException.class);
    assertThat(distinct(target)).containsExactly(0);
  }

  /** Does as a client that has given up on its worker, and then reuses its tensor. */
  private void disownSource() {
    Raw.putInt(Allocation.of(source).block().region().address(), 1);
    source.buffer().fill(0, COUNT, 4, 8);
  }

  private void abortSender() {
    two.rank(0).group().abort(Failure.newBuilder().setKind(Failure.Kind.KIND_RANK_FAILED).build());
    assertThatThrownBy(sent::join).hasCauseInstanceOf(RankFailedException.class);
  }

  @Test
  void anyRangeOfATensorArrivesInOrder() {
    int[] values = new SplittableRandom(1).ints(5_000_000).toArray();
    var buffer = two.rank(0).backend().allocate(Device.cpu(), 4L * values.length);
    buffer.writeArray(0, values, 0, values.length);
    for (int count : new int[] {COUNT - 1, COUNT, COUNT + 1, values.length - 3}) {
      Span into = two.rank(1).ints(count, 0);
      transfer(new Span(buffer, DType.INT32, 12, count), into);
      int[] arrived = new int[count];
      into.buffer().readArray(0, arrived, 0, count);
      assertThat(Arrays.mismatch(arrived, 0, count, values, 3, 3 + count)).isEqualTo(-1);
    }
  }

  @Test
  void aTensorWhoseFileCannotBeOpenedIsCopied() throws IOException {
    Files.delete(Allocation.of(source).block().region().file());
    transfer(source, target);
    assertThat(distinct(target)).containsExactly(7);
  }

  private void transfer(Span from, Span to) {
    sent = two.rank(0).submit(send(from, 1, 0));
    two.rank(1).run(recv(to, 0, 0));
    sent.join();
  }

  /** Acts once the sender has begun on the source, and before the receiver has read any of it. */
  private void whileUnderWay(Runnable action) {
    sent = two.rank(0).submit(send(source, 1, 0));
    // This arrives after the offer.
    two.rank(0).run(send(two.rank(0).ints(1, 0), 1, 1));
    two.rank(1).run(recv(two.rank(1).ints(1, 0), 0, 1));
    Executor sender = two.engines.get(0).executor();
    Executor receiver = two.engines.get(1).executor();
    sender.lock();
    long before = sender.movement();
    received = two.rank(1).submit(recv(target, 0, 0));
    receiver.lock();
    try {
      sender.unlock();
      // The pull is one move, and the frame that answers it another.
      await().until(() -> movement(sender) >= before + 2);
      action.run();
    } finally {
      receiver.unlock();
    }
  }

  private static long movement(Executor executor) {
    AtomicLong movement = new AtomicLong();
    executor.locked(() -> movement.set(executor.movement()));
    return movement.get();
  }
}
