package io.tutti.it.commands;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.tutti.Cluster;
import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Tutti;
import io.tutti.internal.settings.HostOptions;
import io.tutti.internal.settings.Values;
import io.tutti.internal.worker.WorkerSettings;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Rig;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** {@code tutti workers}, which looks after one host's daemons. */
final class WorkersCommandTest {
  @RegisterExtension final Rig rig = new Rig();

  @Test
  void daemonsShareTheMemoryComeBackAndDrain() {
    Child coordinator = rig.coordinator();
    Daemons cluster = new Daemons(coordinator, List.of());
    Child workers =
        rig.tutti("workers", "--coordinator", cluster.address(), "--name", "node")
            .args("--daemons", "2", "--memory-limit", "64MiB", "--drain-timeout", "5m")
            .start();
    workers.awaitOut("^worker ready name=node-1 ");

    workers.descendants().getFirst().destroyForcibly();
    workers.awaitErr("worker node-\\d ended with exit code 137, and has been started again");
    await().until(() -> rig.status(cluster).lines().filter(it -> it.contains("live")).count() == 2);

    List<ProcessHandle> daemons = workers.descendants();
    try (Cluster client = Tutti.connect(cluster.address());
        Job job = client.createJob("last", 2)) {
      workers.terminate();
      await().until(() -> rig.status(cluster).contains("draining"));
      job.run(Group::barrier);
      assertThatThrownBy(() -> job.rank(0).allocate(DType.INT8, 33 << 20))
          .hasMessageContaining("32 MiB");
    }
    assertThat(workers.exitCode()).isZero();
    assertThat(daemons).hasSize(2).noneMatch(ProcessHandle::isAlive);
  }

  @Test
  void defaultsLeaveEachDaemonAUsefulShareOfTheMemory() {
    var flags =
        Map.of("--coordinator", "127.0.0.1:1", "--daemons", "4", "--job-memory-limit", "4000");
    var tight = Map.of("--coordinator", "127.0.0.1:1", "--memory-limit", "1500MiB");

    assertThat(HostOptions.daemons(new Values(Map.of(), flags), Map.of()).values())
        .hasSize(4)
        .allSatisfy(
            own ->
                assertThat(own)
                    .containsEntry("TUTTI_JOB_MEMORY_LIMIT", "1000")
                    .containsEntry(
                        "TUTTI_MEMORY_LIMIT", "" + WorkerSettings.defaultMemoryLimitBytes() / 4));
    assertThat(HostOptions.daemons(new Values(Map.of(), tight), Map.of())).hasSize(1);
  }

  @Test
  void aPortWithNoRoomAboveItIsRefused() {
    Child workers =
        rig.tutti("workers", "--coordinator=127.0.0.1:1", "--daemons=2", "--data=127.0.0.1:65530")
            .run();

    assertThat(workers.exitCode()).isEqualTo(2);
    assertThat(workers.err()).contains("--data: port 65530 leaves no room");
  }
}
