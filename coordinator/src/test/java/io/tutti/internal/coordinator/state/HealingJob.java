package io.tutti.internal.coordinator.state;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.HashBasedTable;
import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import com.google.common.collect.Table;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.rpc.JobStatus;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * One seeded run of a job that heals, with a launcher that replaces ranks eagerly and often twice.
 */
final class HealingJob {
  private static final long TIME_LIMIT_MILLIS = 90_000;

  final SimulatedWorld world;
  final int size;

  /** The process that the coordinator has admitted as each life, by world rank. */
  final Table<Integer, Integer, HealingRank> admitted = HashBasedTable.create();

  /** By world rank, the additions to its counter that were acknowledged. */
  final Multiset<Integer> added = HashMultiset.create();

  private final Map<String, Object> outcomes = new HashMap<>();
  private final List<SimulatedWorker> workers = new ArrayList<>();
  private final List<HealingRank> processes = new ArrayList<>();

  private HealingJob(long seed) {
    world = new SimulatedWorld(seed);
    size = 2 + world.random.nextInt(4);
  }

  static SimulatedWorld simulate(long seed) {
    HealingJob job = new HealingJob(seed);
    job.run();
    return job.world;
  }

  /** Returns what the first to ask has said of the subject. */
  Object settle(String subject, Object outcome) {
    return outcomes.computeIfAbsent(subject, unused -> outcome);
  }

  void agree(String subject, Object outcome) {
    assertThat(outcome).as(subject).isEqualTo(settle(subject, outcome));
  }

  private void run() {
    for (int rank = 0; rank < size; rank++) {
      start(rank, false);
    }
    world.runFor(1000);
    while (processes.stream().anyMatch(each -> !each.isOver() && each.isMember() && !each.finished)
        || world.nowMillis() < SimulatedWorld.FAULTS_END_MILLIS) {
      assertThat(world.nowMillis()).as("the time that healing took").isLessThan(TIME_LIMIT_MILLIS);
      replaceRanks();
      world.runFor(100 + world.random.nextInt(600));
    }
    world.runFor(3 * SimulatedWorld.LIVENESS_MILLIS);
    List<HealingRank> finishers =
        processes.stream().filter(each -> each.finished && !each.isOver()).toList();
    boolean whole =
        finishers.size() == size
            && world.status().getJobsList().stream()
                .anyMatch(job -> job.getState().equals("running"));
    if (whole) {
      finishers.forEach(HealingRank::checkThatOnlyItsPredecessorsAreKnownDead);
    }
    processes.forEach(process -> process.stop(""));
    world.runFor(3 * SimulatedWorld.LIVENESS_MILLIS);

    List<ClusterStatus.Job> jobs = world.status().getJobsList();
    assertThat(jobs).allMatch(JobStatus::hasEnded);
    if (whole) {
      assertThat(jobs).anyMatch(job -> job.getState().equals("finished"));
      world.note(admitted.size() > size ? "healed and finished" : "finished");
    }
    assertThat(world.disk.load().keySet())
        .allMatch(key -> key.matches("format|(worker|lost|job|rank)/.*"));
  }

  private void replaceRanks() {
    for (int rank = 0; rank < size; rank++) {
      int wanted = rank;
      boolean missing =
          processes.stream()
              .noneMatch(each -> each.rank == wanted && !each.isOver() && !each.frozen);
      if ((missing && !world.fault("launcher slow", 0.3))
          || world.fault("needless replacement", 0.05)) {
        start(rank, true);
        if (world.fault("two replacements", 0.3)) {
          start(rank, true);
        }
      }
    }
  }

  private void start(int rank, boolean replacement) {
    while (workers.stream().filter(worker -> !worker.dead).count() < 3) {
      workers.add(new SimulatedWorker(world, workers.size()));
    }
    List<SimulatedWorker> alive = workers.stream().filter(worker -> !worker.dead).toList();
    HealingRank process =
        new HealingRank(this, alive.get(world.random.nextInt(alive.size())), rank);
    processes.add(process);
    world.after(100 + world.random.nextInt(200), () -> process.join(replacement));
  }
}
