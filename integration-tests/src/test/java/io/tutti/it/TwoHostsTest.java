package io.tutti.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.cases.RunCases;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Host;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Rig;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Groups that span two network namespaces, driven by a client that is remote to most ranks. */
@Tag("namespaces")
@Tag("alone")
final class TwoHostsTest {
  @RegisterExtension final Rig rig = new Rig().optimize();

  @Test
  void oneGroupMixesSharedMemoryAndTcp() {
    List<Host> hosts = Host.pair(rig);
    Host far = hosts.get(0);
    Host near = hosts.get(1);
    Child coordinator =
        on(far, rig.tutti("coordinator", "--listen", far.address() + ":0")).start().awaitReady();
    List<Child> workers =
        List.of(
            on(far, rig.worker(coordinator, "w0")).start(),
            on(far, rig.worker(coordinator, "w1")).start(),
            on(near, rig.worker(coordinator, "w2")).start());
    workers.forEach(Child::awaitReady);

    Child client =
        on(
                near,
                rig.java25(
                    RunCases.class, coordinator.grpc(), "cpu", "arithmetic", "programs", "hosts"))
            .env("JAVA_TOOL_OPTIONS", "-Dorg.slf4j.simpleLogger.log.io.tutti.internal.remote=debug")
            .succeed();

    assertThat(client.out()).contains("rank-order", "random-program-7", "[[0, 1], [0, 1], [2]]");
    assertThat(workers.get(0).err())
        .contains("links to w1 by shared memory", "links to w2 by TCP with TLS");
    assertThat(workers.get(2).ready("data")).startsWith(near.address());
    assertThat(client.err())
        .containsPattern("rank 0: .* streamed")
        .containsPattern("rank 2: .* mapped")
        .doesNotContainPattern("rank [01]: .* mapped");
  }

  private static Launch on(Host host, Launch launch) {
    return host.on(launch)
        .env("TUTTI_TOKEN", "a-secret-for-two-hosts")
        .env("TUTTI_LOG_LEVEL", "info");
  }
}
