package io.tutti.internal.coordinator.state;

import com.google.common.collect.ImmutableMultiset;
import com.google.common.collect.Iterables;
import com.google.common.collect.Multimaps;
import com.google.common.collect.Multiset;
import io.tutti.internal.coordinator.state.Registry.Worker;
import io.tutti.internal.proto.PlaceRequest;
import io.tutti.internal.proto.PlaceResponse;
import io.tutti.internal.proto.WorkerInfo;
import java.util.Comparator;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Chooses worker daemons for ranks. */
final class Placer {
  /** How long after a restart the daemons that were known are waited for. */
  static final long SETTLING_MILLIS = 3000;

  private final MachineContext context;
  private final Registry registry;
  private final long startMillis;

  Placer(MachineContext context, Registry registry) {
    this.context = context;
    this.registry = registry;
    this.startMillis = context.timers().nowMillis();
  }

  PlaceResponse place(PlaceRequest request) {
    context.limits().checkJob(request.getJob(), request.getSize(), request.getRank());
    IntFunction<Worker> workerOf = deal(request, usable(request));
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

  private List<Worker> usable(PlaceRequest request) {
    List<Worker> daemons = registry.workers().stream().filter(Worker::isDaemon).toList();
    if (context.timers().nowMillis() - startMillis < SETTLING_MILLIS
        && daemons.stream().anyMatch(Worker::isAwaited)) {
      throw new RetryException("the coordinator has restarted, and its workers are reconnecting");
    }
    // The job's own ranks do not count, so that ranks placed one by one all see the same order.
    List<Worker> usable =
        daemons.stream()
            .filter(worker -> worker.isConnected() && !worker.isDraining())
            .sorted(
                Comparator.<Worker>comparingInt(worker -> worker.ranksOutside(request.getJob()))
                    .thenComparing(worker -> worker.info.getName()))
            .toList();
    if (usable.isEmpty()) {
      throw Refusals.other(
          "job \"%s\" has no worker daemon to run on%s: start one with `tutti worker --coordinator"
              + " HOST:PORT`",
          request.getJob(),
          daemons.isEmpty() ? "" : " (" + daemons.size() + " draining or disconnected)");
    }
    return usable;
  }

  private static IntFunction<Worker> deal(PlaceRequest request, List<Worker> usable) {
    List<Worker> nearby =
        usable.stream().filter(w -> w.info.getHostId().equals(request.getHostId())).toList();
    if (request.hasRank() && !nearby.isEmpty()) {
      // Where the launcher does not tell, a host's ranks are mostly consecutive.
      int place = request.hasLocalRank() ? request.getLocalRank() : request.getRank();
      return rank -> nearby.get(Math.floorMod(place, nearby.size()));
    }
    // A fold crosses the network wherever two consecutive ranks are on different hosts.
    List<Worker> byHost =
        List.copyOf(
            Multimaps.index(
                    Iterables.limit(usable, request.getSize()), worker -> worker.info.getHostId())
                .values());
    return rank -> byHost.get((int) ((long) rank * byHost.size() / request.getSize()));
  }
}
