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

/** Nine ranks on three network namespaces, which have five, two and two of them. */
@Tag("namespaces")
final class ThreeHostsTest {
  private static final String WITHOUT_BORING_SSL =
      "-Dio.tutti.internal.shaded.io.grpc.netty.shaded.io.netty.handler.ssl.noOpenSsl=true";

  @RegisterExtension final Rig rig = new Rig().optimize();

  @Test
  void everyCollectiveGivesTheBitsOfOneHost() {
    List<Host> hosts = Host.onASwitch(rig, 3);
    Host first = hosts.getFirst();
    String address = first.address() + ":29400";
    on(first, rig.tutti("coordinator", "--listen", address, "--state", "memory"))
        .start()
        .awaitReady();
    Child large =
        workers(first, address, "a", "--daemons=2", "--data=" + first.address() + ":29411");
    Child small =
        on(hosts.get(1), rig.tutti("workers", "--coordinator", address, "--name=b", "--daemons=1"))
            .env("JDK_JAVA_OPTIONS", WITHOUT_BORING_SSL)
            .start();
    Child odd = workers(hosts.get(2), address, "c", "--daemons=1", "--algorithms=gather=tree");
    large.awaitOut("ready name=a-1 .*data=\\S+:29421 ");
    small.awaitOut("ready name=b-0 ");
    odd.awaitOut("ready name=c-0 ");

    Child client = on(first, rig.java25(RunCases.class, address, "cpu", "nine-ranks")).succeed();

    assertThat(client.out()).isEqualTo("every-collective\n");
    assertThat(small.err()).contains("by TCP with TLS, from the JDK");
    assertThat(large.err())
        .contains("links to b-0 by TCP with TLS, from BoringSSL", "links to a-1 by shared memory")
        .containsPattern("allReduce\\(FLOAT16.* among 9 uses chain")
        .containsPattern("reduceScatter.* among 9 uses chain")
        .containsPattern("broadcast.* among 9 uses relay")
        .containsPattern("allGather.* among 9 uses by-host")
        .containsPattern(" gather.* among 9 uses tree");
  }

  private Child workers(Host host, String coordinator, String name, String... flags) {
    return on(host, rig.tutti("workers", "--coordinator", coordinator, "--name", name).args(flags))
        .start();
  }

  private static Launch on(Host host, Launch launch) {
    return host.on(launch).env("TUTTI_TOKEN", "3".repeat(64)).env("TUTTI_LOG_LEVEL", "debug");
  }
}
