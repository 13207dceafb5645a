package io.tutti.internal.coordinator.persistence;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import redis.clients.jedis.Jedis;

final class RedisStorageTest extends StorageContract.Durable {
  private static RedisServer redis;
  private static int prefixes;

  private final String prefix = "team/" + prefixes++;

  @BeforeAll
  static void startRedis(@TempDir Path folder) throws IOException {
    redis = new RedisServer(folder);
  }

  @AfterAll
  static void stopRedis() {
    redis.close();
  }

  @Override
  StorageSpec spec() {
    return StorageSpec.parse(redis.url(prefix));
  }

  @Test
  void prefixesKeepCoordinatorsApart() {
    storage.commit(Map.of("key", text("value")));

    try (StateStorage neighbour = StorageSpec.parse(redis.url(prefix + "-b")).open()) {
      assertThat(neighbour.load()).isEmpty();
    }
  }

  @Test
  void theJvmsSocksProxyIsNotUsed() throws IOException {
    try (ServerSocket silentProxy = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      System.setProperty("socksProxyHost", "127.0.0.1");
      System.setProperty("socksProxyPort", "" + silentProxy.getLocalPort());
      System.setProperty("socksNonProxyHosts", ""); // or loopback would be spared
      try (StateStorage direct = StorageSpec.parse(redis.url(prefix + "-b")).open()) {
        assertThat(direct.load()).isEmpty();
      }
    } finally {
      List.of("socksProxyHost", "socksProxyPort", "socksNonProxyHosts")
          .forEach(System::clearProperty);
    }
  }

  @Test
  void aNumberMayBeAPrefixOrADatabase() {
    for (String spelling : List.of("2?db=0", "tutti?db=2")) {
      try (StateStorage state = StorageSpec.parse(redis.url(spelling)).open()) {
        state.commit(Map.of("key", text(spelling)));
      }
    }

    try (Jedis admin = redis.connect()) {
      assertThat(admin.hget("2:records", "key")).isEqualTo("2?db=0");
      admin.select(2);
      assertThat(admin.hget("tutti:records", "key")).isEqualTo("tutti?db=2");
    }
  }

  @Test
  void aHolderThatFellSilentIsReplacedAndThenWritesNothing() {
    try (StateStorage successor = spec().open()) {
      assertThatThrownBy(() -> storage.commit(Map.of("key", text("stale"))))
          .hasMessageContaining("another coordinator");
      storage.close();

      successor.renew();
      assertThat(successor.load()).isEmpty();
    }
  }

  @Test
  void aFullRedisTakesNoPartOfACommit() {
    storage.commit(Map.of("key", text("value")));
    try (Jedis admin = redis.connect()) {
      admin.configSet("maxmemory", "1");
      Throwable refusal =
          catchThrowable(() -> storage.commit(Map.of("key", Optional.empty(), "new", text("x"))));
      admin.configSet("maxmemory", "0");
      assertThat(refusal).hasMessageContainingAll("maxmemory", "--state");
    }

    assertThat(storage.load()).containsOnlyKeys("key");
  }

  @Test
  void aPasswordIsUsedAndNeverShown() {
    try (Jedis admin = redis.connect()) {
      admin.aclSetUser("tutti", "on", ">p@ss+word", "~*", "+@all");
    }
    String url = redis.url("guarded");

    try (StateStorage right = StorageSpec.parse(url.replace("//", "//tutti:p%40ss+word@")).open()) {
      assertThat(right.load()).isEmpty();
      assertThat(right).hasToString(url);
    }
    assertThatThrownBy(StorageSpec.parse(url.replace("//", "//tutti:mistyped@"))::open)
        .hasMessageContaining("WRONGPASS")
        .hasMessageNotContaining("mistyped");
  }
}
