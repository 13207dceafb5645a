package io.tutti.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.common.collect.ConcurrentHashMultiset;
import com.google.common.collect.Multiset;
import io.tutti.Cluster;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.JoinOptions;
import io.tutti.MismatchException;
import io.tutti.OperationTimeoutException;
import io.tutti.RankFailedException;
import io.tutti.ReduceOp;
import io.tutti.Tutti;
import io.tutti.TuttiException;
import io.tutti.internal.rpc.Units;
import io.tutti.it.faults.Footprint;
import io.tutti.it.faults.Sums;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Rig;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;

/**
 * Jobs run one after another in three lanes, while workers are killed and paused and the
 * coordinator is restarted. Those of one lane replace the ranks that they lose. {@code
 * -Dtutti.chaos=10m} sets how long, and {@code -Dtutti.firstSeed} the order of the faults. The
 * first worker is spared, so that a leak would add up in it.
 */
final class ChaosTest {
  private enum Fault {
    KILL,
    SHORT_PAUSE,
    FREEZE,
    COORDINATOR_RESTART
  }

  private static final Duration LENGTH =
      Units.parseDuration(System.getProperty("tutti.chaos", "10s"));
  private static final Duration LIVENESS = Duration.ofSeconds(4);

  /** Every fault is noticed far sooner, so a call that reaches its timeout has hung. */
  private static final Duration HANG = Duration.ofSeconds(60);

  private static final Duration THINKING = Duration.ofMillis(20);
  private static final int LANES = 3;
  private static final int HEALING_LANE = 0;
  private static final int ROUNDS = 30;
  private static final int[] COUNTS = {0, 1, 100, 5000, 300_000};

  @RegisterExtension final Rig rig = new Rig().optimize();

  private final Random random = new Random(Long.getLong("tutti.firstSeed", 0));
  private final Multiset<String> tally = ConcurrentHashMultiset.create();
  private final List<Child> workers = new ArrayList<>();
  private final List<Fault> coming = new ArrayList<>();
  private Child coordinator;
  private String address;
  private volatile boolean running;

  @Test
  @Timeout(
      value = 1,
      unit = TimeUnit.DAYS) // The length is the caller's, and each wait has a limit.
  void nothingHangsGoesWrongOrLeaks() {
    coordinator =
        rig.coordinator(
            "--state",
            "file:" + rig.folder(),
            "--liveness-timeout",
            Units.formatDuration(LIVENESS));
    List<Child> started = IntStream.range(0, 3).mapToObj(this::startWorker).toList();
    started.forEach(worker -> workers.add(worker.awaitReady()));
    address = coordinator.grpc();
    try (Cluster cluster = Tutti.connect(address)) {
      storm(cluster, LENGTH.dividedBy(5), 1);
      List<Footprint> warm = footprints();
      storm(cluster, LENGTH.minus(LENGTH.dividedBy(5)), Fault.values().length - 1);
      System.out.println("chaos: " + tally + "\nworker and driver, warm: " + warm);
      await()
          .atMost(HANG.multipliedBy(2))
          .untilAsserted(
              () -> {
                List<Footprint> last = footprints();
                System.out.println("worker and driver, last: " + last);
                assertThat(last.get(0)).matches(worker -> worker.isAbout(warm.get(0)));
                assertThat(last.get(1)).matches(driver -> driver.isAbout(warm.get(1)));
              });
    }
    assertThat(tally.count("ranks replaced")).isPositive();
    assertThat(workers.getFirst().err()).doesNotContain("ERROR");
  }

  private List<Footprint> footprints() {
    return List.of(
        Footprint.of(rig, workers.getFirst().pid()),
        Footprint.of(rig, ProcessHandle.current().pid()));
  }

  /** The last worker uses TCP, so that each job mixes transports. */
  private Child startWorker(int index) {
    return rig.worker(coordinator, "w" + index, "--transport", index == 2 ? "tcp" : "auto").start();
  }

