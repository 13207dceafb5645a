package io.tutti.internal.coordinator.state;

import static java.util.Comparator.comparingInt;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.ImmutableMultiset;
import com.google.common.collect.Iterables;
import com.google.common.collect.Multimaps;
import com.google.common.collect.Multiset;
import io.tutti.internal.coordinator.state.Registry.Worker;
import io.tutti.internal.proto.PlaceRequest;
import io.tutti.internal.proto.PlaceResponse;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.FailureException;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;

/** Chooses worker daemons for ranks. */
final class Placer {
  /**
   * How long after a restart all the daemons that were known are waited for, though some are back.
   */
  static final long SETTLING_MILLIS = 3000;

  /** How long a replacement waits for a daemon of its own host, before it takes another's. */
  static final long OWN_HOST_MILLIS = 20_000;

  static final long POLL_MILLIS = 100;
  private static final long PROMISE_MILLIS = 5000;

  private final MachineContext context;
  private final Registry registry;
  private final long startMillis;

  /**
   * By worker: replacements that it was just chosen for, which count as its ranks only once
   * restored.
   */
  private final Multiset<Long> promised = HashMultiset.create();

  Placer(MachineContext context, Registry registry) {
    this.context = context;
    this.registry = registry;
    this.startMillis = context.timers().nowMillis();
  }

  void place(PlaceRequest request, Reply<PlaceResponse> reply) {
    context.limits().checkJob(request.getJob(), request.getSize(), request.getRank());
    placeOrWait(request, reply, context.timers().nowMillis());
  }

  private void placeOrWait(PlaceRequest request, Reply<PlaceResponse> reply, long sinceMillis) {
    long waitedMillis = context.timers().nowMillis() - sinceMillis;
    List<Worker> daemons = registry.workers().stream().filter(Worker::isDaemon).toList();
    List<Worker> usable =
        daemons.stream().filter(worker -> worker.isConnected() && !worker.isDraining()).toList();
    if (waitedMillis < request.getTimeoutMillis()
        && expectsMore(request, daemons, usable, waitedMillis)) {
      Timers.Timer again = context.timers().create(() -> placeOrWait(request, reply, sinceMillis));
      again.set(POLL_MILLIS);
      reply.onCancel(again::cancel);
      return;
    }
    try {
      if (usable.isEmpty()) {
        throw Refusals.other(
            "job \"%s\" has no worker daemon to run on%s: start one with `tutti worker --coordinator HOST:PORT`",
            request.getJob(),
            daemons.isEmpty() ? "" : " (" + daemons.size() + " draining or disconnected)");
      }
      reply.send(choose(request, usable));
    } catch (FailureException refusal) {
      reply.fail(refusal);
    }
  }

  /** Tells whether a daemon that would be better than these is probably on its way back. */
  private boolean expectsMore(
      PlaceRequest request, List<Worker> daemons, List<Worker> usable, long waitedMillis) {
    boolean settling = context.timers().nowMillis() - startMillis < SETTLING_MILLIS;
    if ((settling || usable.isEmpty()) && daemons.stream().anyMatch(Worker::isAwaited)) {
      return true;
    }
    boolean wantsOwnHost =
        waitedMillis < OWN_HOST_MILLIS
            && registry.hasHadDaemonOn(request.getHostId())
            && nearby(request, usable).isEmpty();
    return request.getReplacement() && (usable.isEmpty() || wantsOwnHost);
  }

  private PlaceResponse choose(PlaceRequest request, List<Worker> usable) {
    IntFunction<Worker> workerOf = deal(request, usable);
    IntStream ranks =
        request.hasRank() ? IntStream.of(request.getRank()) : IntStream.range(0, request.getSize());
    PlaceResponse.Builder response = PlaceResponse.newBuilder();
    ranks.forEach(rank -> response.addWorkers(workerOf.apply(rank).info));
    checkRoom(request, response.getWorkersList());
    return response.build();
  }

  /** Spares a driver from starting thousands of ranks, only to hear that they cannot all fit. */
  private static void checkRoom(PlaceRequest request, List<WorkerInfo> places) {
    for (Multiset.Entry<WorkerInfo> share : ImmutableMultiset.copyOf(places).entrySet()) {
      WorkerInfo worker = share.getElement();
      if (worker.getMaxRanks() > 0 && share.getCount() > worker.getMaxRanks()) {
        throw Refusals.other(
            "job \"%s\" would put %s of its %s ranks on worker \"%s\", which hosts at most %s: start more workers, or raise its --max-hosted-ranks",
            request.getJob(),
            share.getCount(),
            request.getSize(),
            worker.getName(),
            worker.getMaxRanks());
      }
    }
  }

  private static List<Worker> nearby(PlaceRequest request, List<Worker> workers) {
    return workers.stream()
        .filter(each -> each.info.getHostId().equals(request.getHostId()))
        .toList();
  }

  /**
   * Returns the best first. Nobody knows what a job will need, so a worker is passed over if it is
   * half full and another has twice its room. The job's own ranks and memory do not count, so that
   * ranks placed one by one all see the same order.
   */
  private static List<Worker> ranked(String job, List<Worker> workers) {
    ToLongFunction<Worker> room =
        worker -> Math.max(0, worker.memoryLimitBytes() - worker.bytesOutside(job));
    long mostRoom = workers.stream().mapToLong(room).max().orElse(0);
    return workers.stream()
        .filter(
            worker -> 2 * room.applyAsLong(worker) >= Math.min(mostRoom, worker.memoryLimitBytes()))
        .sorted(
            Comparator.<Worker>comparingInt(worker -> worker.ranksOutside(job))
                .thenComparing(worker -> worker.info.getName()))
        .toList();
  }

  private IntFunction<Worker> deal(PlaceRequest request, List<Worker> usable) {
    List<Worker> nearby = ranked(request.getJob(), nearby(request, usable));
    if (request.getReplacement()) {
      Worker idlest =
          Collections.min(
              nearby.isEmpty() ? ranked(request.getJob(), usable) : nearby,
              comparingInt(worker -> worker.ranks() + promised.count(worker.info.getId())));
      promised.add(idlest.info.getId());
      context.timers().create(() -> promised.remove(idlest.info.getId())).set(PROMISE_MILLIS);
      return rank -> idlest;
    } else if (request.hasRank() && !nearby.isEmpty()) {
      // Where the launcher does not tell, a host's ranks are mostly consecutive.
      int place = request.hasLocalRank() ? request.getLocalRank() : request.getRank();
      return rank -> nearby.get(Math.floorMod(place, nearby.size()));
    }
    // A fold crosses the network wherever two consecutive ranks are on different hosts.
    List<Worker> byHost =
        List.copyOf(
            Multimaps.index(
                    Iterables.limit(ranked(request.getJob(), usable), request.getSize()),
                    worker -> worker.info.getHostId())
                .values());
    return rank -> byHost.get((int) ((long) rank * byHost.size() / request.getSize()));
  }
}
