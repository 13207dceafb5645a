package io.tutti.it;

import static io.tutti.it.faults.Puppet.expect;
import static io.tutti.it.faults.Puppet.join;
import static io.tutti.it.faults.Puppet.succeed;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.tutti.it.faults.Puppet;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Host;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A coordinator whose host goes away without closing a connection. */
@Tag("namespaces")
final class VanishingHostTest {
  @RegisterExtension final Rig rig = new Rig();

  @Test
  void workersAndClientsFindItAgainWithinTheLivenessLimit() {
    Project.tool("nft", "nftables");
    List<Host> hosts = Host.pair(rig);
    Host head = hosts.get(0);
    Host node = hosts.get(1);
    Child coordinator =
        on(
                head,
                rig.tutti(
                    "coordinator",
                    "--listen",
                    "10.0.0.1:29400",
                    "--liveness-timeout=20s",
                    "--state=file:" + rig.folder()))
            .start();
    Child worker = on(node, rig.worker(coordinator, "w0")).start().awaitReady();
    List<Puppet> ranks = Puppet.start(2, on(node, Puppet.client(rig, coordinator)));
    join(ranks, "patient");
    ranks.get(0).tell("meet back");
    await()
        .atMost(Duration.ofMinutes(1))
        .until(
            () ->
                on(head, rig.tutti("status", "--coordinator", coordinator.grpc()))
                    .succeed()
                    .out()
                    .contains("back"));

    // The old connections stay silent for good, as behind a firewall that has forgotten them.
    nft(
        head,
        "table ip void { chain old { type filter hook output priority 0; oifname wire ct mark != 1 drop; }; }");
    coordinator.kill();
    worker.awaitErr("lost the coordinator");
    String probe =
        "exec 3<>/dev/tcp/%s; printf 'GET /readyz HTTP/1.0\\r\\n\\r\\n' >&3; head -1 <&3"
            .formatted(worker.ready("metrics").replace(':', '/'));
    assertThat(node.on(rig.command("bash", "-c", probe)).succeed().out()).contains("503");
    nft(
        head,
        "table ip void { chain fresh { type filter hook input priority 0; tcp flags == syn ct mark set 1; }; }");
    coordinator.restart();

    worker.awaitErr("registered with the coordinator again");
    ranks.get(1).tell("meet back");
    expect(ranks, "ok");
    succeed(ranks, "sum 1000");
    assertThat(coordinator.err()).doesNotContain("lost", "failed");
  }

  private void nft(Host host, String rules) {
    host.shell(rig, "nft -f " + rig.write("rules.nft", rules + "\n"));
  }

  private static Launch on(Host host, Launch launch) {
    return host.on(launch).env("TUTTI_TOKEN", "ab".repeat(32));
  }
}
