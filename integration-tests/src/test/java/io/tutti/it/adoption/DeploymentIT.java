package io.tutti.it.adoption;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.common.base.Splitter;
import com.google.common.collect.Iterables;
import io.tutti.internal.rpc.Protocol;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Host;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.yaml.snakeyaml.Yaml;

/**
 * Runs the commands and variables of the deployment files on the archive, as their user, with a
 * read-only root. Namespaces stand in for the engine, the kubelet and systemd.
 */
@Tag("namespaces")
final class DeploymentIT {
  private static final String TOKEN = "ab".repeat(32);
  private static final String PROGRAM =
      """
      package com.example.training;
      public class Program {
        public static void main(String[] args) {
          try (var world = io.tutti.Tutti.init()) {
            System.out.println("sum " + world.allReduce(world.rank() + 1L, io.tutti.ReduceOp.SUM));
          }
        }
      }
      """;

  @RegisterExtension static final Rig image = new Rig();
  @RegisterExtension final Rig rig = new Rig();

  private Host head;
  private Host node;

  @BeforeAll
  static void unpack() {
    String archive = "deploy/target/tutti-" + Protocol.release() + ".tar.gz";
    image
        .command("tar", "-xzf", archive, "-C", image.folder().toString(), "--strip-components=1")
        .succeed();
    image
        .command(image.folder() + "/bin/tutti", "--version")
        .env("TUTTI_JAVA_HOME", Project.java25Home().toString())
        .succeed();
  }

  @BeforeEach
  void wire() {
    List<Host> hosts = Host.pair(rig);
    head = hosts.get(0);
    node = hosts.get(1);
    head.name(rig, "head", "127.0.1.1 head head.example.org");
    node.name(rig, "node", "10.0.0.1 tutti-coordinator coordinator head.example.org");
  }

  @Test
  void kubernetes() {
    Object coordinator = pod("base/coordinator.yml");
    Object workers = pod("base/workers.yml");
    Object rank = pod("job.yml");
    Child worker = start(node, workers, Map.of());
    start(head, coordinator, Map.of());
    assertProbesPass(head, coordinator);
    assertProbesPass(node, workers);

    rig.write("program/Main.java", PROGRAM);
    int size = at(yaml("kubernetes/job.yml"), "spec", "completions");
    List<Child> ranks =
        IntStream.range(0, size)
            .mapToObj(index -> start(node, rank, Map.of("JOB_COMPLETION_INDEX", "" + index)))
            .toList();
    for (Child each : ranks) {
      assertThat(each.exitCode()).isZero();
      assertThat(each.out()).isEqualTo("sum 10\n");
      assertThat(each.err()).doesNotContain("another host");
    }
    assertThat(worker.isAlive()).isTrue();
  }

  @Test
  void composeKeepsSharedMemoryAcrossARestartOfTheCoordinator() {
    Object file = yaml("container/compose.yml");
    String options = at(file, "volumes", "shared-memory", "driver_opts", "o");
    node.shell(rig, "mount -t tmpfs -o " + options + " none /dev/shm");
    Child first = service(head, file, "coordinator").start().awaitReady();
    Child worker = service(node, file, "worker").start();
    worker.awaitOut("ready");
    first.killTree();
    service(head, file, "coordinator").start().awaitReady();

    assertThat(service(node, file, "client").succeed().out()).contains("node-");
    assertThat(
            bench(service(node, file, "client", "bench", "--coordinator", "coordinator:29400"))
                .err())
        .doesNotContain("another host");
  }

  @Test
  void systemd() throws IOException {
    List<Child> services =
        List.of(
            unit(head, "coordinator").start(),
            unit(head, "worker").start(),
            unit(node, "worker").start());
    services.forEach(service -> service.awaitOut("ready"));
    Launch client =
        confined(node, 1000, List.of("tutti", "bench", "--coordinator", "head.example.org:29400"));
    assertThat(bench(client.env("TUTTI_TOKEN", TOKEN)).out()).contains("allreduce");
    assertThat(services.getLast().err()).contains("by TCP");
  }

  private static Child bench(Launch command) {
    return command.args("--ops=allreduce", "--sizes=8", "--calls=1").succeed();
  }

  private static Object pod(String file) {
    return at(yaml("kubernetes/" + file), "spec", "template", "spec");
  }

  private Child start(Host host, Object pod, Map<String, String> injected) {
    Map<String, Object> container = at(pod, "containers", 0);
    List<String> words =
        new ArrayList<>(
            container.containsKey("command") ? at(container, "command") : List.of("tutti"));
    words.addAll(container.containsKey("args") ? at(container, "args") : List.of());
    Launch launch = confined(host, at(pod, "securityContext", "runAsUser"), words).env(injected);
    for (Map<String, Object> variable :
        DeploymentIT.<List<Map<String, Object>>>at(container, "env")) {
      String source = String.valueOf(variable.get("valueFrom"));
      String value =
          source.contains("secretKeyRef")
              ? TOKEN
              : source.contains("failure-count")
                  ? "0"
                  : source.contains("fieldRef") ? "field" : at(variable, "value");
      launch.env(at(variable, "name"), value);
    }
    return launch.start();
  }

