package io.tutti.it;

import static io.tutti.it.faults.Puppet.expect;
import static io.tutti.it.faults.Puppet.join;
import static io.tutti.it.faults.Puppet.keepSumming;
import static io.tutti.it.faults.Puppet.succeed;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.Cluster;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Tutti;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Introduction;
import io.tutti.it.faults.Footprint;
import io.tutti.it.faults.Puppet;
import io.tutti.it.faults.Sums;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Host;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Awkward networks and scarce resources. */
@Tag("namespaces")
final class HostsTest {
  /** Each takes a second. Run with {@code -Dtutti.kills=20} for a longer look. */
  private static final int KILLS = Integer.getInteger("tutti.kills", 3);

  @RegisterExtension final Rig rig = new Rig();

  @Test
  void misleadingAddressesFixedPortsAProxyAndThenAPartition() {
    Project.tool("nft", "nftables");
    List<Host> hosts = Host.pair(rig);
    Host left = hosts.get(0);
    Host right = hosts.get(1);
    Path names = rig.write("hosts", "127.0.0.1 localhost\n127.0.1.1 " + hostName() + "\n");
    for (Host host : hosts) {
      host.shell(
          rig, "mount --bind " + names + " /etc/hosts && ip address add 172.17.0.1/16 dev wire");
    }
    // As behind a published container port: 8001 leads to 7001, and nothing else gets in.
    nft(
        right,
        """
        table ip gate {
          chain forward_port { type nat hook prerouting priority -100; tcp dport 8001 redirect to 7001; }
          chain admit { type filter hook input priority 0; ct status dnat accept; iifname wire ct state new drop; }
        }
        """);
    Child coordinator =
        on(left, rig.tutti("coordinator", "--listen=10.0.0.1:29400", "--liveness-timeout=5s"))
            .start();
    Child near = on(left, rig.worker(coordinator, "near", "--data=0.0.0.0:0")).start();
    Child far =
        on(right, rig.worker(coordinator, "far", "--listen=10.0.0.2:7000", "--data=0.0.0.0:7001"))
            .args("--advertise-data=10.0.0.2:8001")
            .start();
    List<Puppet> ranks =
        hosts.stream().map(host -> new Puppet(on(host, Puppet.client(rig, coordinator)))).toList();
    assertThat(near.ready("data")).startsWith("10.0.0.1:");
    assertThat(far.ready("data")).isEqualTo("10.0.0.2:8001");
    join(ranks, "split");
    keepSumming(ranks, 100_000);

    nft(
        left,
        "table ip cut { chain wall { type filter hook input priority 0; iifname wire drop; }; }");
    assertThat(ranks.get(0).outcome()).startsWith("failed [1]");
    assertThat(ranks.get(1).outcome()).startsWith("failed [0]").contains("cut off");
    assertThat(ranks.get(0).ask("shrink")).isEqualTo("ok [0]");

    nft(left, "delete table ip cut");
    far.awaitErr("registered with the coordinator again");
    join(ranks, "healed");
    succeed(ranks, "sum 100000");
  }

  private String hostName() {
    return rig.command("uname", "-n").succeed().out().strip();
  }

  private void nft(Host host, String rules) {
    host.shell(rig, "nft -f " + rig.write("rules.nft", rules + "\n"));
  }

  /** Nothing listens at the proxy's address in the namespace, so whatever used it would fail. */
  private static Launch on(Host host, Launch launch) {
    String properties =
        "-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=3128 -Dhttp.proxyHost=127.0.0.1"
            + " -Dhttp.proxyPort=3128 -DsocksProxyHost=127.0.0.1";
    return host.on(launch)
        .env("TUTTI_TOKEN", "a-secret-for-two-hosts")
        .env(Map.of("http_proxy", "http://127.0.0.1:3128", "JAVA_TOOL_OPTIONS", properties));
  }

