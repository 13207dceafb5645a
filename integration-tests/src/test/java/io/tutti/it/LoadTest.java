package io.tutti.it;

import static io.tutti.DType.INT32;
import static io.tutti.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.tutti.Cluster;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Store;
import io.tutti.Tensor;
import io.tutti.Tutti;
import io.tutti.it.faults.Sums;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** What must hold under load, counted and never timed. {@code benchmarks/Load.java} times it. */
final class LoadTest {
  @RegisterExtension static final Rig rig = new Rig();

  private static Daemons daemons;
  private static Cluster cluster;

  @BeforeAll
  static void start() {
    daemons = rig.daemons(2, "--memory-limit=128M");
    cluster = Tutti.connect(daemons.address());
  }

  @AfterAll
  static void stop() {
    cluster.close();
  }

  @Test
  void manyRanksWaitForALateOneWhileAnotherJobRuns() {
    try (Job crowd = cluster.createJob("crowd", 256);
        Job bystander = cluster.createJob("bystander", 2)) {
      crowd.run(
          world -> {
            if (world.rank() == 100) {
              await()
                  .atMost(Duration.ofMinutes(1))
                  .until(() -> rig.status(daemons).contains("allReduce"));
              bystander.run(Group::barrier);
            }
            Sums.check(world, 2048, 0);
            try (Group half = world.split(world.rank() / 128, 0)) {
              Sums.check(half, 1, 1);
            }
          });
    }
  }

  @Test
  void sharedMemoryReturnsAfterAnAbort() {
    try (Job job = cluster.createJob("aborter", 2)) {
      job.run(
          world -> {
            try (Group doomed = world.duplicate()) {
              world.barrier();
              doomed.abort(new IllegalStateException("on purpose"));
            }
            for (int round = 0; round < 12; round++) {
              try (Tensor values = world.allocate(INT32, 8 << 20).fill(round)) {
                world.allReduce(values, SUM);
                assertThat(values.slice(5, 1).toIntArray()).containsExactly(2 * round);
              }
            }
          });

      // Each daemon has had 384 MiB of tensors, and has mapped the other's too.
      await()
          .atMost(Duration.ofSeconds(20))
          .untilAsserted(
              () -> assertThat(sharedKib(daemons.worker(0).pid()) >> 10).isLessThan(192));
    }
  }

  @Test
  void theStoreComparesTwoOfItsLargestValues() {
    try (Job job = cluster.createJob("swapper", 1)) {
      Store store = job.rank(0).store();
      byte[] first = new byte[8 << 20];
      byte[] second = new byte[8 << 20];
      Arrays.fill(second, (byte) 1);
      store.set("key", first);

      assertThat(store.compareAndSet("key", first, second)).isTrue();
      assertThat(Arrays.equals(store.get("key"), second)).isTrue();
    }
  }

  @Test
  void aCheckOfTooManyKeysNamesItsLimit() {
    try (Job job = cluster.createJob("checker", 1)) {
      Store store = job.rank(0).store();
      String key = "k".repeat(1024);
      store.set(key, new byte[0]);

      assertThat(store.check(Collections.nCopies(20_000, key).toArray(String[]::new))).isTrue();
      assertThatThrownBy(() -> store.check(Collections.nCopies(40_000, key).toArray(String[]::new)))
          .isInstanceOf(IllegalArgumentException.class)
          .hasMessageContainingAll("40000 keys", "of one check");
    }
  }

  private static long sharedKib(long pid) throws IOException {
    return Files.readAllLines(Path.of("/proc/" + pid + "/status")).stream()
        .filter(line -> line.startsWith("RssShmem:"))
        .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
        .sum();
  }
}