  private void assertProbesPass(Host host, Object pod) {
    Object container = at(pod, "containers", 0);
    for (String probe : List.of("startupProbe", "livenessProbe", "readinessProbe")) {
      Object get = at(container, probe, "httpGet");
      Object port =
          DeploymentIT.<List<Object>>at(container, "ports").stream()
              .filter(each -> at(each, "name").equals(at(get, "port")))
              .findFirst()
              .orElseThrow();
      String url =
          "http://%s:%s%s".formatted(host.address(), at(port, "containerPort"), at(get, "path"));
      Launch curl =
          (host.equals(head) ? node : head)
              .on(
                  rig.command(
                      Project.tool("curl", "curl").toString(), "--fail", "--noproxy", "*", url));
      await(url).atMost(Duration.ofMinutes(1)).until(() -> curl.run().exitCode() == 0);
    }
  }

  private Launch service(Host host, Object file, String name, String... command) {
    Object service = at(file, "services", name);
    List<String> words = new ArrayList<>(List.of("tutti"));
    words.addAll(command.length > 0 ? List.of(command) : at(service, "command"));
    boolean shares =
        DeploymentIT.<List<String>>at(service, "volumes").contains("shared-memory:/dev/shm");
    if (!shares) {
      words.addAll(0, List.of("--size", "" + (64 << 20), "--tmpfs", "/dev/shm"));
    }
    Launch launch = confined(host, 10001, words);
    DeploymentIT.<Map<String, String>>at(service, "environment")
        .forEach((variable, value) -> launch.env(variable, value.startsWith("${") ? TOKEN : value));
    return launch;
  }

  private Launch unit(Host host, String name) throws IOException {
    Path folder = Project.root().resolve("deploy/systemd");
    List<String> lines = Files.readAllLines(folder.resolve("tutti-" + name + ".service"));
    Launch launch = confined(host, 999, values(lines, "ExecStart=").toList());
    Stream.concat(
            values(lines, "Environment="),
            Files.readAllLines(folder.resolve("tutti.env")).stream()
                .filter(line -> line.startsWith("TUTTI_")))
        .map(setting -> setting.replace("%H", host.equals(head) ? "head" : "node").split("=", 2))
        .forEach(pair -> launch.env(pair[0], pair[1]));
    return launch.env("TUTTI_TOKEN", TOKEN);
  }

  private static Stream<String> values(List<String> lines, String key) {
    return lines.stream()
        .filter(line -> line.startsWith(key))
        .flatMap(line -> Splitter.on(' ').splitToStream(line.substring(key.length())));
  }

  /** Takes a command, which further options of bubblewrap may precede. */
  private Launch confined(Host host, int user, List<String> words) {
    Path state = rig.write("state-" + host.address() + "/.keep", "").getParent();
    Path program = rig.write("program/.keep", "").getParent();
    Launch launch =
        rig.command(
            Project.tool("bwrap", "bubblewrap").toString(),
            "--unshare-user",
            "--uid",
            "" + user,
            "--gid",
            "" + user,
            "--die-with-parent");
    Stream.of(
            "/usr",
            "/bin",
            "/lib",
            "/lib64",
            "/etc",
            "/sys",
            Project.cache().toString(),
            Project.java25Home().toString())
        .forEach(each -> launch.args("--ro-bind-try", each, each));
    launch
        .args(
            "--bind",
            "/proc",
            "/proc",
            "--dev",
            "/dev",
            "--bind",
            "/dev/shm",
            "/dev/shm",
            "--tmpfs",
            "/tmp")
        .args(
            "--ro-bind",
            image.folder().toString(),
            "/opt/tutti",
            "--ro-bind",
            program.toString(),
            "/program")
        .args(
            "--bind",
            state.toString(),
            "/var/lib/tutti",
            "--chdir",
            "/var/lib/tutti",
            "--remount-ro",
            "/")
        .args(
            "--setenv",
            "PATH",
            "/opt/tutti/bin:" + Project.java25Home() + "/bin:/usr/bin:/bin",
            "--setenv",
            "HOME",
            "/nonexistent",
            "--unsetenv",
            "XDG_STATE_HOME")
        .args(words.toArray(String[]::new));
    return host.on(launch).env("TUTTI_JAVA_HOME", Project.java25Home().toString());
  }

  /** Returns the last document of a file. */
  private static Object yaml(String file) {
    try {
      return Iterables.getLast(
          new Yaml().loadAll(Files.readString(Project.root().resolve("deploy/" + file))));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"}) // A wrong guess fails the test.
  private static <T> T at(Object tree, Object... keys) {
    Object found = tree;
    for (Object key : keys) {
      found =
          key instanceof Integer index
              ? ((List<?>) found).get(index)
              : ((Map<?, ?>) found).get(key);
    }
    return (T) found;
  }
}
