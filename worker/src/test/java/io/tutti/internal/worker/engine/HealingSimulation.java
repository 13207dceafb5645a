package io.tutti.internal.worker.engine;

import static io.tutti.internal.proto.Failure.Kind.KIND_RANK_FAILED;
import static io.tutti.internal.worker.engine.SimulatedCluster.OUTAGE;
import static io.tutti.internal.worker.engine.SimulatedCluster.PATIENCE;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import io.tutti.internal.proto.WorkerNotice;
import io.tutti.internal.worker.link.transport.Medium;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;

/**
 * One seeded run of a job that loses ranks and is restored, again and again, on the survivors' own
 * memory. This plays the coordinator, whose notices come early, late and repeatedly.
 */
final class HealingSimulation implements AutoCloseable {
  static final List<String> HAZARDS =
      List.of(
          "death during restore",
          "two replacements",
          "woke after it was replaced",
          "notices replayed");

  private static final long ATTEMPT = 1;
  private static final String GIVEN_UP = "the coordinator gave it up";

  private enum Loss {
    CLIENT_DEATH,
    WORKER_DEATH,
    FREEZE
  }

  private final SimulatedCluster cluster;
  private final SplittableRandom random;
  private final Multiset<String> covered;

  /** The latest life of each world rank. */
  private final List<SimulatedRank> current = new ArrayList<>();

  private final Set<SimulatedRank> lost = new LinkedHashSet<>();

  /** Those that have died or frozen. A coordinator places no rank there. */
  private final Set<SimulatedWorker> struck = new LinkedHashSet<>();

  private final List<SimulatedGroup> groups = new ArrayList<>();
  private final List<WorkerNotice.RanksFailed> notices = new ArrayList<>();

  HealingSimulation(long seed, Multiset<String> covered) {
    this.covered = covered;
    cluster = new SimulatedCluster(seed);
    random = cluster.random;
  }

  void run() throws IOException {
    for (int count = random.nextInt(2, 4); count > 0; count--) {
      cluster.addWorker(random.nextInt(3) == 0);
    }
    for (int rank = 0, size = random.nextInt(2, 6); rank < size; rank++) {
      current.add(start(rank, 0, cluster.workers.get(rank % cluster.workers.size())));
    }
    for (int losses = random.nextInt(1, 4); losses >= 0; losses--) {
      runGroup(losses > 0);
      replaceTheLost();
    }
    cluster.ranks.forEach(rank -> rank.stays = false);
    cluster.runUntil(
        () -> !cluster.time.hasEvents() && cluster.ranks.stream().allMatch(SimulatedRank::hasEnded),
        PATIENCE);
    cluster.time.after(OUTAGE, () -> {});
    cluster.runUntil(() -> !cluster.time.hasEvents(), PATIENCE);

    groups.forEach(SimulatedGroup::judge);
    cluster.ranks.forEach(SimulatedRank::checkOwnMemory);
    cluster.workers.forEach(worker -> cluster.audit(worker, HashMultiset.create()));
  }

  private SimulatedRank start(int worldRank, int life, SimulatedWorker worker) {
    SimulatedRank rank = new SimulatedRank(worldRank, worker, cluster.arena, random);
    rank.life = life;
    rank.stays = true;
    cluster.ranks.add(rank);
    return rank;
  }

