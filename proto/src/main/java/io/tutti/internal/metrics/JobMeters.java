package io.tutti.internal.metrics;

import static java.util.Comparator.comparingDouble;
import static java.util.stream.Collectors.toMap;

import io.micrometer.core.instrument.Tags;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.ClusterStatus.Job;
import io.tutti.internal.proto.ClusterStatus.Rank;
import io.tutti.internal.proto.Stall;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The series that name a job. */
final class JobMeters {
  /** Prometheus keeps "job" for its own scrapes. */
  private static final String JOB = "job_name";

  /** A larger job shows its worst stragglers only. */
  private static final int MAX_RANKS_PER_JOB = 32;

  private static final Set<String> ENDED = Set.of("finished", "failed");

  private JobMeters() {}

  static void addTo(Scrape scrape, ClusterStatus status) {
    Map<String, Long> stallMillis =
        status.getStallsList().stream()
            .collect(toMap(Stall::getJob, Stall::getWaitedMillis, Math::max));
    // Survivors of an earlier attempt share the name, and the newest attempt stands for it.
    status.getJobsList().stream()
        .filter(job -> !ENDED.contains(job.getState()))
        .collect(toMap(Job::getName, job -> job, (earlier, later) -> later))
        .forEach((name, job) -> addTo(scrape, job, stallMillis.getOrDefault(name, 0L)));
  }

  private static void addTo(Scrape scrape, Job job, long stallMillis) {
    Tags named = Tags.of(JOB, job.getName());
    scrape.gauge(
        "job.stall.seconds",
        "How long the job's oldest stalled call has waited, or 0.",
        named,
        (double) stallMillis / 1e3);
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
