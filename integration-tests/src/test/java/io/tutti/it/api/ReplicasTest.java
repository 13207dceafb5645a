package io.tutti.it.api;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.harness.Child;
import io.tutti.it.harness.Rig;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Runs {@link ReplicasProgram}, on each kind of device and through each kind of rendezvous. */
final class ReplicasTest {
  @RegisterExtension final Rig rig = new Rig();

  @ParameterizedTest
  @CsvSource({"cpu, folder, 17, 2 5 8 3", "cpu, redis, 29, 7 4 6", "cuda, folder, 17, 2 5 8 3"})
  void replicasBroadcastAndReduce(String device, String place, String seed, String sizes) {
    if (device.equals("cuda")) {
      rig.useStandInGpus();
    }
    String uri = place.equals("redis") ? rig.redis().uri("replicas") : "file://" + rig.folder();
    String[] jobs = sizes.split(" ", -1);
    List<Child> halves =
        Stream.of("0", "1")
            .map(parity -> rig.java25(ReplicasProgram.class, parity, device, seed).args(jobs))
            .map(launch -> launch.env("TUTTI_RENDEZVOUS", uri).start())
            .toList();
    for (Child half : halves) {
      assertThat(half.exitCode()).isZero();
      assertThat(half.out().lines())
          .containsExactlyElementsOf(Stream.of(jobs).map(it -> it + " ranks are right").toList());
    }
  }
}
