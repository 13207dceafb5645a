package io.tutti.it.adoption;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.tutti.it.api.JoiningProgram;
import io.tutti.it.faults.Authority;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Host;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Two hosts meet, however they are named and wired. */
@Tag("namespaces")
final class AddressesTest {
  /** A network of each host's own, with the same address on both. */
  private static final String BRIDGE =
      "ip link add docker0 up type veth peer name inner && ip link set inner up && ip address add 172.17.0.1/16 dev docker0";

  private static final Map<String, String> MASTER =
      Map.of("MASTER_ADDR", "train_head", "MASTER_PORT", "29500");

  @RegisterExtension final Rig rig = new Rig();

  private Host head;
  private Host node;

  @BeforeEach
  void wire() {
    List<Host> hosts = Host.pair(rig);
    head = hosts.get(0);
    node = hosts.get(1);
    head.name(rig, "head");
    node.name(rig, "node");
  }

  @Test
  void pastABridgeAndATunnelThatComeFirstAndAProxy() {
    head.name(rig, "head", "172.17.0.1 head", "10.8.0.1 head");
    head.shell(rig, BRIDGE + " && ip address add 10.8.0.1/24 dev inner");
    node.shell(
        rig,
        BRIDGE
            + " && ip address add 10.8.0.2/24 dev inner && ip neighbour add 10.8.0.1 lladdr 02:00:00:00:00:01 dev inner");
    String proxy =
        "-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=9 -DsocksProxyHost=127.0.0.1 -DsocksProxyPort=9";
    meet(
        rendezvous(),
        Map.of(
            "JAVA_TOOL_OPTIONS",
            proxy,
            "https_proxy",
            "http://127.0.0.1:9",
            "GRPC_PROXY_EXP",
            "127.0.0.1:9"));
  }

  @Test
  void whereOneHasBothFamiliesAndTheOtherIpv6Alone() {
    head.shell(rig, "ip address add fd00::1/64 dev wire nodad");
    node.shell(rig, "ip -4 address flush dev wire && ip address add fd00::2/64 dev wire nodad");
    meet(rendezvous(), Map.of());
  }

  @ParameterizedTest
  @CsvSource({"127.0.1.1 train_head", "192.0.2.1 train_head"})
  void atANameThatMeansSomethingElseToRankZeroAndSeveralAddressesToTheOther(String onHead) {
    head.name(rig, "head", onHead);
    node.shell(rig, "ip neighbour add 10.0.0.3 lladdr 02:00:00:00:00:01 dev wire");
    node.name(rig, "node", "10.0.0.3 train_head", "10.0.0.1 train_head");
    meet(MASTER, Map.of());
  }

  @Test
  void throughARendezvousThoughOnlyRankZeroKnowsTheNameThatItsLauncherGave() {
    head.name(rig, "head", "127.0.1.1 train_head");
    meet(rendezvous(), MASTER);
  }

  @Test
  void byTheNameThatACertificateHas() {
    for (Host host : List.of(head, node)) {
      host.name(rig, "unknown", "10.0.0.1 head.test", "10.0.0.2 node.test");
    }
    meet(rendezvous(), Authority.create(rig, "ca").issueTo("both", "DNS:head.test,DNS:node.test"));
  }

  @Test
  void aNamedInterfaceIsTheOnlyOneOfferedAndAFailureListsWhatWasTried() {
    head.shell(rig, BRIDGE + " && ip address add 172.18.0.1/16 dev docker0");
    Child unknown = rank(head, 0).env(rendezvous()).env("TUTTI_INTERFACE", "eth7").start();
    assertThat(unknown.exitCode()).isOne();
    assertThat(unknown.err()).contains("\"eth7\"", "TUTTI_INTERFACE", "[docker0, wire]");

    rank(head, 0).env(rendezvous()).env("TUTTI_INTERFACE", "docker0").start();
    await()
        .atMost(Duration.ofMinutes(1))
        .until(
            () -> rig.folder().resolve("meet").toFile().list(),
            names -> names != null && names.length > 0);
    Child other = rank(node, 1).env(rendezvous()).env("TUTTI_TIMEOUT", "2s").run();
    assertThat(other.err())
        .containsPattern("172\\.1[78]\\.0\\.1:\\d+: Network is unreachable")
        .doesNotContain("10.0.0.1");
  }

  @Test
  void daemonsOnFixedPortsBesideAndBeforeTheirCoordinator() throws IOException {
    head.name(rig, "head", "172.17.0.1 head");
    Path names = node.name(rig, "node");
    List.of(head, node).forEach(host -> host.shell(rig, BRIDGE));
    String[] ports = {"--listen=0.0.0.0:29410", "--data=0.0.0.0:29411"};
    Child far =
        on(
                node,
                rig.tutti("worker", "--coordinator=main_host:29400", "--log-level=info")
                    .args(ports))
            .start();
    on(head, rig.tutti("coordinator", "--listen=0.0.0.0:29400", "--state=memory")).start();
    Child near = on(head, rig.tutti("worker", "--coordinator=localhost:29400").args(ports)).start();
    far.awaitErr("waiting for the coordinator");
    Files.writeString(names, "10.0.0.1 main_host\n");
    assertThat(near.ready("data")).isEqualTo("172.17.0.1:29411");
    far.awaitReady();

    Launch bench =
        rig.tutti(
            "bench", "--coordinator=main_host:29400", "--ops=allreduce", "--sizes=8", "--calls=1");
    assertThat(on(node, bench).succeed().out()).contains("allreduce");
    assertThat(far.err()).contains("by TCP");
  }

  @Test
  void aWorkerStaysOnLoopbackWithItsCoordinator() {
    Child coordinator =
        on(head, rig.tutti("coordinator", "--listen=localhost:29400", "--state=memory")).start();
    on(head, rig.worker(coordinator, "w0")).start().awaitReady();
    assertThat(head.shell(rig, "ss -Hltn").out().lines())
        .hasSize(5)
        .allMatch(line -> line.contains("127.0.0.1"));
  }

  private void meet(Map<String, String> place, Map<String, String> more) {
    Child zero = rank(head, 0).env(place).env(more).start();
    assertThat(rank(node, 1).env(place).env(more).succeed().out()).contains("rank 1 of 2 sum 3");
    assertThat(zero.exitCode()).isZero();
  }

  private Map<String, String> rendezvous() {
    return Map.of("TUTTI_RENDEZVOUS", "file://" + rig.folder().resolve("meet"));
  }

  private Launch rank(Host host, int rank) {
    return on(host, rig.java25(JoiningProgram.class, "sum"))
        .env(Map.of("RANK", "" + rank, "WORLD_SIZE", "2", "TUTTI_TIMEOUT", "60s"));
  }

  private static Launch on(Host host, Launch launch) {
    return host.on(launch).env("TUTTI_TOKEN", "ab".repeat(32));
  }
}
