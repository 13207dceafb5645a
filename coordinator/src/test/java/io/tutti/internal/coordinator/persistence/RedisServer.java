package io.tutti.internal.coordinator.persistence;

import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.Jedis;

/** A real redis-server of the test's own, which keeps its data across a kill. */
public final class RedisServer implements AutoCloseable {
  private final Path folder;
  private final int port;
  private final List<String> options;
  private Process process;

  public RedisServer(Path folder, String... options) throws IOException {
    this.folder = folder;
    this.options = List.of(options);
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      port = free.getLocalPort();
    }
    start();
  }

  public String url(String prefix) {
    return "redis://127.0.0.1:" + port + "/" + prefix;
  }

  public Jedis connect() {
    return new Jedis(
        "127.0.0.1", port, DefaultJedisClientConfig.builder().serverDefaultProtocol().build());
  }

  public void start() throws IOException {
    ProcessBuilder command =
        new ProcessBuilder(
            "redis-server", "--bind", "127.0.0.1", "--port", "" + port, "--appendonly", "yes");
    command.command().addAll(options);
    process =
        command
            .directory(folder.toFile())
            .redirectErrorStream(true)
            .redirectOutput(folder.resolve("redis.log").toFile())
            .start();
    await()
        .atMost(Duration.ofMinutes(1))
        .ignoreExceptions()
        .until(
            () -> {
              try (Jedis redis = connect()) {
                return redis.dbSize() >= 0;
              }
            });
  }

  public void kill() {
    process.destroyForcibly().onExit().join();
  }

  @Override
  public void close() {
    kill();
  }
}
