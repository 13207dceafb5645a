package io.tutti.internal.worker.engine;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;

import com.google.common.collect.Multiset;
import io.tutti.internal.proto.WorkerMetrics;
import io.tutti.internal.worker.link.SimulatedNetwork;
import io.tutti.internal.worker.schedule.Algorithm;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;

/** Real engines on a simulated network and clock, with the loop that moves them and their ranks. */
final class SimulatedCluster implements AutoCloseable {
  static final Duration OUTAGE = SimulatedWorker.LIVENESS.plusSeconds(2);

  /** How long nothing may move, unless a timeout is the only way out. */
  static final Duration PATIENCE = OUTAGE.multipliedBy(3);

  /** No collective has more algorithms than this has lists. */
  private static final List<String> FORCED =
      List.of(forcing(0), forcing(1), forcing(2), forcing(3));

  final SplittableRandom random;
  final SimulatedTime time;
  final String algorithms;
  final List<SimulatedWorker> workers = new ArrayList<>();

  /** Those that move. */
  final List<SimulatedRank> ranks = new ArrayList<>();

  final Arena arena = Arena.ofConfined();
  private final SimulatedNetwork network;

  SimulatedCluster(long seed) {
    random = new SplittableRandom(seed);
    network = new SimulatedNetwork(random);
    time = new SimulatedTime(Duration.ofNanos(pick(List.of(100_000, 1_000_000, 4_000_000))));
    algorithms = random.nextInt(4) == 0 ? "" : pick(FORCED);
  }

  private static String forcing(int variant) {
    return Stream.of(Algorithm.values()).collect(groupingBy(Algorithm::kind)).values().stream()
        .map(choices -> choices.get(Math.min(variant, choices.size() - 1)))
        .map(algorithm -> algorithm.kind().method() + "=" + algorithm.label())
        .collect(joining(","));
  }

  void addWorker(boolean tcp) throws IOException {
    String hostId = pick(List.of("a", "a", "a", "b"));
    workers.add(
        new SimulatedWorker("w" + workers.size(), hostId, tcp, algorithms, network, time::now));
    if (random.nextInt(16) > 0) {
      workers.getLast().keepBusy();
    }
  }

  List<SimulatedWorker> running() {
    return workers.stream().filter(SimulatedWorker::isRunning).toList();
  }

  /** Gives each part a chance to move, or a turn for certain, and returns whether any did. */
  private boolean round(boolean certain) {
    boolean moved = certain ? network.flush() : network.step();
    for (SimulatedWorker worker : workers) {
      moved |= worker.isRunning() && (certain || random.nextInt(4) > 0) && worker.step();
    }
    for (SimulatedRank rank : ranks) {
      moved |=
          rank.worker.isRunning() && (certain || random.nextBoolean()) && rank.step(time.now());
    }
    return moved;
  }

  /** Counts what a worker has run, and checks that it holds nothing now. */
  void audit(SimulatedWorker worker, Multiset<String> covered) {
    WorkerMetrics metrics = worker.engine.metrics();
    metrics.getPathsMap().forEach((path, uses) -> covered.add(path, Math.toIntExact(uses)));
    metrics.getOperationsList().forEach(it -> covered.add(it.getName(), (int) it.getCalls()));
    long bytes = metrics.getMemoryBytesOrThrow("cpu");
    int mailboxes = worker.engine.mailboxes().all().size();
    if (worker.isRunning() && (bytes != 0 || mailboxes != 0)) {
      throw new AssertionError(
          "%s still holds %d bytes and %d mailboxes"
              .formatted(worker.info.getName(), bytes, mailboxes));
    }
  }

  <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  @Override
  public void close() {
    workers.forEach(SimulatedWorker::close);
    network.close();
    arena.close();
  }

  void runUntil(BooleanSupplier condition, Duration patience) {
    long deadline = time.now() + SimulatedMember.TIMEOUT.toNanos() * 10;
    while (!condition.getAsBoolean()) {
      if (time.quietNanos() > patience.toNanos() || time.now() > deadline) {
        throw new AssertionError("the job hangs");
      }
      time.advance(round(time.isQuiet()));
    }
  }
}
