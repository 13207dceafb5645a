package io.tutti.it;

import static io.tutti.DType.UINT8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.tutti.Cluster;
import io.tutti.Device;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Op;
import io.tutti.Tutti;
import io.tutti.TuttiException;
import io.tutti.it.faults.Sums;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Rig;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Past each limit comes a refusal that names its flag, and another job goes on. */
final class LimitsTest {
  @RegisterExtension static final Rig rig = new Rig();

  private static Daemons daemons;
  private static Cluster cluster;
  private static Job bystander;

  private final List<Job> jobs = new ArrayList<>();

  @BeforeAll
  static void start() {
    Child coordinator =
        rig.coordinator(
            "--max-ranks=16",
            "--max-jobs=4",
            "--max-groups=4",
            "--max-store-size=64K",
            "--max-value-size=16K",
            "--max-name-length=40");
    daemons =
        rig.daemons(
            coordinator,
            1,
            "--memory-limit=12MiB",
            "--job-memory-limit=8MiB",
            "--max-hosted-ranks=8",
            "--max-operations=4");
    cluster = Tutti.connect(daemons.address());
    bystander = cluster.createJob("bystander", 2);
  }

  @AfterEach
  void theBystanderGoesOn() {
    jobs.forEach(Job::close);
    bystander.run(world -> Sums.check(world, 100, 0));
  }

  @AfterAll
  static void stop() {
    cluster.close();
  }

  private Job job(String name, int size) {
    jobs.add(cluster.createJob(name, size));
    return jobs.getLast();
  }

  private static void expectRefusal(String flag, ThrowingCallable attempt) {
    assertThatThrownBy(attempt).isInstanceOf(TuttiException.class).hasMessageContaining(flag);
  }

  @Test
  void memory() {
    Group first = job("first", 1).rank(0);
    expectRefusal("--job-memory-limit", () -> first.allocate(UINT8, 9 << 20));
    assertThatThrownBy(() -> first.allocate(UINT8, (8 << 20) + 1))
        .hasMessageFindingMatch("would be [1-9][0-9]* (B|KiB) over its 8 MiB");
    assertThat(first.allocate(UINT8, 7 << 20).count()).isEqualTo(7 << 20);
    expectRefusal("--memory-limit", () -> job("second", 1).rank(0).allocate(UINT8, 7 << 20));
    expectRefusal("cuda:99", () -> first.allocate(Device.cuda(99), UINT8, 1));
  }

  @Test
  void ranks() {
    expectRefusal("--max-ranks", () -> job("wide", 17));
    expectRefusal("--max-hosted-ranks", () -> job("crowded", 7));
    expectRefusal("would put 9 of its 9 ranks on worker", () -> job("hopeless", 9));
  }

  @Test
  void jobsAndGroups() {
    expectRefusal("--max-jobs", () -> repeat(() -> job("job-" + jobs.size(), 1)));
    expectRefusal("--max-groups", () -> repeat(jobs.getFirst().rank(0)::duplicate));
  }

  @Test
  void operationsInFlight() {
    Group group = job("busy", 2).rank(0);
    List<CompletableFuture<?>> calls = new ArrayList<>();
    assertThatThrownBy(
            () -> {
              repeat(() -> calls.add(group.submit(Op.recv(group.allocate(UINT8, 1), 1, 0))));
              calls.getLast().join();
            })
        .hasMessageContaining("--max-operations");
  }

  @Test
  void storeAndNames() {
    var store = job("keeper", 1).rank(0).store();
    assertThatThrownBy(() -> store.set("big", new byte[(16 << 10) + 1]))
        .hasMessageContaining("1 B over the coordinator's --max-value-size of 16 KiB");
    expectRefusal(
        "--max-store-size",
        () -> repeat(() -> store.set("key" + store.keys("").size(), new byte[16 << 10])));
    assertThatThrownBy(() -> job("n".repeat(41), 1)).hasMessageContaining("--max-name-length");
  }

  @Test
  void statusShowsWhoWaitsForWhomAndInWhichCall() {
    var waiting = bystander.rank(0).submit(Op.barrier());
    await()
        .atMost(Duration.ofMinutes(1))
        .untilAsserted(
            () ->
                assertThat(rig.status(daemons))
                    .containsPattern("bystander +world +0 +1 .+ barrier"));
    bystander.rank(1).barrier();
    waiting.join();
  }

  private static void repeat(Runnable action) {
    for (int times = 0; times < 5; times++) {
      action.run();
    }
  }
}
