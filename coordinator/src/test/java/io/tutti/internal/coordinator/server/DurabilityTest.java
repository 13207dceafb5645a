package io.tutti.internal.coordinator.server;

import static io.tutti.internal.coordinator.server.Wire.failure;
import static io.tutti.internal.coordinator.server.Wire.get;
import static io.tutti.internal.coordinator.state.Requests.daemon;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.google.protobuf.ByteString;
import io.tutti.internal.coordinator.persistence.RedisServer;
import io.tutti.internal.coordinator.persistence.StateStorage;
import io.tutti.internal.coordinator.persistence.StorageSpec;
import io.tutti.internal.coordinator.state.Requests;
import io.tutti.internal.proto.AddRequest;
import io.tutti.internal.proto.Membership;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Real coordinators on real storage, while one or the other fails. */
final class DurabilityTest {
  private static final Duration PATIENCE = Duration.ofMinutes(1);

  private final Requests rank = new Requests(100);
  @TempDir Path folder;

  @Test
  void aKillLosesNothingInSqlite() throws IOException {
    survivesAKillAndKeepsASecondCoordinatorOut("file:" + folder);
  }

  @Test
  void aKillLosesNothingInRedis() throws IOException {
    try (RedisServer redis = new RedisServer(folder)) {
      survivesAKillAndKeepsASecondCoordinatorOut(redis.url("tutti"));
    }
  }

  @Test
  void aLostRedisIsNamedAndItsReturnResumesTheJob() throws IOException {
    try (RedisServer redis = new RedisServer(folder);
        CoordinatorServer server = start(redis.url("tutti"));
        Wire wire = new Wire(server.address())) {
      join(wire);
      get(wire.store.add(rank.add("n", 1)));

      redis.kill();
      AddRequest second = rank.add("n", 1);
      await()
          .atMost(PATIENCE)
          .ignoreExceptions()
          .until(() -> failure(wire.store.add(second)).getMessage().contains(redis.url("tutti")));
      assertThatThrownBy(() -> start(redis.url("other")).close())
          .hasMessageContainingAll("Redis", "--state");

      redis.start();
      awaitCounter(wire, second, 2);
    }
  }

  @Test
  @Tag("namespaces")
  void aFullDiskIsNamedAndFreeingItResumesTheJob() throws IOException {
    String mountThenRun = "mount -t tmpfs -o size=2m tmpfs \"$0\" && exec \"$@\"";
    try (CoordinatorProcess process =
            new CoordinatorProcess(
                "file:" + folder,
                "unshare",
                "--map-root-user",
                "--mount",
                "sh",
                "-c",
                mountThenRun,
                "" + folder);
        Wire wire = new Wire(process.address)) {
      join(wire);
      get(wire.store.add(rank.add("n", 1)));

      Path filler = Path.of("/proc/" + process.pid + "/root" + folder, "filler");
      assertThatThrownBy(() -> Files.write(filler, new byte[2 << 20]))
          .isInstanceOf(IOException.class);
      AddRequest second = rank.add("n", 1);
      assertThat(failure(wire.store.add(second)).getMessage())
          .contains(folder + " is full", "--state");

      Files.delete(filler);
      awaitCounter(wire, second, 2);
    }
  }

  @Test
  void aNewerFormatIsRefusedAndLeftAlone() {
    StorageSpec state = StorageSpec.parse("file:" + folder);
    ByteString future = ByteString.copyFromUtf8("3");
    try (StateStorage storage = state.open()) {
      storage.commit(Map.of("format", Optional.of(future)));
    }

    assertThatThrownBy(() -> start(state.toString()).close())
        .hasMessageContainingAll("format 3", "up to 2", "--state");
    try (StateStorage storage = state.open()) {
      assertThat(storage.load()).isEqualTo(Map.of("format", future));
    }
  }

  private void survivesAKillAndKeepsASecondCoordinatorOut(String state) throws IOException {
    Membership copy;
    AddRequest last;
    try (CoordinatorProcess process = new CoordinatorProcess(state);
        Wire wire = new Wire(process.address)) {
      Membership world = join(wire);
      assertThatThrownBy(() -> start(state).close())
          .hasMessageContainingAll("another coordinator", "--state");
      copy = get(wire.coordinator.createGroup(rank.duplicate(world)));
      get(wire.store.add(rank.add("n", 1)));
      last = rank.add("n", 1);
      get(wire.store.add(last));
      process.kill();
    }

    try (CoordinatorServer server = start(state);
        Wire wire = new Wire(server.address())) {
      assertThat(wire.register(daemon(1, "a"), rank.rankId).failures).isEmpty();
      assertThat(get(wire.store.add(last)).getValue()).isEqualTo(2);
      assertThat(get(wire.store.add(rank.add("n", 1))).getValue()).isEqualTo(3);
      get(wire.coordinator.barrier(rank.barrier(copy, "after")));
    }
  }

  private static CoordinatorServer start(String state) {
    return CoordinatorServer.start(Wire.LOOPBACK.withState(state));
  }

  private Membership join(Wire wire) {
    wire.register(daemon(1, "a"));
    return get(wire.coordinator.join(rank.join("j", 1, 0, 1).build()));
  }

  private static void awaitCounter(Wire wire, AddRequest request, long expected) {
    await()
        .atMost(PATIENCE)
        .ignoreExceptions()
        .until(() -> get(wire.store.add(request)).getValue() == expected);
  }
}