  /** With no new loss, nothing that is left of the old lives may make it fail. */
  private void runGroup(boolean losesARank) {
    SimulatedGroup group =
        new SimulatedGroup("g" + groups.size(), current, 1 + random.nextInt(3), random);
    groups.add(group);
    Runnable echoes = echoesOfThePast();
    if (random.nextBoolean()) {
      echoes.run();
    } else {
      group.program.addCue(
          random.nextInt(current.size()), () -> cluster.time.after(Duration.ZERO, echoes));
    }
    int known = notices.size();
    boolean beforeBinding = losesARank && random.nextInt(3) == 0;
    if (losesARank) {
      SimulatedRank victim = cluster.pick(current);
      Loss loss = cluster.pick(List.of(Loss.values()));
      group.explained.add(KIND_RANK_FAILED);
      if (beforeBinding) {
        covered.add("death during restore", groups.size() > 1 ? 1 : 0);
        strike(loss, victim, Duration.ZERO);
      } else {
        Duration delay = cluster.time.rounds(random.nextInt(16));
        group.program.addCueAfterOffer(
            victim.worldRank,
            Medium.SHARED_MEMORY,
            () -> cluster.time.after(Duration.ZERO, () -> strike(loss, victim, delay)));
      }
    }
    group.begin(ATTEMPT);
    cluster.runUntil(
        () ->
            (!losesARank || notices.size() > known)
                && group.members.stream()
                    .allMatch(member -> member.hasLeft() || lost.contains(member.owner)),
        PATIENCE);
    for (SimulatedMember member : group.members) {
      if (beforeBinding && !lost.contains(member.owner)) {
        // The notice came before the membership, and must not have been dropped.
        assertThat(member.failures)
            .allMatch(
                failure ->
                    failure.getMessage().matches(".*(" + GIVEN_UP + "|its client is gone).*"));
      }
    }
  }

  /** A restarted coordinator tells every failure again, and frozen workers wake. */
  private Runnable echoesOfThePast() {
    List<SimulatedWorker> frozen = struck.stream().filter(worker -> worker.host.paused).toList();
    List<WorkerNotice.RanksFailed> old = List.copyOf(notices);
    Runnable wake = () -> frozen.forEach(worker -> worker.host.paused = false);
    // In case the group fails before its cue.
    cluster.time.after(OUTAGE, wake);
    return () -> {
      wake.run();
      covered.add("woke after it was replaced", frozen.size());
      covered.add("notices replayed", old.size());
      cluster.running().stream()
          .filter(worker -> !frozen.contains(worker) || random.nextBoolean())
          .forEach(worker -> old.forEach(worker.engine::ranksFailed));
    };
  }

  private void strike(Loss loss, SimulatedRank victim, Duration untilNotice) {
    SimulatedWorker worker = victim.worker;
    List<SimulatedRank> victims =
        loss == Loss.CLIENT_DEATH
            ? List.of(victim)
            : current.stream().filter(rank -> rank.worker.equals(worker)).toList();
    switch (loss) {
      case CLIENT_DEATH -> victim.crash();
      case WORKER_DEATH -> worker.host.die();
      case FREEZE -> worker.host.paused = true;
    }
    if (loss != Loss.CLIENT_DEATH) {
      struck.add(worker);
    }
    lost.addAll(victims);
    var notice = WorkerNotice.RanksFailed.newBuilder().setAttemptId(ATTEMPT).setReason(GIVEN_UP);
    victims.forEach(rank -> notice.putLives(rank.worldRank, rank.life));
    Runnable announce =
        () -> {
          notices.add(notice.build());
          cluster.running().forEach(each -> each.engine.ranksFailed(notice.build()));
        };
    if (untilNotice.isZero()) {
      announce.run();
    } else {
      cluster.time.after(untilNotice, announce);
    }
  }

  private void replaceTheLost() throws IOException {
    for (SimulatedRank rank : List.copyOf(current)) {
      if (lost.contains(rank)) {
        if (cluster.workers.size() - struck.size() < 2) {
          cluster.addWorker(random.nextInt(3) == 0);
        }
        List<SimulatedWorker> sound =
            cluster.workers.stream().filter(worker -> !struck.contains(worker)).toList();
        current.set(rank.worldRank, start(rank.worldRank, rank.life + 1, cluster.pick(sound)));
        if (random.nextInt(3) == 0) {
          refuseRival(start(rank.worldRank, rank.life + 1, cluster.pick(sound)));
        }
      }
    }
  }

  /** A second replacement has opened a mailbox, for a membership that it never gets. */
  private void refuseRival(SimulatedRank rival) {
    covered.add("two replacements");
    var _ = rival.backend.openGroup();
    cluster.time.after(cluster.time.rounds(random.nextInt(32)), rival::crash);
  }

  String describe() {
    return groups.stream().flatMap(SimulatedGroup::describe).collect(joining("\n"));
  }

  @Override
  public void close() {
    cluster.close();
  }
}
