package io.tutti.internal.coordinator.state;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Multiset;
import com.google.common.collect.TreeMultiset;
import io.tutti.internal.coordinator.state.SimulatedRank.Step;
import io.tutti.internal.proto.ClusterStatus;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * Runs jobs against the sequencer under random faults. {@code -Dtutti.seeds=N} sets how many runs,
 * and {@code -Dtutti.firstSeed=S} replays from the seed that a failure names.
 */
final class SimulationTest {
  private static final long TIME_LIMIT_MILLIS = 60_000;

  /** Outlasts any freeze, and any wait for a silent worker. */
  private static final long SETTLING_MILLIS = 3 * SimulatedWorld.LIVENESS_MILLIS;

  @Test
  @Timeout(value = 30, unit = TimeUnit.MINUTES)
  void everyCallEndsAndEveryAnswerIsRight() {
    long first = Long.getLong("tutti.firstSeed", 0);
    for (long seed = first; seed < first + Long.getLong("tutti.seeds", 500); seed++) {
      try {
        simulate(seed);
        HealingJob.simulate(seed);
      } catch (AssertionError | RuntimeException e) {
        throw new AssertionError("replay with -Dtutti.firstSeed=" + seed + " -Dtutti.seeds=1", e);
      }
    }
  }

  @Test
  void aSeedReplaysAndTheSeedsCoverEveryFault() {
    Multiset<String> tally = TreeMultiset.create();
    for (long seed = 0; seed < 50; seed++) {
      SimulatedWorld run = simulate(seed);
      assertThat(simulate(seed).trace()).isEqualTo(run.trace());
      tally.addAll(run.tally);
    }

    assertThat(tally.elementSet())
        .contains("call broken", "stream broken", "failed write", "coordinator killed")
        .contains("worker killed", "worker frozen", "client killed", "client slow")
        .contains("KIND_TIMEOUT", "KIND_RANK_FAILED", "shrunk", "barrier passed");
    assertThat(tally.count("program finished")).isGreaterThan(100);
  }

  @Test
  void theSeedsCoverEveryHazardOfHealing() {
    Multiset<String> tally = TreeMultiset.create();
    for (long seed = 0; seed < 100; seed++) {
      SimulatedWorld run = HealingJob.simulate(seed);
      assertThat(HealingJob.simulate(seed).trace()).isEqualTo(run.trace());
      tally.addAll(run.tally);
    }
    assertThat(tally.elementSet())
        .contains("died in restore", "second replacement refused", "living rank not replaced")
        .contains(
            "woke after it was replaced",
            "coordinator killed in restore",
            "restore timed out",
            "shrunk");
    assertThat(tally.count("healed and finished")).isGreaterThan(40);
  }

  private static SimulatedWorld simulate(long seed) {
    SimulatedWorld world = new SimulatedWorld(seed);
    List<SimulatedRank> ranks = startJobs(world);

    world.runFor(SimulatedWorld.FAULTS_END_MILLIS);
    while (!ranks.stream().allMatch(rank -> rank.isOver() || rank.isFinished())) {
      assertThat(world.nowMillis()).as("the time that calls took").isLessThan(TIME_LIMIT_MILLIS);
      world.runFor(500);
    }
    world.runFor(SETTLING_MILLIS);
    checkThatSurvivorsHeardOfEveryFailure(world, ranks);

    ranks.forEach(rank -> rank.stop(""));
    world.runFor(1000);
    assertThat(world.status().getJobsList())
        .allMatch(job -> job.getState().equals("finished") || job.getState().equals("failed"));
    assertThat(world.disk.load().keySet())
        .allMatch(key -> key.matches("format|(worker|lost|job|rank)/.*"));
    return world;
  }

  /** Starts two jobs, and sometimes a later attempt at the first. */
  private static List<SimulatedRank> startJobs(SimulatedWorld world) {
    Random random = world.random;
    List<SimulatedWorker> workers =
        IntStream.range(0, 3).mapToObj(number -> new SimulatedWorker(world, number)).toList();
    SimulatedRank.Ledger ledger = new SimulatedRank.Ledger();
    List<SimulatedRank> ranks = new ArrayList<>();
    int launches = 2 + random.nextInt(2);
    for (int launch = 0; launch < launches; launch++) {
      int size = 1 + random.nextInt(5);
      int attempt = launch / 2;
      long startMillis = 100L + random.nextInt(attempt == 0 ? 500 : 4000);
      List<Step> steps = List.of(Step.values());
      List<Step> program = random.ints(12, 0, steps.size()).mapToObj(steps::get).toList();
      for (int number = 0; number < size; number++) {
        SimulatedWorker worker = workers.get(random.nextInt(workers.size()));
        SimulatedRank rank =
            new SimulatedRank(world, ledger, worker, "job " + launch % 2, number, program);
        ranks.add(rank);
        world.after(startMillis + random.nextInt(300), () -> rank.join(size, attempt));
      }
    }
    return ranks;
  }

  private static void checkThatSurvivorsHeardOfEveryFailure(
      SimulatedWorld world, List<SimulatedRank> ranks) {
    List<ClusterStatus.Job> jobs = world.status().getJobsList();
    for (SimulatedRank rank : ranks) {
      if (rank.isOver()) {
        continue;
      }
      ClusterStatus.Job job =
          jobs.stream()
              .filter(each -> each.getName().equals(rank.job) && each.getAttempt() == rank.attempt)
              .filter(each -> each.getRanksCount() == each.getSize())
              .findFirst()
              .orElseThrow();
      assertThat(rank.worker.heardFailed.row(rank.worldGroup.getAttemptId()).keySet())
          .containsExactlyInAnyOrderElementsOf(
              job.getRanksList().stream()
                  .filter(each -> each.getState().equals("failed"))
                  .map(ClusterStatus.Rank::getRank)
                  .toList());
    }
  }
}
