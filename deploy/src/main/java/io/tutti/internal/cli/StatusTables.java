package io.tutti.internal.cli;

import static java.util.stream.Collectors.joining;

import com.google.common.collect.Iterables;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.Stall;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.proto.WorkerMetrics;
import io.tutti.internal.rpc.JobStatus;
import io.tutti.internal.rpc.Stalls;
import io.tutti.internal.rpc.Units;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;

/** A cluster's status, for people. */
final class StatusTables {
  private static final int ALL_ROWS = Integer.MAX_VALUE;
  private static final int MOST_ROWS = 100;
  private static final int MOST_RANGES = 8;
  private static final DateTimeFormatter TIME =
      DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ssXXX", Locale.ROOT)
          .withZone(ZoneId.systemDefault());

  private StatusTables() {}

  static String of(ClusterStatus status) {
    List<ClusterStatus.Job> jobs = status.getJobsList();
    return Stream.of(
            workers(status),
            lostWorkers(status),
            gpus(status),
            memory(status),
            jobs(jobs),
            failures(jobs),
            stalls(jobs),
            suspects(jobs))
        .filter(table -> !table.isEmpty())
        .collect(joining("\n\n"));
  }

  static long calls(WorkerMetrics metrics) {
    return metrics.getOperationsList().stream().mapToLong(WorkerMetrics.Operation::getCalls).sum();
  }

  private static String workers(ClusterStatus status) {
    TextTable table =
        new TextTable(
            ALL_ROWS, "WORKER", "STATE", "RANKS", "MEMORY", "CALLS", "GRPC", "DATA", "METRICS");
    for (ClusterStatus.Worker worker : status.getWorkersList()) {
      WorkerInfo info = worker.getInfo();
      WorkerMetrics metrics = worker.getMetrics();
      boolean known = worker.hasMetrics();
      table.add(
          info.getName(),
          worker.getState(),
          known ? metrics.getRanks() : "",
          known
              ? Units.formatSize(
                  metrics.getMemoryBytesMap().values().stream().reduce(0L, Long::sum))
              : "",
          known ? calls(metrics) : "",
          info.getGrpcAddress(),
          info.getDataAddress(),
          info.getMetricsAddress());
    }
    return table.or("No workers.");
  }

  private static String lostWorkers(ClusterStatus status) {
    TextTable table = new TextTable(MOST_ROWS, "WORKER", "STATE", "SINCE", "DATA", "CAUSE");
    for (ClusterStatus.LostWorker lost : status.getLostWorkersList()) {
      table.add(
          lost.getInfo().getName(),
          "lost",
          time(lost.getTime()),
          lost.getInfo().getDataAddress(),
          "it " + lost.getCause());
    }
    return table.or("");
  }

  private static String gpus(ClusterStatus status) {
    TextTable table = new TextTable(ALL_ROWS, "WORKER", "GPU", "MEMORY", "MODEL");
    for (ClusterStatus.Worker worker : status.getWorkersList()) {
      for (int index = 0; index < worker.getInfo().getDevicesCount(); index++) {
        long bytes = worker.getMetrics().getMemoryBytesOrDefault("cuda:" + index, 0);
        table.add(
            worker.getInfo().getName(),
            "cuda:" + index,
            Units.formatSize(bytes),
            worker.getInfo().getDevices(index));
      }
    }
    return table.or("");
  }

  /** Says whose memory it is, on the workers that are at least half full. */
  private static String memory(ClusterStatus status) {
    TextTable table = new TextTable(MOST_ROWS, "WORKER", "JOB", "HOLDS", "OF");
    for (ClusterStatus.Worker worker : status.getWorkersList()) {
      long limit = worker.getMetrics().getMemoryLimitBytesOrDefault("cpu", 0);
      if (worker.getMetrics().getMemoryBytesOrDefault("cpu", 0) >= limit / 2) {
        worker.getJobMemoryBytesMap().entrySet().stream()
            .sorted(Map.Entry.<String, Long>comparingByValue().reversed())
            .forEach(
                job ->
                    table.add(
                        worker.getInfo().getName(),
                        job.getKey(),
                        Units.formatSize(job.getValue()),
                        Units.formatSize(limit)));
      }
    }
    return table.or("");
  }

