package io.tutti.internal.coordinator.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tutti.internal.rpc.HostPort;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A coordinator in a JVM of its own, which ends with its parent at the latest. */
final class CoordinatorProcess implements AutoCloseable {
  final HostPort address;
  final long pid;
  private final Process process;

  /** Starts one on that state, under a command that ends by running its further arguments. */
  CoordinatorProcess(String state, String... wrapper) throws IOException {
    List<String> command = new ArrayList<>(List.of(wrapper));
    command.addAll(
        List.of(
            Path.of(System.getProperty("java.home"), "bin", "java").toString(),
            "-XX:TieredStopAtLevel=1",
            "-XX:-UsePerfData",
            "--enable-native-access=ALL-UNNAMED",
            "-cp",
            System.getProperty("java.class.path"),
            CoordinatorProcess.class.getName(),
            state));
    process = new ProcessBuilder(command).redirectErrorStream(true).start();
    pid = process.pid();
    BufferedReader output = process.inputReader(UTF_8);
    StringBuilder log = new StringBuilder();
    String line;
    while ((line = output.readLine()) != null && !line.startsWith("ready ")) {
      log.append(line).append('\n');
    }
    if (line == null) {
      throw new IOException("the coordinator did not start:\n" + log);
    }
    address = HostPort.parse(line.substring("ready ".length()));
  }

  public static void main(String[] arguments) throws IOException {
    try (CoordinatorServer server =
        CoordinatorServer.start(Wire.LOOPBACK.withState(arguments[0]))) {
      System.out.println("ready " + server.address());
      System.in.readAllBytes();
    }
  }

  /** Acts as kill -9 does. */
  void kill() {
    process.destroyForcibly().onExit().join();
  }

  @Override
  public void close() {
    kill();
  }
}
