package io.tutti.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.Cluster;
import io.tutti.Device;
import io.tutti.Tutti;
import io.tutti.it.cases.ArithmeticCases;
import io.tutti.it.cases.RunCases;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Rig;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tensors whose sizes and offsets do not fit an int. */
final class PastTwoGibTest {
  @RegisterExtension final Rig rig = new Rig();

  @ParameterizedTest
  @ValueSource(strings = {"auto", "tcp"})
  void areSentBroadcastAndReduced(String transport) throws Exception {
    rig.optimize();
    Daemons daemons = rig.daemons(2, "--transport", transport);
    try (Cluster cluster = Tutti.connect(daemons.address())) {
      ArithmeticCases.PAST_TWO_GIB.body().run(cluster, Device.cpu());
    }
  }

  @Test
  void areStreamedForAClientThatCannotMap() {
    Child client =
        rig.java25(RunCases.class, rig.daemons(2).address(), "cpu", "send-past-two-gib")
            .env("TUTTI_SHM_DIR", rig.folder().toString())
            .env("JAVA_TOOL_OPTIONS", "-Dorg.slf4j.simpleLogger.log.io.tutti.internal.remote=debug")
            .succeed();

    assertThat(client.out().lines()).containsExactly("send-past-two-gib");
    assertThat(client.err())
        .contains("2147483653 bytes on cpu are streamed")
        .doesNotContain("mapped");
  }
}
