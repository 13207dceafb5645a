package io.tutti.internal.client.session;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.util.concurrent.Uninterruptibles;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

final class CallbacksTest {
  @Test
  void aBurstNeedsNoThreadForEachTask() {
    List<Runnable> requested = new ArrayList<>();
    Callbacks callbacks = new Callbacks(requested::add);
    AtomicInteger done = new AtomicInteger();
    for (int task = 0; task < 1000; task++) {
      callbacks.execute(done::incrementAndGet);
    }
    requested.get(0).run();
    assertThat(done).hasValue(1000);
    assertThat(requested).hasSize(2);
  }

  @Test
  void tasksMayWaitForEachOther() throws InterruptedException {
    Callbacks callbacks = new Callbacks(task -> new Thread(task).start());
    CountDownLatch started = new CountDownLatch(20);
    for (int task = 0; task < 20; task++) {
      callbacks.execute(
          () -> {
            started.countDown();
            var unused = Uninterruptibles.awaitUninterruptibly(started, 90, TimeUnit.SECONDS);
          });
    }
    assertThat(started.await(60, TimeUnit.SECONDS)).isTrue();
  }
}
