package io.tutti.internal.client.join;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.util.concurrent.Uninterruptibles;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.spi.Embedding;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;

final class RetirementTest {
  private final CountDownLatch otherRanks = new CountDownLatch(1);
  private final CompletableFuture<Thread> stoppedBy = new CompletableFuture<>();
  private final Embedding.Coordinator server =
      new Embedding.Coordinator() {
        @Override
        public HostPort address() {
          return new HostPort("127.0.0.1", 0);
        }

        @Override
        public boolean awaitIdle(Duration limit) {
          return Uninterruptibles.awaitUninterruptibly(otherRanks, limit);
        }

        @Override
        public void close() {
          stoppedBy.complete(Thread.currentThread());
        }
      };

  @Test
  void ranksThatOutlastRankZerosPatienceKeepTheirCoordinator() {
    try {
      Retirement.stopWhenIdle(server, "j", Duration.ZERO);
      assertThat(stoppedBy).isNotDone();
    } finally {
      otherRanks.countDown();
    }
    assertThat(stoppedBy.join().isDaemon()).isFalse();
  }

  @Test
  void anIdleCoordinatorHasStoppedOnReturn() {
    otherRanks.countDown();
    Retirement.stopWhenIdle(server, "j", Duration.ZERO);
    assertThat(stoppedBy).isCompletedWithValue(Thread.currentThread());
  }
}
