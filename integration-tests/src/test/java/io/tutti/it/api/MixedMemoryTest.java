package io.tutti.it.api;

import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.tutti.Cluster;
import io.tutti.DType;
import io.tutti.Job;
import io.tutti.Tutti;
import io.tutti.it.api.Guarded.Home;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Rig;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The {@link MemoryMixer} over TCP. {@link WrapTest} runs it over shared memory. */
final class MixedMemoryTest {
  @RegisterExtension final Rig rig = new Rig();

  @Test
  void onEmbeddedWorkers() {
    rig.java25(MemoryMixer.class).env("TUTTI_TRANSPORT", "tcp").env("TUTTI_WARM_UP", "0").succeed();
  }

  @Test
  void onDaemonsOfAnotherHost() {
    Child coordinator = rig.coordinator();
    // Processes that share no folder of shared memory count as being on different hosts.
    List.of("w0", "w1").stream()
        .map(name -> rig.worker(coordinator, name, "--transport", "tcp"))
        .map(worker -> worker.env("TUTTI_SHM_DIR", rig.folder().toString()))
        .map(worker -> worker.env("TUTTI_WARM_UP", "0").start())
        .toList()
        .forEach(Child::awaitReady);
    try (Cluster cluster = Tutti.connect(coordinator.grpc())) {
      try (Job job = cluster.createJob("far", 1)) {
        assertThatIllegalStateException()
            .isThrownBy(job.rank(0).allocate(DType.INT32, 1)::asByteBuffer)
            .withMessageContaining("wrap");
      }
      MemoryMixer.mix(
          cluster, List.of(Home.ARRAY, Home.HEAP_BUFFER, Home.DIRECT_BUFFER, Home.TENSOR));
    }
  }
}
