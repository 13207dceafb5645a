package io.tutti.internal.cli;

import static java.util.stream.Collectors.toMap;

import com.google.gson.GsonBuilder;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.Envelope;
import io.tutti.internal.proto.ProcessInfo;
import io.tutti.internal.proto.Stall;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.JobStatus;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A cluster's status, for programs. Its shape is kept apart from the protocol's. */
final class StatusJson {
  /** Each waiting rank has an entry, so whole lists would grow with the square of a job's size. */
  private static final int MOST_AWAITED = 256;

  /** An object's fields, in order. */
  private static final class Fields {
    final Map<String, @Nullable Object> values = new LinkedHashMap<>();

    Fields with(String name, @Nullable Object value) {
      values.put(name, value);
      return this;
    }

    <T> Fields with(String name, List<T> items, Function<T, Fields> describe) {
      return with(name, items.stream().map(item -> describe.apply(item).values).toList());
    }

    Fields withTime(String name, long millis) {
      return with(name, millis == 0 ? null : Instant.ofEpochMilli(millis).toString());
    }
  }

  private StatusJson() {}

  static String of(ClusterStatus status) {
    Fields all =
        new Fields()
            .withTime("time", status.getTime())
            .with("workers", status.getWorkersList(), StatusJson::worker)
            .with("lost_workers", status.getLostWorkersList(), StatusJson::lostWorker)
            .with("jobs", status.getJobsList(), StatusJson::job)
            .with(
                "stalls",
                status.getJobsList().stream().flatMap(StatusJson::stalls).toList(),
                stall -> stall);
    return new GsonBuilder()
        .setPrettyPrinting()
        .disableHtmlEscaping()
        .serializeNulls()
        .create()
        .toJson(all.values);
  }

  private static Fields worker(ClusterStatus.Worker worker) {
    WorkerInfo info = worker.getInfo();
    return new Fields()
        .with("name", info.getName())
        .with("state", worker.getState())
        .with("host", info.getHostId())
        .with("grpc", info.getGrpcAddress())
        .with("data", info.getDataAddress())
        .with("metrics", info.getMetricsAddress())
        .with("devices", info.getDevicesList())
        .with("ranks", worker.getMetrics().getRanks())
        .with("memory_bytes", worker.getMetrics().getMemoryBytesMap())
        .with("memory_limit_bytes", worker.getMetrics().getMemoryLimitBytesMap())
        .with("job_memory_bytes", worker.getJobMemoryBytesMap())
        .with("calls", StatusTables.calls(worker.getMetrics()));
  }

  private static Fields lostWorker(ClusterStatus.LostWorker lost) {
    return new Fields()
        .with("name", lost.getInfo().getName())
        .with("state", "lost")
        .with("data", lost.getInfo().getDataAddress())
        .withTime("time", lost.getTime())
        .with("cause", lost.getCause());
  }

  private static Fields job(ClusterStatus.Job job) {
    return new Fields()
        .with("name", job.getName())
        .with("id", JobStatus.id(job))
        .with("attempt", job.getAttempt())
        .with("state", job.getState())
        .with("cause", job.hasCause() ? job.getCause().getCause() : null)
        .withTime("started", job.getStartTime())
        .withTime("ended", job.getEndTime())
        .with("user", job.getUser())
        .with("hosts", job.getHostsList())
        .with("host_count", job.getHostCount())
        .with("size", job.getSize())
        .with("groups", job.getGroups())
        .with("memory_bytes", job.getMemoryBytes())
        .with("waiting_replacements", job.getWaitingReplacements())
        .with("late_ranks", job.getLateRanksList())
        .with("incidents", job.getIncidentsList(), StatusJson::incident)
        .with("incident_count", job.getIncidentCount())
        .with("unreceived", job.getUnreceived().getExamplesList(), StatusJson::message)
        .with("unreceived_count", job.getUnreceived().getCount())
        .with("ranks", job.getRanksList(), StatusJson::rank);
  }

  private static Fields incident(ClusterStatus.Incident incident) {
    return new Fields()
        .withTime("time", incident.getTime())
        .with("kind", incident.getKind())
        .with("cause", incident.getCause())
        .with("mended", incident.getMended());
  }

  private static Fields message(Envelope message) {
    return new Fields()
        .with("group", message.getGroup())
        .with("sender", message.getSender())
        .with("receiver", message.getReceiver())
        .with("tag", message.getTag());
  }

  private static Fields rank(ClusterStatus.Rank rank) {
    return new Fields()
        .with("rank", rank.getRank())
        .with("life", rank.getLife())
        .with("worker", rank.getWorker())
        .with("host", rank.getProcess().getHost())
        .with("pid", rank.getProcess().getPid())
        .with("state", rank.getState())
        .with("failure", rank.getFailure())
        .with("straggling", rank.getStraggling())
        .with("straggles", rank.getStraggles());
  }

  private static Stream<Fields> stalls(ClusterStatus.Job job) {
    Map<Integer, ProcessInfo> processes =
        job.getRanksList().stream()
            .collect(toMap(ClusterStatus.Rank::getRank, ClusterStatus.Rank::getProcess));
    List<Fields> entries = new ArrayList<>();
    for (Stall stall : job.getStallsList()) {
      List<Integer> awaited = stall.getWaitingForList().stream().limit(MOST_AWAITED).toList();
      stall
          .getWaitedMillisMap()
          .forEach(
              (rank, millis) -> {
                ProcessInfo process =
                    processes.getOrDefault(rank, ProcessInfo.getDefaultInstance());
                entries.add(
                    new Fields()
                        .with("job", job.getName())
                        .with("job_id", JobStatus.id(job))
                        .with("group", stall.getGroup())
                        .with("rank", rank)
                        .with("host", process.getHost())
                        .with("pid", process.getPid())
                        .with("call", stall.getCall())
                        .with(
                            "collective", stall.getCollective() == 0 ? null : stall.getCollective())
                        .with("waiting_for", awaited)
                        .with("waiting_for_count", stall.getWaitingForCount())
                        .with("waited_ms", millis)
                        .with("queued", stall.getQueuedList(), StatusJson::message));
              });
    }
    return entries.stream();
  }
}
