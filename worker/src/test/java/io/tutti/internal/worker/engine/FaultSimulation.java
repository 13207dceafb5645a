package io.tutti.internal.worker.engine;

import static io.tutti.internal.proto.Failure.Kind.KIND_MISMATCH;
import static io.tutti.internal.proto.Failure.Kind.KIND_RANK_FAILED;
import static io.tutti.internal.proto.Failure.Kind.KIND_TIMEOUT;
import static io.tutti.internal.worker.engine.SimulatedCluster.OUTAGE;
import static io.tutti.internal.worker.engine.SimulatedCluster.PATIENCE;
import static java.util.stream.Collectors.joining;

import com.google.common.collect.Multiset;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.WorkerNotice;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.worker.link.SimulatedNetwork;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.schedule.Placement;
import io.tutti.internal.worker.schedule.Selection;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.BooleanSupplier;

/**
 * One seeded run on one thread: a job meets faults, dead workers are replaced, and a second job on
 * the same workers must then succeed.
 */
final class FaultSimulation implements AutoCloseable {
  enum Fault {
    NONE,
    SHORT_PAUSE,
    MISMATCH,
    ABSENCE,
    EARLY_LEAVE,
    ABORT,
    CLIENT_DEATH,
    WORKER_DEATH,
    BROKEN_LINKS,
    FREEZE,
    PARTITION;

    boolean sparesLinks() {
      return compareTo(WORKER_DEATH) < 0;
    }
  }

  static final String LARGE_GROUP = "large group";

  private static final List<Fault> FAULTS = List.of(Fault.values());

  final List<Fault> faults = new ArrayList<>();

  private final SplittableRandom random;
  private final Multiset<String> covered;
  private final SimulatedCluster cluster;
  private final SimulatedTime time;
  private final List<SimulatedWorker> workers;
  private final List<SimulatedRank> allRanks = new ArrayList<>();

  // The latest job.
  private final List<SimulatedRank> ranks;
  private final List<SimulatedGroup> groups = new ArrayList<>();

  /** Adds to the set what it has run: paths, operations and algorithms. */
  FaultSimulation(long seed, Multiset<String> covered) {
    this.covered = covered;
    cluster = new SimulatedCluster(seed);
    random = cluster.random;
    time = cluster.time;
    workers = cluster.workers;
    ranks = cluster.ranks;
  }

  void run() throws IOException {
    double tcpShare = cluster.pick(List.of(0.0, 0.0, 0.5, 1.0));
    for (int count = cluster.pick(List.of(1, 2, 2, 2, 2, 2, 2, 3, 3, 4)); count > 0; count--) {
      cluster.addWorker(random.nextDouble() < tcpShare);
    }
    boolean large = random.nextInt(150) == 0;
    int size = Math.max(2, workers.size() + cluster.pick(List.of(0, 0, 0, 1, 1, 3)));
    formJob(large ? random.nextInt(65, 72) : size, large ? 4 : 8);
    for (int count = random.nextInt(4) == 0 ? 2 : 1; count > 0; count--) {
      faults.add(cluster.pick(FAULTS));
      SimulatedGroup group = cluster.pick(groups);
      plan(faults.getLast(), group.members.size() > 1 ? group : groups.getFirst());
    }
    runJob(1);
    covered.add(LARGE_GROUP, large ? 1 : 0);
    boolean failed = groups.stream().anyMatch(SimulatedGroup::hasFailed);
    if (!failed && faults.equals(List.of(Fault.MISMATCH))) {
      throw new AssertionError("nobody noticed the mismatch");
    }
    boolean linksSpared = faults.stream().allMatch(Fault::sparesLinks);
    runUntil(() -> !time.hasEvents());
    if (!linksSpared) {
      recover();
    }
    if (failed || !linksSpared) {
      formJob(cluster.running().size() + 1, 2);
      runJob(2);
    }
    allRanks.forEach(SimulatedRank::checkOwnMemory);
    workers.forEach(worker -> cluster.audit(worker, covered));
  }

  /** A link that broke is noticed within the liveness limit, and fails whichever group it finds. */
  private void recover() throws IOException {
    time.after(OUTAGE, () -> {});
    runUntil(() -> !time.hasEvents());
    for (SimulatedWorker worker : List.copyOf(workers)) {
      if (worker.host.isDead()) {
        cluster.addWorker(worker.info.getTcpOnly());
      }
    }
  }

  private void formJob(int size, int mostExercises) {
    List<SimulatedWorker> hosts = cluster.running();
    ranks.clear();
    groups.clear();
    boolean inBlocks = random.nextBoolean();
    for (int rank = 0; rank < size; rank++) {
      int place = inBlocks ? rank * hosts.size() / size : rank % hosts.size();
      ranks.add(new SimulatedRank(rank, hosts.get(place), cluster.arena, random));
    }
    allRanks.addAll(ranks);
    groups.add(new SimulatedGroup("world", ranks, 1 + random.nextInt(mostExercises), random));
    if (random.nextInt(4) == 0) {
      List<SimulatedRank> some = new ArrayList<>(ranks);
      Collections.shuffle(some, random);
      some = some.subList(0, random.nextBoolean() ? size : 1 + random.nextInt(size));
      groups.add(new SimulatedGroup("part", some, 1 + random.nextInt(mostExercises), random));
    }
  }