  @Test
  void everythingWorksOnIpv6AndAPortInUseIsNamed() {
    Child coordinator = rig.coordinator("--listen", "[::1]:0", "--metrics", "[::1]:0");
    Daemons daemons = rig.daemons(coordinator, 2, "--transport", "tcp", "--metrics", "[::1]:0");
    String taken = daemons.worker(0).ready("data");
    Child clash = rig.worker(coordinator, "late", "--data", taken).start();
    try (Cluster cluster = Tutti.connect(daemons.address());
        Job job = cluster.createJob("six", 2)) {
      job.run(world -> Sums.check(world, 100_000, 0));
    }
    assertThat(taken).startsWith("[");
    assertThat(List.of(coordinator, daemons.worker(0)))
        .allSatisfy(service -> assertThat(service.get("/metrics")).contains("tutti_"));
    assertThat(clash.exitCode()).isOne();
    assertThat(clash.err()).contains(Integer.toString(HostPort.parse(taken).port()), "--data");
  }

  @Test
  void smallSharedMemoryIsOnlySlower() {
    Host host = Host.pair(rig).getFirst();
    host.shell(rig, "mount -t tmpfs -o size=64m tmpfs /dev/shm");
    Child coordinator = host.on(rig.tutti("coordinator")).start();
    List<Puppet> ranks = Puppet.start(2, host.on(Puppet.embedded(rig, coordinator)));
    join(ranks, "cramped");
    succeed(ranks, "repeat " + (32 << 20) + " 2");
    assertThat(ranks.getFirst().process().err()).containsOnlyOnce("out of shared memory");
  }

  @Test
  void killedProcessesLeaveSharedMemoryOnlyUntilTheNextStart() throws IOException {
    Path folder = Files.createDirectory(rig.folder().resolve("shm"));
    Launch launch = Puppet.embedded(rig, rig.coordinator()).env("TUTTI_SHM_DIR", folder.toString());
    for (int round = 0; round < KILLS; round++) {
      List<Puppet> ranks = Puppet.start(2, launch);
      join(ranks, "doomed-" + round);
      keepSumming(ranks, 1 << 20);
      ranks.forEach(rank -> rank.process().pause());
      ranks.forEach(rank -> rank.process().kill());
      try (Stream<Path> left = Files.list(folder)) {
        assertThat(left).hasSize(2);
      }
    }
  }

  /** Ranks that spun through their time slices would need milliseconds a call: many minutes. */
  @Test
  void fourRanksShareOneCpu() throws IOException {
    String cpu =
        Files.readString(Path.of("/proc/self/status"))
            .replaceAll("(?s).*Cpus_allowed_list:\\s*(\\d+).*", "$1");
    Launch launch = Puppet.embedded(rig, rig.coordinator()).prefix("taskset", "-c", cpu);
    List<Puppet> ranks = Puppet.start(4, launch);
    join(ranks, "tight");
    Puppet.tell(ranks, "repeat 1 5000");
    expect(ranks, "ok");
  }

  @Test
  void probesManyGroupsAndManyRanksLeaveDaemonsAsTheyWere() throws IOException {
    Daemons daemons = rig.daemons(rig.coordinator("--state", "memory"), 2);
    Child worker = daemons.worker(0);
    HostPort data = HostPort.parse(worker.ready("data"));
    try (Cluster cluster = Tutti.connect(daemons.address());
        Socket silent = new Socket(data.host(), data.port());
        Socket junk = new Socket(data.host(), data.port())) {
      new Socket(data.host(), data.port()).close();
      junk.getOutputStream().write(new byte[Long.BYTES]);
      try (Job job = cluster.createJob("churn", 2)) {
        job.run(world -> churn(world, 100));
        Footprint before = Footprint.of(rig, worker.pid());
        long series = worker.get("/metrics").lines().count();
        job.run(world -> churn(world, 1000));
        assertThat(Footprint.of(rig, worker.pid())).matches(after -> after.isAbout(before));
        assertThat(worker.get("/metrics").lines().count()).isEqualTo(series);
      }
      try (Job job = cluster.createJob("wide", 64)) {
        job.run(world -> Sums.check(world, 1, 0));
        job.run(world -> Sums.check(world, 100_003, 1));
      }
      // A stranger hears the hello, and is then hung up on.
      assertThat(junk.getInputStream().readAllBytes()).hasSize(Introduction.HELLO_BYTES);
      assertThat(silent.getInputStream().readAllBytes()).hasSize(Introduction.HELLO_BYTES);
    }
  }

  private static void churn(Group world, int groups) {
    for (int round = 0; round < groups; round++) {
      try (Group group = world.duplicate()) {
        Sums.check(group, 10, round);
      }
    }
  }
}
