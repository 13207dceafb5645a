package io.tutti.it.harness;

import static java.nio.file.StandardCopyOption.COPY_ATTRIBUTES;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.tutti.internal.rpc.PrivateFiles;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.awaitility.Awaitility;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Starts processes for tests, shows their output when a test fails, and always stops them: after
 * each test if the field is an instance's, and after the class if it is static.
 *
 * <pre>{@code
 * @RegisterExtension final Rig rig = new Rig();
 *
 * Daemons daemons = rig.daemons(2, "--transport", "tcp");
 * try (Cluster cluster = Tutti.connect(daemons.address())) { ... daemons.worker(1).kill(); ... }
 *
 * Child coordinator = rig.coordinator("--liveness-timeout", "2s");
 * Daemons daemons = rig.daemons(coordinator, 3);
 * Child far = rig.worker(coordinator, "far").prefix("ip", "netns", "exec", "b").start().awaitReady();
 *
 * String printed = rig.java17(MyProgram.class, "argument").env("RANK", "0").succeed().out();
 * }</pre>
 */
public final class Rig implements BeforeAllCallback, AfterEachCallback, AfterAllCallback {
  static {
    // Its own 10 s are too few for whatever needs a JVM to start on a busy machine.
    Awaitility.setDefaultTimeout(Child.DEADLINE);
  }

  private final List<Child> children = new CopyOnWriteArrayList<>();
  private @Nullable Path folder;
  private int openClasses;
  private Map<String, String> environment = Map.of();
  private boolean lasting;
  private boolean optimized;

  /**
   * Returns a rig for a static field, whose processes serve every class and stop after the last.
   */
  public static Rig lasting() {
    Rig rig = new Rig();
    rig.lasting = true;
    // To JUnit, each class that Surefire hands to one of its JVMs is a run of its own.
    Runtime.getRuntime().addShutdownHook(new Thread(rig::stopAtExit));
    return rig;
  }

  /** Has every process that it prepares from now on {@linkplain Launch#optimized optimized}. */
  public Rig optimize() {
    optimized = true;
    return this;
  }

  /** Gives every process that it prepares from now on two stand-in GPUs. */
  public void useStandInGpus() {
    environment = Map.of("LD_LIBRARY_PATH", Project.standInDriver());
  }

  /** Prepares a command. It inherits no variable that Tutti reads, and has this JVM's secret. */
  public Launch command(String... words) {
    Launch launch = optimized ? new Launch(this).optimized() : new Launch(this);
    return launch.env("XDG_STATE_HOME", stateHome().toString()).env(environment).args(words);
  }

  /** Prepares {@code ./tutti} with these arguments. */
  public Launch tutti(String... arguments) {
    return command(Project.launcher().toString())
        .args(arguments)
        .env("TUTTI_JAVA_HOME", Project.java25Home().toString())
        .env("TUTTI_SKIP_BUILD", "1");
  }

  /** Starts a coordinator, on a free port unless the flags name one, and waits until it serves. */
  public Child coordinator(String... flags) {
    return tutti("coordinator").args(flags).env("TUTTI_LISTEN", "127.0.0.1:0").start().awaitReady();
  }

  /** Prepares a worker daemon. */
  public Launch worker(Child coordinator, String name, String... flags) {
    return tutti("worker", "--coordinator", coordinator.grpc(), "--name", name).args(flags);
  }

  /** Starts a coordinator and its workers. */
  public Daemons daemons(int workers, String... workerFlags) {
    return daemons(coordinator(), workers, workerFlags);
  }

  /** Starts workers named w0, w1 and so on, all at once, and waits until they are ready. */
  public Daemons daemons(Child coordinator, int workers, String... workerFlags) {
    List<Child> started =
        IntStream.range(0, workers)
            .mapToObj(index -> worker(coordinator, "w" + index, workerFlags).start())
            .toList();
    started.forEach(Child::awaitReady);
    return new Daemons(coordinator, started);
  }

  /** Returns the tables that {@code ./tutti status} prints. */
  public String status(Daemons daemons) {
    return tutti("status", "--coordinator", daemons.address()).succeed().out();
  }

  /** Prepares a test class's {@code main} on Java 25, where it can embed a worker. */
  public Launch java25(Class<?> main, String... arguments) {
    return command(Project.java25Command()).args(main.getName()).args(arguments);
  }

  /** Prepares a source file on Java 25, where it can embed a worker. */
  public Launch java25(Path source, String... arguments) {
    return command(Project.java25Command()).args(source.toString()).args(arguments);
  }

  /**
   * Prepares a test class's {@code main} on a real Java 17, with a client's jars only. Its source
   * file, and those that it uses, are compiled again for that release.
   */
  public Launch java17(Class<?> main, String... arguments) {
    Project.compileForJava17(main);
    return command(Project.java17Command()).args(main.getName()).args(arguments);
  }

  /** Prepares a source file on a real Java 17, with a client's jars only. */
  public Launch java17(Path source, String... arguments) {
    return command(Project.java17Command()).args(source.toString()).args(arguments);
  }

  /** Starts a Redis server that saves nothing, and waits until it serves. */
  public Redis redis() {
    return redis(freePort());
  }

  public Redis redis(int port) {
    Child server =
        command(Project.tool("redis-server", "redis-server").toString())
            .args("--bind", "127.0.0.1", "--port", Integer.toString(port), "--save", "")
            .directory(folder())
            .start();
    server.awaitOut("Ready to accept connections");
    return new Redis(server, port);
  }

  /** Returns a loopback port that is free now. Prefer port 0 where a ready line names the port. */
  public static int freePort() {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      return socket.getLocalPort();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Returns a scratch folder, which is deleted when the processes are stopped. */
  public synchronized Path folder() {
    try {
      if (folder == null) {
        folder = Files.createTempDirectory("tutti-test-");
      }
      return folder;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private synchronized Path stateHome() {
    Path home = folder().resolve("state");
    Path secret = home.resolve("tutti/secret");
    try {
      if (!Files.exists(secret)) {
        var _ = Security.fromEnvironment(Map.of()); // makes this JVM's, if it has none yet
        Files.createDirectories(secret.getParent());
        Files.copy(PrivateFiles.stateFolder(Map.of()).resolve("secret"), secret, COPY_ATTRIBUTES);
      }
      return home;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Writes a file in the scratch folder. */
  public Path write(String name, String text) {
    try {
      Path file = folder().resolve(name);
      Files.createDirectories(file.getParent());
      return Files.writeString(file, text);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  void adopt(Child child) {
    children.add(child);
  }

  @Override
  public void beforeAll(ExtensionContext context) {
    openClasses++;
  }

  @Override
  public void afterEach(ExtensionContext context) throws IOException {
    finish(context);
  }

  @Override
  public void afterAll(ExtensionContext context) throws IOException {
    openClasses--;
    finish(context);
  }

  private synchronized void finish(ExtensionContext context) throws IOException {
    if (context.getExecutionException().isPresent()) {
      children.forEach(child -> System.err.println(child.report()));
    }
    if (openClasses == 0 && !lasting) {
      stop();
    }
  }

  private void stopAtExit() {
    try {
      stop();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private synchronized void stop() throws IOException {
    children.reversed().forEach(Child::killTree);
    children.clear();
    SharedFolder.sweep();
    if (folder != null) {
      MoreFiles.deleteRecursively(folder, RecursiveDeleteOption.ALLOW_INSECURE);
      folder = null;
    }
  }
}