  /** A fault within one group explains no failure of another. */
  private void plan(Fault fault, SimulatedGroup group) {
    SimulatedMember victim = cluster.pick(group.members);
    Program program = group.program;
    switch (fault) {
      case NONE -> {}
      case MISMATCH -> {
        program.addDispute(victim.rank);
        group.explained.add(KIND_MISMATCH);
      }
      case ABSENCE -> {
        var absence = new Exercise.Dawdle(SimulatedMember.TIMEOUT.plus(OUTAGE));
        program.insert(Exercise.solo(victim.rank, absence));
        group.explained.addAll(List.of(KIND_TIMEOUT, KIND_RANK_FAILED));
      }
      case EARLY_LEAVE -> {
        program.insert(Exercise.solo(victim.rank, new Exercise.Quit()));
        group.explained.add(KIND_RANK_FAILED);
        if (program.receivesFromAnyRank) {
          group.explained.add(KIND_TIMEOUT);
        }
      }
      default -> {
        Runnable blow = () -> strike(fault, victim);
        Duration soon = time.rounds(random.nextInt(1 << random.nextInt(6)));
        if (random.nextInt(3) == 0) {
          // By chance, few faults would come between an offer and its reading.
          // Over TCP, that reading takes many rounds.
          boolean tcp = victim.owner.worker.info.getTcpOnly();
          Medium medium = tcp ? Medium.TCP : Medium.SHARED_MEMORY;
          Duration delay = tcp ? soon : Duration.ZERO;
          program.addCueAfterOffer(victim.rank, medium, () -> time.after(delay, blow));
        } else {
          program.addCue(victim.rank, () -> time.after(soon, blow));
        }
        if (fault != Fault.SHORT_PAUSE) {
          (fault == Fault.ABORT ? List.of(group) : groups)
              .forEach(hit -> hit.explained.add(KIND_RANK_FAILED));
        }
      }
    }
  }

  private void strike(Fault fault, SimulatedMember victim) {
    SimulatedWorker worker = victim.owner.worker;
    SimulatedNetwork.Host host = worker.host;
    switch (fault) {
      case ABORT -> {
        Failure cause = Failures.of(KIND_RANK_FAILED, "aborted", List.of(victim.rank));
        victim.handle.abort(cause);
      }
      case CLIENT_DEATH -> victim.owner.crash();
      case BROKEN_LINKS -> host.breakLinks();
      case WORKER_DEATH -> {
        host.die();
        // The coordinator may be quicker than the links, slower, or away.
        if (random.nextBoolean()) {
          time.after(time.rounds(random.nextInt(8)), () -> announceDeath(worker));
        }
      }
      case PARTITION -> {
        host.cutOff = true;
        time.after(OUTAGE, () -> host.cutOff = false);
      }
      default -> {
        host.paused = true;
        Duration pause = fault == Fault.FREEZE ? OUTAGE : SimulatedWorker.LIVENESS.dividedBy(4);
        time.after(pause, () -> host.paused = false);
      }
    }
  }

  private void announceDeath(SimulatedWorker dead) {
    var notice = WorkerNotice.RanksFailed.newBuilder().setAttemptId(1).setReason("it died");
    ranks.stream()
        .filter(rank -> rank.worker.equals(dead))
        .forEach(rank -> notice.putLives(rank.worldRank, rank.life));
    cluster.running().forEach(worker -> worker.engine.ranksFailed(notice.build()));
  }

  private void runJob(long attempt) {
    groups.forEach(group -> group.begin(attempt));
    runUntil(this::haveAllEnded);
    for (SimulatedGroup group : groups) {
      group.judge();
      if (group.explained.isEmpty()) {
        Selection selection = Selection.parse(cluster.algorithms);
        Placement placement = group.placement;
        group.program.problems.forEach(it -> covered.add(selection.choose(it, placement).name()));
      }
    }
  }

  private boolean haveAllEnded() {
    for (SimulatedRank rank : ranks) {
      if (!rank.hasEnded()) {
        return false;
      }
    }
    return true;
  }

  private void runUntil(BooleanSupplier condition) {
    boolean mayTimeOut = groups.stream().anyMatch(group -> group.explained.contains(KIND_TIMEOUT));
    cluster.runUntil(
        condition, PATIENCE.plus(SimulatedMember.TIMEOUT.multipliedBy(mayTimeOut ? 1 : 0)));
  }

  /** Describes the latest job, in the same words whenever the seed is the same. */
  String describe() {
    String members = groups.stream().flatMap(SimulatedGroup::describe).collect(joining("\n"));
    List<String> links = workers.stream().map(it -> it.info.getTcpOnly() ? "tcp" : "shm").toList();
    return "%s on %s, at %d ns\n%s".formatted(faults, links, time.now(), members);
  }

  @Override
  public void close() {
    cluster.close();
  }
}
