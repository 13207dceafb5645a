package io.tutti.it.api;

import static io.tutti.DType.INT32;
import static io.tutti.Group.ANY_SOURCE;
import static io.tutti.Group.ANY_TAG;
import static java.util.concurrent.TimeUnit.MICROSECONDS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.tutti.ArrayRange;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Op;
import io.tutti.RankFailedException;
import io.tutti.Receipt;
import io.tutti.Tensor;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;

/** Looking for a message without waiting for it. */
final class ProbeAndWithdrawTest extends OnBothClusters {
  @Test
  void aProbeShowsWhatAReceiveWouldMatchAndLeavesIt() {
    try (Job job = job(2)) {
      Group world = job.rank(0);
      Group sender = job.rank(1);
      assertThat(world.probe(ANY_SOURCE, ANY_TAG)).isEmpty();
      sender.send(sender.allocate(INT32, 3), 0, 7);
      CompletableFuture<Void> large = sender.submit(Op.send(sender.allocate(INT32, 1 << 20), 0, 8));
      assertThat(await().until(() -> world.probe(1, 8), Optional::isPresent))
          .contains(new Receipt(1, 8, 1 << 20));
      assertThat(world.probe(1, 9)).isEmpty();
      assertThat(world.probe(0, ANY_TAG)).isEmpty();
      for (Receipt next : new Receipt[] {new Receipt(1, 7, 3), new Receipt(1, 8, 1 << 20)}) {
        assertThat(world.probe(ANY_SOURCE, ANY_TAG)).contains(next);
        assertThat(world.recv(world.allocate(INT32, next.count()), ANY_SOURCE, ANY_TAG))
            .isEqualTo(next);
      }
      large.join();
      assertThat(world.probe(1, ANY_TAG)).isEmpty();
      sender.abort(new Exception("enough"));
      await()
          .untilAsserted(
              () ->
                  assertThatThrownBy(() -> world.probe(1, 0))
                      .isInstanceOf(RankFailedException.class));
    }
  }

  @Test
  void aWithdrawnReceiveLeavesItsMemoryTheMessageAndTheGroup() {
    try (Job job = job(2)) {
      Group world = job.rank(0);
      int[] untouched = {-1};
      Op<Receipt> receive = Op.recv(world.wrap(ArrayRange.of(untouched)), ANY_SOURCE, 0);
      CompletableFuture<Receipt> cancelled = world.submit(receive);
      assertThat(cancelled.cancel(false)).isTrue();
      assertThat(cancelled).isCancelled();
      assertThatThrownBy(world.submit(receive).orTimeout(1, MILLISECONDS)::join)
          .hasCauseInstanceOf(TimeoutException.class);
      assertThat(world.submit(receive).completeOnTimeout(null, 1, MILLISECONDS).join()).isNull();
      job.rank(1).send(job.rank(1).allocate(INT32, 1).fill(5), 0, 0);
      Tensor later = world.allocate(INT32, 1);
      world.recv(later, 1, 0);
      assertThat(later.toIntArray()).containsExactly(5);
      assertThat(untouched).containsExactly(-1);
    }
  }

  @Test
  void pollingWithTimeoutsGetsEveryMessageOnceAndInOrder() {
    int messages = 300;
    run(
        2,
        world -> {
          int[] values = new int[50_000];
          Tensor tensor = world.wrap(ArrayRange.of(values));
          for (int message = 0; message < messages; message++) {
            int count = message % 3 == 0 ? values.length : 1;
            if (world.rank() == 1) {
              values[count - 1] = message;
              world.send(tensor.slice(0, count), 0, 0);
            } else {
              Receipt receipt = null;
              while (receipt == null) {
                receipt =
                    world
                        .submit(Op.recv(tensor, 1, 0))
                        .completeOnTimeout(null, message, MICROSECONDS)
                        .join();
              }
              assertThat(receipt.count()).isEqualTo(count);
              assertThat(values[count - 1]).isEqualTo(message);
            }
          }
        });
  }
}
