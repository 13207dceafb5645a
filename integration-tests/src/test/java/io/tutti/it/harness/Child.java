package io.tutti.it.harness;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.tutti.internal.rpc.Security;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/** A process that a {@link Rig} started. Each wait has a deadline. */
public final class Child {
  static final Duration DEADLINE = Duration.ofSeconds(110);
  private static final int REPORTED_CHARACTERS = 6_000;

  private final Launch launch;
  private final Path out;
  private final Path err;
  private volatile Process process;

  Child(Launch launch, Path folder) {
    this.launch = launch;
    try {
      out = Files.createTempFile(folder, "child-", ".out");
      err = Files.createTempFile(folder, "child-", ".err");
      process = launch.spawn(out, err);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public long pid() {
    return process.pid();
  }

  public boolean isAlive() {
    return process.isAlive();
  }

  /** Returns the processes that this one has started, at any depth. */
  public List<ProcessHandle> descendants() {
    return process.descendants().toList();
  }

  /** Returns the standard output so far. */
  public String out() {
    return read(out);
  }

  /** Returns the standard error so far. */
  public String err() {
    return Launch.JVM_NOTICE.matcher(read(err)).replaceAll("");
  }

  /** Writes a line to the standard input. */
  public void send(String line) {
    try {
      process.getOutputStream().write((line + "\n").getBytes(UTF_8));
      process.getOutputStream().flush();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Waits until the standard output holds the pattern, and fails if the process ends first. */
  public MatchResult awaitOut(String regex) {
    return awaitText(this::out, regex);
  }

  /** Waits until the standard error holds the pattern, and fails if the process ends first. */
  public MatchResult awaitErr(String regex) {
    return awaitText(this::err, regex);
  }

  /** Waits for the process to end, and returns its exit code. */
  public int exitCode() {
    return exitCode(DEADLINE);
  }

  int exitCode(Duration deadline) {
    waitFor("the end of " + launch, deadline, () -> !isAlive());
    return process.exitValue();
  }

  /** Waits for a service's ready line. */
  public Child awaitReady() {
    grpc();
    return this;
  }

  /** Returns the gRPC address in a service's ready line. */
  public String grpc() {
    return ready("grpc");
  }

  /** Returns a value in a service's ready line: name, grpc, data or metrics. */
  public String ready(String key) {
    return awaitOut("^\\w+ ready.* " + key + "=(\\S+).*\n").group(1);
  }

  /** Returns the page that a service's metrics port serves at a path such as {@code /metrics}. */
  public String get(String path) {
    return get(path, Map.of());
  }

  /** Returns a page as a reader sees it who has the key of a cluster with no token. */
  public String getWithKey(String path) {
    String key = Security.fromEnvironment(Map.of()).readerKey();
    return get(path, Map.of("Authorization", "Bearer " + key));
  }

  private String get(String path, Map<String, String> headers) {
    try {
      var request = URI.create("http://" + ready("metrics") + path).toURL().openConnection();
      headers.forEach(request::setRequestProperty);
      try (var page = request.getInputStream()) {
        return new String(page.readAllBytes(), UTF_8);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Sends SIGKILL, and waits for the end. */
  public void kill() {
    process.destroyForcibly();
    exitCode();
  }

  /** Sends SIGTERM. */
  public void terminate() {
    signal("TERM");
  }

  /** Sends SIGINT. */
  public void interrupt() {
    signal("INT");
  }

  /** Sends SIGSTOP. */
  public void pause() {
    signal("STOP");
  }

  /** Sends SIGCONT. */
  public void resume() {
    signal("CONT");
  }

  /**
   * Kills a service if it still runs, starts it again on the same gRPC address, and waits until it
   * is ready. Its earlier output is dropped.
   */
  public void restart() {
    launch.set("--listen", grpc());
    kill();
    try {
      process = launch.spawn(out, err);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    awaitReady();
  }

  /** Describes the process and the end of its output. */
  public String report() {
    String state = isAlive() ? "running" : "exit code " + process.exitValue();
    return "=== %s (pid %d, %s)%n--- out%n%s--- err%n%s"
        .formatted(launch, pid(), state, tail(out()), tail(err()));
  }

  public void killTree() {
    if (isAlive()) {
      List<ProcessHandle> descendants = descendants();
      process.destroyForcibly();
      descendants.forEach(ProcessHandle::destroyForcibly);
      exitCode();
    }
  }

  private void signal(String name) {
    assertThat(isAlive()).as(this::report).isTrue();
    try {
      Process kill = new ProcessBuilder("bash", "-c", "kill -" + name + " " + pid()).start();
      assertThat(kill.onExit().join().exitValue()).as("kill -%s %s", name, launch).isZero();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private MatchResult awaitText(Supplier<String> text, String regex) {
    Pattern pattern = Pattern.compile(regex, Pattern.MULTILINE);
    waitFor(
        regex + " from " + launch,
        DEADLINE,
        () -> !isAlive() || pattern.matcher(text.get()).find());
    return pattern
        .matcher(text.get())
        .results()
        .findFirst()
        .orElseThrow(() -> new AssertionError("ended without " + regex + "\n" + report()));
  }

  private static void waitFor(String what, Duration deadline, Callable<Boolean> condition) {
    await(what)
        .dontCatchUncaughtExceptions()
        .pollInSameThread()
        .pollDelay(Duration.ZERO)
        .pollInterval(Duration.ofMillis(20))
        .atMost(deadline)
        .until(condition);
  }

  private static String tail(String text) {
    return text.substring(Math.max(0, text.length() - REPORTED_CHARACTERS));
  }

  private static String read(Path file) {
    try {
      byte[] bytes = Files.readAllBytes(file); // may end inside a character
      return new String(bytes, UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
