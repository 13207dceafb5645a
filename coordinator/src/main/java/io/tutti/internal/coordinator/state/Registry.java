package io.tutti.internal.coordinator.state;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.Stall;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.proto.WorkerNotice;
import io.tutti.internal.proto.WorkerReport;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The workers, and whether they live. */
final class Registry {
  /** How long a worker whose stream has broken has to open another. */
  static final long RECONNECT_MILLIS = 500;

  private static final Logger LOG = LoggerFactory.getLogger(Registry.class);

  /** A worker that is not known to be dead. */
  final class Worker {
    final WorkerInfo info;
    private final Set<RankState> ranks = new LinkedHashSet<>();
    private final Multiset<String> ranksByJob = HashMultiset.create();
    private final Timers.Timer death;
    private String causeOfDeath = "did not come back after the coordinator restarted";
    private WorkerReport lastReport = WorkerReport.getDefaultInstance();
    private @Nullable WorkerStream stream;
    private boolean heard;

    private Worker(WorkerInfo info) {
      this.info = info;
      this.death = context.timers().create(() -> bury(this, causeOfDeath));
    }

    boolean isConnected() {
      return stream != null;
    }

    /** Tells whether it is known from the stored state alone, and has yet to reconnect. */
    boolean isAwaited() {
      return !heard;
    }

    boolean isDaemon() {
      return !info.getGrpcAddress().isEmpty();
    }

    boolean isDraining() {
      return lastReport.getDraining();
    }

    int ranksOutside(String job) {
      return ranksByJob.size() - ranksByJob.count(job);
    }

    List<Stall> stalls() {
      return isConnected() ? lastReport.getStallsList() : List.of();
    }

    ClusterStatus.Worker status() {
      return ClusterStatus.Worker.newBuilder()
          .setInfo(info)
          .setState(!isConnected() ? "disconnected" : isDraining() ? "draining" : "live")
          .setMetrics(lastReport.getMetrics())
          .build();
    }
  }

  private final MachineContext context;
  private final BiConsumer<List<RankState>, String> onDeath;
  private final Map<Long, Worker> byId = new LinkedHashMap<>();
  private final Map<String, Worker> byName = new TreeMap<>();
  private final Map<WorkerStream, Worker> byStream = new LinkedHashMap<>();
  private final String silence;

  /** Takes what to do with a dead worker's ranks, given the reason that they failed. */
  Registry(MachineContext context, BiConsumer<List<RankState>, String> onDeath) {
    this.context = context;
    this.onDeath = onDeath;
    this.silence =
        "was silent for %s (the coordinator's --liveness-timeout)"
            .formatted(Refusals.duration(context.livenessMillis()));
  }

  void restore(Records records) {
    for (WorkerInfo info : records.under(Records.Kind.WORKER.key(), WorkerInfo.parser())) {
      add(info).death.set(context.livenessMillis());
    }
  }

  /** Returns the workers in the order of their names. */
  Collection<Worker> workers() {
    return byName.values();
  }

  @Nullable Worker find(long id) {
    return byId.get(id);
  }

  void register(WorkerStream stream, WorkerReport.Registration registration) {
    WorkerInfo info = registration.getWorker();
    context.limits().checkName("the worker's name", info.getName());
    Refusals.checkVersion("worker \"" + info.getName() + "\"", registration.getProtocolVersion());
    if (info.getId() == 0 || info.getName().isBlank() || byStream.containsKey(stream)) {
      throw Refusals.badArgument("a worker registers once a stream, with an id and a --name");
    }
    Worker worker = byId.get(info.getId());
    if (worker == null) {
      evictNamesake(info);
      worker = add(info);
      context.journal().put(Records.Kind.WORKER.key(info.getId()), info);
      LOG.debug("worker {} registered", info.getName());
    }
    hangUp(worker, "the worker has opened another stream");
    worker.stream = stream;
    byStream.put(stream, worker);
  }

  /** Notes a sign of life, and returns its sender. */
  Worker heard(WorkerStream stream, WorkerReport report) {
    Worker worker = byStream.get(stream);
    if (worker == null) {
      throw new RetryException("the worker must register");
    }
    worker.heard = true;
    worker.lastReport = report;
    worker.causeOfDeath = silence;
    worker.death.set(context.livenessMillis());
    return worker;
  }

  void disconnected(WorkerStream stream) {
    Worker worker = byStream.remove(stream);
    if (worker != null) {
      worker.stream = null;
      worker.causeOfDeath = "died, or lost its connection to the coordinator";
      worker.death.set(RECONNECT_MILLIS);
    }
  }

  /** Sends a notice if the worker is connected. If it is not, it catches up when it registers. */
  void send(long workerId, WorkerNotice.Builder content) {
    Worker worker = byId.get(workerId);
    WorkerStream stream = worker == null ? null : worker.stream;
    if (stream != null) {
      WorkerNotice notice = content.setLivenessMillis(context.livenessMillis()).build();
      context.journal().afterCommit(() -> stream.send(notice));
    }
  }

  void host(RankState rank) {
    Worker worker = byId.get(rank.workerId);
    if (worker != null && worker.ranks.add(rank)) {
      worker.ranksByJob.add(rank.job.name);
    }
  }

  void release(RankState rank) {
    Worker worker = byId.get(rank.workerId);
    if (worker != null && worker.ranks.remove(rank)) {
      worker.ranksByJob.remove(rank.job.name);
    }
  }

  private void evictNamesake(WorkerInfo newcomer) {
    Worker namesake = byName.get(newcomer.getName());
    if (namesake != null) {
      if (namesake.isConnected()) {
        throw Refusals.other(
            "a live worker at %s is already named \"%s\": choose another --name",
            namesake.info.getDataAddress(), newcomer.getName());
      }
      bury(namesake, "was replaced by a new one of that name");
    }
  }

  private Worker add(WorkerInfo info) {
    Worker worker = new Worker(info);
    byId.put(info.getId(), worker);
    byName.put(info.getName(), worker);
    return worker;
  }

  private void bury(Worker worker, String cause) {
    String name = worker.info.getName();
    worker.death.cancel();
    hangUp(worker, "worker \"" + name + "\" " + cause);
    byId.remove(worker.info.getId());
    byName.remove(name);
    context.journal().delete(Records.Kind.WORKER.key(worker.info.getId()));
    if (!worker.ranks.isEmpty() || !worker.isDraining()) {
      context.events().count(Events.Kind.WORKER_DEATHS);
    }
    if (!worker.ranks.isEmpty()) {
      onDeath.accept(List.copyOf(worker.ranks), "its worker \"" + name + "\" " + cause);
    }
  }

  private void hangUp(Worker worker, String reason) {
    WorkerStream stream = worker.stream;
    if (stream != null) {
      byStream.remove(stream);
      worker.stream = null;
      context.journal().afterCommit(() -> stream.close(new RetryException(reason)));
    }
  }
}