  private void storm(Cluster cluster, Duration length, int fewestFaults) {
    running = true;
    List<CompletableFuture<Void>> lanes =
        IntStream.range(0, LANES)
            .mapToObj(
                lane ->
                    CompletableFuture.runAsync(
                        () -> runLane(cluster, lane), Thread.ofPlatform().daemon()::start))
            .toList();
    long end = System.nanoTime() + length.toNanos();
    try {
      for (int faults = 0; faults < fewestFaults || System.nanoTime() < end; faults++) {
        inject();
        int before = tally.count("jobs finished");
        await("a job that finishes after the fault")
            .atMost(HANG.multipliedBy(2))
            .until(
                () ->
                    tally.count("jobs finished") > before
                        || lanes.stream().anyMatch(CompletableFuture::isDone));
        lanes.stream().filter(CompletableFuture::isDone).forEach(CompletableFuture::join);
      }
    } finally {
      running = false;
    }
    lanes.forEach(lane -> lane.orTimeout(2 * HANG.toSeconds(), TimeUnit.SECONDS).join());
  }

  private void inject() {
    if (coming.isEmpty()) {
      coming.addAll(List.of(Fault.values()));
      Collections.shuffle(coming, random);
    }
    Fault fault = coming.removeLast();
    tally.add(fault.name());
    int victim = random.nextInt(1, workers.size());
    LockSupport.parkNanos(Duration.ofMillis(random.nextInt(1000)).toNanos());
    switch (fault) {
      case KILL -> {
        workers.get(victim).kill();
        workers.set(victim, startWorker(victim).awaitReady());
      }
      case SHORT_PAUSE, FREEZE -> {
        workers.get(victim).pause();
        Duration pause = fault == Fault.FREEZE ? LIVENESS.plusSeconds(2) : LIVENESS.dividedBy(4);
        LockSupport.parkNanos(pause.toNanos());
        workers.get(victim).resume();
      }
      case COORDINATOR_RESTART -> coordinator.restart();
    }
  }

  private void runLane(Cluster cluster, int lane) {
    while (running) {
      try (Job job = cluster.createJob("lane-" + lane, 3)) {
        job.run(lane == HEALING_LANE ? this::workAndHeal : world -> work(world.withTimeout(HANG)));
        tally.add("jobs finished");
      } catch (OperationTimeoutException | MismatchException e) {
        throw new AssertionError("no fault explains this", e);
      } catch (TuttiException e) {
        if (e.getCause() instanceof AssertionError wrong) {
          throw wrong;
        }
        tally.add("jobs ended by " + e.getClass().getSimpleName());
        LockSupport.parkNanos(THINKING.multipliedBy(10).toNanos());
      }
    }
  }

  private void work(Group world) {
    for (int round = 0; round < ROUNDS; round++) {
      Sums.check(world, COUNTS[round % COUNTS.length], round);
      tally.add("results checked");
      LockSupport.parkNanos(THINKING.toNanos());
    }
    world.store().add("finished", 1);
    world.barrier("end");
    assertThat(world.store().add("finished", 0)).isEqualTo(world.size());
  }

  /** Works until the storm is over, so that every fault finds it running. */
  private void workAndHeal(Group world) {
    Group own = world;
    Group group = world.withTimeout(HANG);
    try {
      for (int round = 0; true; round++) {
        try {
          round = (int) group.allReduce(round, ReduceOp.MAX);
          Sums.check(group, COUNTS[round % COUNTS.length], round);
          if (group.allReduce(running ? 0 : 1, ReduceOp.MIN) == 1) {
            return;
          }
          LockSupport.parkNanos(THINKING.toNanos());
        } catch (RankFailedException _) {
          try {
            group = group.restore();
          } catch (RankFailedException _) {
            own.close();
            own = group = Tutti.init(replacementFor(world));
            tally.add("ranks replaced");
          }
        }
      }
    } finally {
      own.close();
    }
  }

  private JoinOptions replacementFor(Group world) {
    return JoinOptions.builder()
        .coordinator(address)
        .job("lane-" + HEALING_LANE)
        .rank(world.rank())
        .size(world.size())
        .replacement(true)
        .timeout(HANG)
        .build();
  }
}
