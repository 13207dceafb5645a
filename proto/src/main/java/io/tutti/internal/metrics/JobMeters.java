package io.tutti.internal.metrics;

import static java.util.Comparator.comparingDouble;
import static java.util.Comparator.comparingLong;
import static java.util.stream.Collectors.toMap;

import io.micrometer.core.instrument.Tags;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.ClusterStatus.Job;
import io.tutti.internal.proto.ClusterStatus.Rank;
import io.tutti.internal.rpc.JobStatus;
import io.tutti.internal.rpc.Stalls;
import java.util.List;
import java.util.function.BinaryOperator;

/** The series that name a job. */
final class JobMeters {
  /** Prometheus keeps "job" for its own scrapes. */
  private static final String JOB = "job_name";

  /** A larger job shows its worst stragglers only. */
  private static final int MAX_RANKS_PER_JOB = 32;

  private JobMeters() {}

  static void addTo(Scrape scrape, ClusterStatus status) {
    // Survivors of an earlier attempt share the name, and the newest attempt stands for it.
    status.getJobsList().stream()
        .filter(job -> !JobStatus.hasEnded(job))
        .collect(toMap(Job::getName, job -> job, (earlier, later) -> later))
        .values()
        .forEach(job -> addRunning(scrape, job));
    status.getJobsList().stream()
        .filter(Job::hasCause)
        .collect(
            toMap(Job::getName, job -> job, BinaryOperator.maxBy(comparingLong(Job::getEndTime))))
        .values()
        .forEach(job -> addFailed(scrape, job));
    for (ClusterStatus.Worker worker : status.getWorkersList()) {
      scrape.gauges(
          "job.memory.bytes",
          "Host memory that a job holds on a worker.",
          Tags.of("worker", worker.getInfo().getName()),
          JOB,
          worker.getJobMemoryBytesMap());
    }
  }

  private static void addFailed(Scrape scrape, Job job) {
    scrape.gauge(
        "job.failure.timestamp.seconds",
        "When the last run of this name that failed or was cancelled ended.",
        Tags.of(JOB, job.getName(), "state", job.getState(), "cause", job.getCause().getKind()),
        (double) job.getEndTime() / 1e3);
  }

  private static void addRunning(Scrape scrape, Job job) {
    Tags named = Tags.of(JOB, job.getName());
    scrape.gauge(
        "job.stall.seconds",
        "How long the job's oldest stalled call has waited, or 0.",
        named,
        (double) job.getStallsList().stream().mapToLong(Stalls::longestMillis).max().orElse(0)
            / 1e3);
    for (Rank rank : worst(job)) {
      Tags tags = named.and("rank", Integer.toString(rank.getRank()), "worker", rank.getWorker());
      scrape.counter(
          "rank.awaited.seconds",
          "How long other ranks have waited for this one, added up over them.",
          tags,
          (double) rank.getAwaitedMillis() / 1e3);
      scrape.gauge(
          "rank.straggling.ratio",
          "The share of recent time in which others waited for this rank and it for nobody.",
          tags,
          rank.getStraggling());
    }
  }

  private static List<Rank> worst(Job job) {
    return job.getRanksList().stream()
        .filter(rank -> rank.getState().equals("running"))
        .sorted(comparingDouble(Rank::getStraggling).reversed())
        .limit(MAX_RANKS_PER_JOB)
        .toList();
  }
}
