package io.tutti.internal.coordinator.state;

import static io.tutti.internal.coordinator.state.Requests.daemon;
import static io.tutti.internal.coordinator.state.Requests.worldRanks;
import static io.tutti.internal.proto.Failure.Kind.KIND_CLOSED;
import static io.tutti.internal.proto.Failure.Kind.KIND_RANK_FAILED;
import static io.tutti.internal.proto.Failure.Kind.KIND_TIMEOUT;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.io.Resources;
import com.google.protobuf.ByteString;
import io.tutti.internal.coordinator.persistence.StateStorage;
import io.tutti.internal.coordinator.persistence.StorageSpec;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.Membership;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** State that was written in any format, with every kind of record, must always open. */
final class FormatTest {
  @Test
  void everyRecordOfFormatOneIsUnderstood(@TempDir Path folder) throws IOException {
    try (StateStorage storage = open("format-1", folder)) {
      Rig rig = new Rig(Limits.DEFAULT, storage);
      // Ranks of the job "train", each past the requests that it made before.
      Requests r0 = new Requests(101, 10);
      Requests r1 = new Requests(102, 10);
      Requests r2 = new Requests(103, 10);

      ClusterStatus status = rig.status();
      assertThat(status.getWorkersList())
          .map(ClusterStatus.Worker::getInfo)
          .containsExactly(daemon(1, "a"), daemon(2, "b"));
      assertThat(status.getJobsList())
          .map(job -> job.getName() + " " + job.getState() + " " + job.getGroups())
          .containsExactly("train degraded 2", "done finished 0", "lonely failed 0");
      assertThat(rig.register(daemon(1, "a"), r0.rankId).failedRanks()).containsExactly(3);
      rig.join(new Requests(106).join("lonely", 2, 0, 1)).failure(KIND_TIMEOUT, "rank 1");

      Membership world = rig.join(r0.join("train", 4, 0, 1)).value();
      assertThat(worldRanks(world)).containsExactly(0, 1, 2, 3);
      rig.create(r2.shrink(world)).failure(KIND_RANK_FAILED, "left out");
      rig.barrier(r1.barrier(world, "x")).failure(KIND_CLOSED, "closed");

      Membership shrunk = rig.create(new Requests(101, 0).shrink(world)).value();
      assertThat(worldRanks(shrunk)).containsExactly(0, 1);
      assertThat(rig.add(new Requests(101, 1).add("n", 5)).value().getValue()).isEqualTo(5);
      rig.barrier(r1.barrier(shrunk, "epoch")).failure(KIND_TIMEOUT, "rank 1");
      assertThat(rig.get(r0.get("a/b")).value().getValue().toStringUtf8()).isEqualTo("value");
      assertThat(rig.add(r0.add("n", 1)).value().getValue()).isEqualTo(6);
    }
  }

  @Test
  void formatOneIsMigratedOnceAndItsJobCanHeal(@TempDir Path folder) throws IOException {
    try (StateStorage storage = open("format-1", folder)) {
      Map<String, ByteString> before = Map.copyOf(storage.load());
      Rig rig = new Rig(Limits.DEFAULT, storage);
      Map<String, ByteString> migrated = Map.copyOf(storage.load());
      rig.restart();
      assertThat(storage.load()).isEqualTo(migrated).containsOnlyKeys(before.keySet());
      assertThat(migrated.get("format").toStringUtf8()).isEqualTo("2");
      assertThat(rig.job("lonely").getCause().getCause()).contains("rank 1 of 2 did not join");
      assertThat(rig.job("train").getIncidentsList())
          .singleElement()
          .matches(ClusterStatus.Incident::getMended);

      rig.register(daemon(1, "a"));
      rig.register(daemon(2, "b"));
      Requests r0 = new Requests(101, 10);
      Membership world = rig.join(r0.join("train", 4, 0, 1)).value();
      Membership shrunk = rig.create(new Requests(101, 0).shrink(world)).value();
      // Rank 2 was left out and lives. Rank 3 has failed.
      rig.join(new Requests(201).join("train", 4, 2, 1).setReplacement(true));
      rig.join(new Requests(202).join("train", 4, 3, 1).setReplacement(true));
      rig.create(r0.restore(world));
      assertThat(worldRanks(rig.create(new Requests(102, 10).restore(shrunk)).value()))
          .containsExactly(0, 1, 2, 3);
    }
  }

  @Test
  void everyRecordThatFormatTwoAddedIsUnderstood(@TempDir Path folder) throws IOException {
    try (StateStorage storage = open("format-2", folder)) {
      Rig rig = new Rig(Limits.DEFAULT, storage);

      assertThat(rig.status().getLostWorkersList())
          .map(lost -> lost.getInfo().getName())
          .containsExactly("b");
      assertThat(rig.register(daemon(1, "a")).drain).isTrue();
      assertThat(rig.job("old").getCause().getCause()).isEqualTo("ranks disagree");
      assertThat(rig.job("stopped").getState()).isEqualTo("cancelled");
      assertThat(rig.job("healed").getUnreceived().getExamples(0).getTag()).isEqualTo(7);
      assertThat(rig.job("healed").getUser()).isEqualTo("user");
      Membership restored =
          rig.join(new Requests(203).join("healed", 2, 1, 1).setReplacement(true)).value();
      assertThat(restored.getMembers(1).getLife()).isOne();
      rig.add(new Requests(202).add("n", 1)).failure(KIND_RANK_FAILED, "\"b\"");
      rig.create(new Requests(203).restore(restored))
          .failure(KIND_TIMEOUT, "rank 1 did not call it");
    }
  }

  private static StateStorage open(String sample, Path folder) throws IOException {
    Files.write(
        folder.resolve("state.db"),
        Resources.toByteArray(Resources.getResource(sample + "/state.db")));
    return StorageSpec.parse("file:" + folder).open();
  }
}
