package io.tutti.internal.worker;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.worker.Practice.Caller;
import io.tutti.internal.worker.WarmUp.Session;
import java.io.IOException;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WarmUpTest {
  @ParameterizedTest
  @CsvSource({"shm, JAVA", "tcp, JAVA", "shm, REMOTE", "tcp, REMOTE"})
  void practisesOnTheWorkersTransport(String transport, Caller caller) throws IOException {
    var metrics = WarmUp.practise(new Session(transport.equals("tcp"), 2, caller), () -> {});
    assertThat(metrics.getTransportBytesOrThrow(transport)).isPositive();
    assertThat(metrics.getErrorsMap().values()).containsOnly(0L);
  }

  @Test
  void practisesEachTransportThatTheWorkerMayUse() {
    assertThat(WarmUp.sessions(false, false, Caller.JAVA)).noneMatch(Session::overTcp);
    assertThat(WarmUp.sessions(false, true, Caller.JAVA))
        .extracting(Session::overTcp)
        .contains(true, false);
    assertThat(WarmUp.sessions(true, false, Caller.JAVA)).allMatch(Session::overTcp);
  }

  @Test
  void onlyADaemonThatIsGivenNoLimitRegistersAtOnce() {
    HostPort any = new HostPort("127.0.0.1", 0);
    WorkerSettings.Builder settings = WorkerSettings.builder("w", any, Security.random());
    assertThat(settings.build().waitsForWarmUp()).isTrue();
    assertThat(settings.listen(any).build().waitsForWarmUp()).isFalse();
    assertThat(settings.warmUp(Duration.ofSeconds(1)).build().waitsForWarmUp()).isTrue();
  }
}