  private static String jobs(List<ClusterStatus.Job> jobs) {
    TextTable table =
        new TextTable(
            ALL_ROWS, "JOB", "ATTEMPT", "STATE", "RANKS", "GROUPS", "MEMORY", "ID", "STARTED",
            "ENDED", "USER", "HOSTS");
    for (ClusterStatus.Job job : jobs) {
      int moreHosts = job.getHostCount() - job.getHostsCount();
      int waiting = job.getWaitingReplacements();
      if (job.getRanksCount() > 0) {
        table.add(
            job.getName(),
            job.getAttempt(),
            job.getState(),
            job.getRanksList().stream().filter(JobStatus::isPresent).count()
                + "/"
                + job.getSize()
                + (waiting > 0 ? " +" + waiting + " waiting" : ""),
            job.getGroups(),
            Units.formatSize(job.getMemoryBytes()),
            JobStatus.id(job),
            time(job.getStartTime()),
            time(job.getEndTime()),
            job.getUser(),
            String.join(",", job.getHostsList())
                + (moreHosts > 0 ? " and " + moreHosts + " more" : ""));
      }
    }
    return table.or("No jobs.");
  }

  private static String failures(List<ClusterStatus.Job> jobs) {
    TextTable table = new TextTable(MOST_ROWS, "JOB", "ID", "OUTCOME", "WHEN", "CAUSE");
    for (JobStatus.Trouble row : JobStatus.troubles(jobs)) {
      table.add(
          row.job().getName(),
          JobStatus.id(row.job()),
          row.outcome(),
          time(row.time()),
          row.cause());
    }
    return table.or("");
  }

  private static String stalls(List<ClusterStatus.Job> jobs) {
    TextTable table = new TextTable(MOST_ROWS, "JOB", "GROUP", "RANK", "WAITS FOR", "WAITED", "IN");
    for (ClusterStatus.Job job : jobs) {
      for (Stall stall : job.getStallsList()) {
        table.add(
            job.getName(),
            stall.getGroup(),
            ranges(stall.getWaitedMillisMap().keySet()),
            ranges(stall.getWaitingForList()),
            Units.formatDuration(Duration.ofMillis(Stalls.longestMillis(stall))),
            JobStatus.call(stall));
      }
    }
    return table.or("No rank is waiting.");
  }

  private static String suspects(List<ClusterStatus.Job> jobs) {
    TextTable table = new TextTable(MOST_ROWS, "JOB", "RANK", "HOST", "PID", "WORKER", "FINDING");
    for (ClusterStatus.Job job : jobs) {
      JobStatus.findings(job)
          .forEach(
              (rank, finding) ->
                  table.add(
                      job.getName(),
                      rank.getRank(),
                      rank.getProcess().getHost(),
                      rank.getProcess().getPid(),
                      rank.getWorker(),
                      finding));
    }
    return table.or("");
  }

  /** Returns, for example, {@code 0,2-127}. */
  private static String ranges(Collection<Integer> ranks) {
    RangeSet<Integer> all = TreeRangeSet.create();
    ranks.forEach(rank -> all.add(Range.closedOpen(rank, rank + 1)));
    List<String> shown = new ArrayList<>();
    int more = ranks.size();
    for (Range<Integer> range : Iterables.limit(all.asRanges(), MOST_RANGES)) {
      int first = range.lowerEndpoint();
      int last = range.upperEndpoint() - 1;
      shown.add(first == last ? "" + first : first + (last == first + 1 ? "," : "-") + last);
      more -= last - first + 1;
    }
    return String.join(",", shown) + (more > 0 ? " and " + more + " more" : "");
  }

  private static String time(long millis) {
    return millis == 0 ? "" : TIME.format(Instant.ofEpochMilli(millis));
  }
}
