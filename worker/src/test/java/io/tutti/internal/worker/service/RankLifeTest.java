package io.tutti.internal.worker.service;

import static io.tutti.internal.worker.service.ServiceFixture.GROUP_RANK;
import static io.tutti.internal.worker.service.ServiceFixture.TIMEOUT_NANOS;
import static io.tutti.internal.worker.service.ServiceFixture.pair;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.tutti.Device;
import io.tutti.RankFailedException;
import io.tutti.TuttiException;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.worker.service.ScriptedWorker.Started;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A rank lives as long as its stream, and both ends learn how it ended. */
final class RankLifeTest {
  private static final Call BARRIER = new Call(Kind.BARRIER, null, null, null, 0, 0);

  @AutoClose private final ServiceFixture fixture = new ServiceFixture();
  private final ScriptedWorker backend = fixture.backend;

  RankLifeTest() throws IOException {}

  @Test
  void closesInGoodOrder() {
    RankBackend rank = fixture.attach(true);
    Buffer buffer = rank.allocate(Device.cpu(), 8);
    GroupBackend group = pair(rank);
    backend.endsAtOnce = true;
    assertThat(group.run(BARRIER, TIMEOUT_NANOS)).isNull();
    rank.close();
    rank.close();
    fixture.service.close();

    assertThat(backend.rankEndings).containsExactly("closed");
    assertThat(backend.buffers).noneMatch(ScriptedWorker.FileBuffer::isDisowned);
    assertThatIllegalStateException().isThrownBy(() -> buffer.fill(0, 1, 1, 0));
    assertThatIllegalStateException().isThrownBy(() -> group.run(BARRIER, TIMEOUT_NANOS));
    assertThatIllegalStateException().isThrownBy(() -> rank.allocate(Device.cpu(), 8));
    await().until(RankLifeTest::noLaneIsServed);
  }

  @Test
  void failsForTheClientsReason() throws Exception {
    RankBackend rank = fixture.attach(true);
    GroupBackend group = pair(rank);
    rank.fail("its task threw");
    assertThat(backend.rankEndings.take()).isEqualTo("its task threw");
    assertThat(group.failure().get().getMessage())
        .isEqualTo("job job-a, group pair: rank 1 failed: its task threw");
  }

  @ParameterizedTest
  @CsvSource({"true, died", "false, died", "true, silent", "false, silent"})
  void eachEndOutlivesTheOther(boolean sameHost, String fate) throws Exception {
    try (CuttableProxy relay = new CuttableProxy(fixture.server.address())) {
      fixture.liveness = Duration.ofSeconds(fate.equals("silent") ? 1 : 600);
      RankBackend rank = fixture.attach(sameHost, relay.address());
      Buffer buffer = rank.allocate(Device.cpu(), 8);
      GroupBackend group = pair(rank);
      Future<?> blocked = fixture.threads.submit(() -> group.run(BARRIER, TIMEOUT_NANOS));
      Started started = backend.nextStarted();
      Future<?> submitted = group.submit(List.of(BARRIER), TIMEOUT_NANOS);

      if (fate.equals("silent")) {
        relay.silence();
      } else {
        relay.close();
      }
      for (Future<?> call : List.of(blocked, submitted)) {
        assertThatThrownBy(call::get)
            .cause()
            .hasMessageContainingAll("barrier", "job-a", "pair", "w0", fate)
            .isInstanceOfSatisfying(
                RankFailedException.class,
                failed -> assertThat(failed.failedRanks()).containsExactly(GROUP_RANK));
      }
      assertThat(backend.buffers.getFirst().isDisowned()).isEqualTo(sameHost);
      assertThat(backend.rankEndings.take()).contains("client", fate);
      assertThatThrownBy(() -> group.run(BARRIER, TIMEOUT_NANOS))
          .isInstanceOf(RankFailedException.class);
      assertThatThrownBy(() -> buffer.fill(0, 1, 1, 0)).isInstanceOf(RankFailedException.class);
      group.close();
      rank.close();
      started.end().complete(null);
      await().until(RankLifeTest::noLaneIsServed);
    }
  }

  @Test
  void pingsKeepAnIdleRankAlive() {
    fixture.liveness = Duration.ofSeconds(1);
    GroupBackend group = pair(fixture.attach(true));
    await().during(Duration.ofSeconds(2)).until(() -> !group.failure().isDone());
  }

  @Test
  void aStoppedWorkerTellsItsClients() throws Exception {
    GroupBackend group = pair(fixture.attach(true));
    fixture.service.close();
    assertThat(backend.rankEndings).containsExactly("its worker w0 was stopped");
    assertThat(group.failure().get().getMessage()).endsWith("its worker w0 was stopped");
  }

  @Test
  void namesAWorkerThatCannotBeReached() {
    fixture.server.close();
    assertThatThrownBy(() -> fixture.attach(true))
        .isExactlyInstanceOf(TuttiException.class)
        .hasMessageContaining("w0 at " + fixture.server.address() + " cannot be reached");
  }

  private static boolean noLaneIsServed() {
    return Thread.getAllStackTraces().keySet().stream()
        .noneMatch(thread -> thread.getName().equals("tutti-lane"));
  }
}
