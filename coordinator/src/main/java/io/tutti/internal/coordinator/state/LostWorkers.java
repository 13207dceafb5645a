package io.tutti.internal.coordinator.state;

import static java.util.Comparator.comparingLong;

import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.WorkerInfo;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The daemons that ended without notice. Each is shown for an hour, or until another has its name.
 */
final class LostWorkers {
  static final long KEPT_MILLIS = Duration.ofHours(1).toMillis();

  private static final Logger LOG = LoggerFactory.getLogger(LostWorkers.class);
  private static final int MOST_KEPT = 1024;

  private final MachineContext context;

  /** Oldest first. */
  private final Map<String, ClusterStatus.LostWorker> byName = new LinkedHashMap<>();

  LostWorkers(MachineContext context) {
    this.context = context;
  }

  void load(Records records) {
    records.under(Records.Kind.LOST.key(), ClusterStatus.LostWorker.parser()).stream()
        .sorted(comparingLong(ClusterStatus.LostWorker::getTime))
        .forEach(worker -> byName.put(worker.getInfo().getName(), worker));
  }

  void add(WorkerInfo info, String cause) {
    LOG.info("worker {} is lost: it {}", info.getName(), cause);
    ClusterStatus.LostWorker worker =
        ClusterStatus.LostWorker.newBuilder()
            .setInfo(info)
            .setTime(context.calendar().millis())
            .setCause(cause)
            .build();
    byName.put(info.getName(), worker);
    context.journal().put(Records.Kind.LOST.key(info.getId()), worker);
    if (byName.size() > MOST_KEPT) {
      forget(byName.keySet().iterator().next());
    }
  }

  void forget(String name) {
    ClusterStatus.LostWorker worker = byName.remove(name);
    if (worker != null) {
      context.journal().delete(Records.Kind.LOST.key(worker.getInfo().getId()));
    }
  }

  List<ClusterStatus.LostWorker> recent() {
    long since = context.calendar().millis() - KEPT_MILLIS;
    return byName.values().stream().filter(worker -> worker.getTime() > since).toList();
  }
}
