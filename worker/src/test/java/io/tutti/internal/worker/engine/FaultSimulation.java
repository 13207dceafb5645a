package io.tutti.internal.worker.engine;

import static io.tutti.internal.proto.Failure.Kind.KIND_MISMATCH;
import static io.tutti.internal.proto.Failure.Kind.KIND_RANK_FAILED;
import static io.tutti.internal.proto.Failure.Kind.KIND_TIMEOUT;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.ReduceOp;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerNotice;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.link.SimulatedNetwork;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.TreeMap;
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
    PARTITION
  }

  private static final Duration BUSY_ROUND = Duration.ofMillis(1);
  private static final Duration IDLE_ROUND = Duration.ofMillis(40);
  private static final Duration HANG = SimulatedRank.TIMEOUT.multipliedBy(3);
  private static final Duration OUTAGE = SimulatedWorker.LIVENESS.plusSeconds(2);
  private static final List<String> ALGORITHMS =
      List.of("", "allreduce=tree,broadcast=tree,reduce=tree", "allreduce=exchange");

  /** What each rank saw, which is the same whenever the seed is. */
  final List<String> trace = new ArrayList<>();

  final List<Fault> faults = new ArrayList<>();

  private final SplittableRandom random;
  private final SimulatedNetwork network;
  private final String algorithms;
  private final List<SimulatedWorker> workers = new ArrayList<>();
  private final List<SimulatedRank> ranks = new ArrayList<>();
  private final TreeMap<Long, Runnable> events = new TreeMap<>();
  private Membership membership;
  private long nowNanos = 1;
  private int disputed = -1;

  FaultSimulation(long seed) {
    random = new SplittableRandom(seed);
    network = new SimulatedNetwork(random);
    algorithms = pick(ALGORITHMS);
  }

  void run() throws IOException {
    double tcpShare = random.nextInt(3) / 2.0;
    for (int count = random.nextInt(2, 5); count > 0; count--) {
      addWorker(random.nextDouble() < tcpShare);
    }
    formJob(1);
    for (int count = random.nextInt(4) == 0 ? 2 : 1; count > 0; count--) {
      faults.add(pick(List.of(Fault.values())));
      plan(faults.getLast(), pick(ranks));
    }
    runJob();
    judge();

    // A link that broke is noticed within the liveness limit, and fails whichever group it finds.
    runUntil(events::isEmpty);
    long calm = nowNanos + OUTAGE.toNanos();
    runUntil(() -> nowNanos > calm || faults.stream().allMatch(FaultSimulation::sparesLinks));
    for (SimulatedWorker worker : List.copyOf(workers)) {
      if (worker.host.isDead()) {
        addWorker(worker.info.getTcpOnly());
      }
    }
    formJob(2);
    runJob();
    assertThat(failures()).as("failures of the job after the faults").isEmpty();
    for (SimulatedWorker worker : running()) {
      assertThat(worker.engine.metrics().getMemoryBytesMap()).containsEntry("cpu", 0L);
      assertThat(worker.engine.mailboxes().all()).isEmpty();
    }
  }

  private static boolean sparesLinks(Fault fault) {
    return fault.compareTo(Fault.WORKER_DEATH) < 0;
  }

  private void addWorker(boolean tcp) throws IOException {
    workers.add(
        new SimulatedWorker("w" + workers.size(), tcp, algorithms, network, () -> nowNanos));
  }

  private List<SimulatedWorker> running() {
    return workers.stream().filter(SimulatedWorker::isRunning).toList();
  }

  private void formJob(long attempt) {
    List<SimulatedWorker> hosts = running();
    int size = hosts.size() + random.nextInt(2);
    List<Exercise> program = new ArrayList<>();
    for (int count = random.nextInt(1, attempt == 1 ? 10 : 4); count > 0; count--) {
      program.addAll(Exercise.draw(random, size, program.size()));
    }
    var members = Membership.newBuilder().setName("world").setAttemptId(attempt);
    hosts.forEach(worker -> members.addWorkers(worker.info));
    ranks.clear();
    for (int rank = 0; rank < size; rank++) {
      ranks.add(new SimulatedRank(rank, hosts.get(rank % hosts.size()), program));
      members
          .addMembersBuilder()
          .setWorldRank(rank)
          .setWorker(rank % hosts.size())
          .setMailbox(ranks.getLast().handle.mailbox());
    }
    membership = members.build();
  }

  private void plan(Fault fault, SimulatedRank victim) {
    SimulatedNetwork.Host host = victim.worker.host;
    Duration soon = Duration.ofMillis(random.nextInt(1 << random.nextInt(2, 9)));
    switch (fault) {
      case NONE -> {}
      case MISMATCH -> disagree(victim);
      case ABSENCE, EARLY_LEAVE -> {
        shorten(victim.program);
        victim.lingers = fault == Fault.ABSENCE;
        after(
            SimulatedRank.TIMEOUT.multipliedBy(victim.lingers ? 2 : 0),
            () -> victim.lingers = false);
      }
      case ABORT -> {
        Failure cause = Failures.of(KIND_RANK_FAILED, "aborted", List.of(victim.rank));
        after(soon, () -> victim.handle.abort(cause));
      }
      case CLIENT_DEATH -> after(soon, victim::crash);
      case BROKEN_LINKS -> after(soon, host::breakLinks);
      case WORKER_DEATH -> {
        after(soon, host::die);
        // The coordinator may be quicker than the links, slower, or away.
        if (random.nextBoolean()) {
          after(soon.multipliedBy(2), () -> announceDeath(victim.worker));
        }
      }
      case SHORT_PAUSE, FREEZE -> {
        after(soon, () -> host.paused = true);
        Duration pause = fault == Fault.FREEZE ? OUTAGE : SimulatedWorker.LIVENESS.dividedBy(3);
        after(soon.plus(pause), () -> host.paused = false);
      }
      case PARTITION -> {
        after(soon, () -> host.cutOff = true);
        after(soon.plus(OUTAGE), () -> host.cutOff = false);
      }
    }
  }

  /** Keeps each send's receive, since a rank that sent to itself would wait for it in vain. */
  private void shorten(List<Exercise> program) {
    int kept = random.nextInt(program.size() + 1);
    List<Integer> begun = program.stream().limit(kept).map(Exercise::number).toList();
    for (int index = kept; index < program.size(); index++) {
      kept = begun.contains(program.get(index).number()) ? index + 1 : kept;
    }
    program.subList(kept, program.size()).clear();
  }

  /** Gives all ranks one more allreduce, which the victim calls in some other way. */
  private void disagree(SimulatedRank victim) {
    if (disputed >= 0 || ranks.stream().map(rank -> rank.program.size()).distinct().count() > 1) {
      return;
    }
    disputed = victim.program.size();
    int count = pick(List.of(0, 1, 5000));
    Exercise agreed = new Exercise(Kind.ALL_REDUCE, count, 0, ReduceOp.SUM, disputed);
    Exercise odd =
        pick(
            List.of(
                new Exercise(Kind.ALL_REDUCE, count + 1, 0, ReduceOp.SUM, disputed),
                new Exercise(Kind.ALL_REDUCE, count, 0, ReduceOp.MAX, disputed),
                agreed.as(Kind.BARRIER, 0),
                agreed.as(Kind.BROADCAST, random.nextInt(ranks.size()))));
    int place = random.nextInt(disputed + 1);
    ranks.forEach(rank -> rank.program.add(place, rank.equals(victim) ? odd : agreed));
  }

  private void announceDeath(SimulatedWorker dead) {
    var notice = WorkerNotice.RanksFailed.newBuilder().setAttemptId(1).setReason("it died");
    ranks.stream()
        .filter(rank -> rank.worker.equals(dead))
        .forEach(rank -> notice.addWorldRanks(rank.rank));
    running().forEach(worker -> worker.engine.ranksFailed(notice.build()));
  }

  private void after(Duration delay, Runnable event) {
    long time = nowNanos + delay.toNanos();
    while (events.putIfAbsent(time, event) != null) {
      time++;
    }
  }

  private void runJob() {
    runUntil(() -> ranks.stream().allMatch(SimulatedRank::hasEnded));
    for (SimulatedRank rank : ranks) {
      rank.rethrow();
      trace.add(nowNanos + " " + rank.succeeded + " " + rank.failures);
    }
  }

  private void runUntil(BooleanSupplier condition) {
    long deadline = nowNanos + HANG.toNanos();
    while (!condition.getAsBoolean()) {
      assertThat(nowNanos).as("every call ends").isLessThan(deadline);
      while (!events.isEmpty() && events.firstKey() <= nowNanos) {
        Map.Entry<Long, Runnable> event = events.pollFirstEntry();
        event.getValue().run();
      }
      boolean moved = network.step();
      for (SimulatedWorker worker : running()) {
        moved |= random.nextInt(4) > 0 && worker.step();
      }
      for (SimulatedRank rank : ranks) {
        moved |= rank.worker.isRunning() && random.nextBoolean() && rank.step(membership);
      }
      nowNanos += (moved || random.nextBoolean() ? BUSY_ROUND : IDLE_ROUND).toNanos();
    }
  }

  private List<Failure> failures() {
    return ranks.stream().flatMap(rank -> rank.failures.stream()).toList();
  }

  /** Results were checked as they came. This checks that each failure has a fault to explain it. */
  private void judge() {
    List<Failure.Kind> allowed = new ArrayList<>();
    for (Fault fault : faults) {
      allowed.addAll(
          switch (fault) {
            case NONE, SHORT_PAUSE -> List.of();
            case MISMATCH -> List.of(KIND_MISMATCH);
            case ABSENCE -> List.of(KIND_TIMEOUT, KIND_RANK_FAILED);
            default -> List.of(KIND_RANK_FAILED);
          });
    }
    assertThat(failures()).allMatch(failure -> allowed.contains(failure.getKind()), "" + allowed);
    if (faults.equals(List.of(Fault.MISMATCH))) {
      assertThat(failures()).isNotEmpty();
    }
    for (SimulatedRank rank : ranks) {
      assertThat(rank.succeeded)
          .as("only a broadcast's root can finish a call that others dispute")
          .filteredOn(exercise -> exercise.number() == disputed)
          .allMatch(exercise -> exercise.kind() == Kind.BROADCAST && exercise.peer() == rank.rank);
    }
  }

  private <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  @Override
  public void close() {
    workers.forEach(SimulatedWorker::close);
  }
}
