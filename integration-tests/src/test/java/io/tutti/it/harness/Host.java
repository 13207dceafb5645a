package io.tutti.it.harness;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * A stand-in for a machine: a network namespace with a {@code /dev/shm} of its own.
 *
 * <p>It has no name, and lasts as long as its processes, so nothing is left when the rig stops
 * those. A user namespace around all hosts makes root unnecessary.
 */
public record Host(Child holder, String address) {
  /** The holder waits on its input, so it also ends if the tests' JVM is killed. */
  private static final String HOLD =
      "mount -t tmpfs tmpfs /dev/shm && ip link set lo up && echo holding && exec cat";

  /** Makes two hosts, which a veth pair named {@code wire} joins to each other and nothing else. */
  public static List<Host> pair(Rig rig) {
    Project.tool("ip", "iproute2");
    Child first = hold(rig).prefix("unshare", "--user", "--map-root-user").start();
    first.awaitOut("holding");
    Child second = enter(first, hold(rig)).start();
    second.awaitOut("holding");

    List<Host> hosts = List.of(new Host(first, "10.0.0.1"), new Host(second, "10.0.0.2"));
    hosts
        .getFirst()
        .shell(rig, "ip link add name wire type veth peer name wire netns " + second.pid());
    for (Host host : hosts) {
      host.shell(rig, "ip address add " + host.address + "/24 dev wire && ip link set wire up");
    }
    return hosts;
  }

  /** Makes so many hosts, whose {@code wire}s a switch joins. */
  public static List<Host> onASwitch(Rig rig, int count) {
    Project.tool("ip", "iproute2");
    Child hub = hold(rig).prefix("unshare", "--user", "--map-root-user").start();
    hub.awaitOut("holding");
    enter(hub, script(rig, "ip link add switch up type bridge")).succeed();

    List<Host> hosts = new ArrayList<>();
    for (int number = 1; number <= count; number++) {
      Host host = new Host(enter(hub, hold(rig)).start(), "10.0.0." + number);
      host.holder.awaitOut("holding");
      String plug =
          "ip link add port%d up master switch type veth peer name wire netns %d"
              .formatted(number, host.holder.pid());
      enter(hub, script(rig, plug)).succeed();
      host.shell(rig, "ip address add " + host.address + "/24 dev wire && ip link set wire up");
      hosts.add(host);
    }
    return hosts;
  }

  /**
   * Names this host, and gives it these lines of {@code /etc/hosts} and no DNS. Returns that file.
   */
  public Path name(Rig rig, String name, String... lines) {
    Path table =
        rig.write(
            "hosts-" + holder.pid(), "127.0.0.1 localhost\n" + String.join("\n", lines) + "\n");
    Path sources = rig.write("nsswitch.conf", "hosts: files\n");
    shell(
        rig,
        "hostname %s && mount --bind %s /etc/hosts && mount --bind %s /etc/nsswitch.conf"
            .formatted(name, table, sources));
    return table;
  }

  /** Makes a command run on this host. */
  public Launch on(Launch launch) {
    return enter(holder, launch);
  }

  /** Runs a shell command on this host, and asserts that it succeeds. */
  public Child shell(Rig rig, String script) {
    return on(script(rig, script)).succeed();
  }

  private static Launch hold(Rig rig) {
    return script(rig, HOLD).prefix("unshare", "--net", "--mount", "--uts");
  }

  private static Launch script(Rig rig, String script) {
    return rig.command("sh", "-c", "PATH=$PATH:/usr/sbin:/sbin; " + script);
  }

  private static Launch enter(Child holder, Launch launch) {
    return launch.prefix(
        "nsenter",
        "--target=" + holder.pid(),
        "--user",
        "--preserve-credentials",
        "--net",
        "--mount",
        "--uts",
        "--wd");
  }
}
