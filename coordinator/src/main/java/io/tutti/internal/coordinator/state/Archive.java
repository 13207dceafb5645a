package io.tutti.internal.coordinator.state;

import io.tutti.internal.coordinator.persistence.Journal;
import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.proto.ClusterStatus;
import java.util.Collection;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Consumer;

/**
 * The attempts that have ended. The latest are kept whole, for late retries. Of earlier ones in
 * which something failed a summary is kept, so that jobs that end well push no failure out of
 * sight.
 */
final class Archive {
  static final int KEPT_WHOLE = 16;
  static final int KEPT_FAILED = 256;
  private static final int INCIDENTS_IN_SUMMARY = 4;

  private final Journal journal;
  private final Consumer<JobState> onPruned;

  // Both by the order of their endings.
  private final NavigableMap<Long, JobState> whole = new TreeMap<>();
  private final NavigableMap<Long, ClusterStatus.Job> summaries = new TreeMap<>();

  Archive(Journal journal, Consumer<JobState> onPruned) {
    this.journal = journal;
    this.onPruned = onPruned;
  }

  void load(Records records) {
    String key = Records.Kind.FAILED.key();
    for (String ending : records.under(key).keySet()) {
      records
          .at(key + '/' + ending, ClusterStatus.Job.parser())
          .ifPresent(summary -> summaries.put(Long.parseUnsignedLong(ending, 16), summary));
    }
  }

  long nextEnding() {
    return whole.isEmpty() ? 1 : whole.lastKey() + 1;
  }

  void add(JobState job) {
    whole.put(job.ending, job);
    while (whole.size() > KEPT_WHOLE) {
      prune(whole.pollFirstEntry().getValue());
    }
  }

  /** Returns those that are whole, newest first. */
  Collection<JobState> latest() {
    return whole.descendingMap().values();
  }

  void addTo(ClusterStatus.Builder status) {
    whole.values().forEach(job -> status.addJobs(job.status()));
    status.addAllJobs(summaries.values());
  }

  private void prune(JobState job) {
    ClusterStatus.Job.Builder summary = job.status().clearRanks();
    if (summary.getIncidentsCount() > 0) {
      while (summary.getIncidentsCount() > INCIDENTS_IN_SUMMARY) {
        summary.removeIncidents(INCIDENTS_IN_SUMMARY);
      }
      summaries.put(job.ending, summary.build());
      journal.put(Records.Kind.FAILED.key(job.ending), summary.build());
    }
    while (summaries.size() > KEPT_FAILED) {
      journal.delete(Records.Kind.FAILED.key(summaries.pollFirstEntry().getKey()));
    }
    journal.delete(Records.Kind.JOB.key(job.id));
    job.lives().forEach(rank -> journal.delete(rank.key()));
    onPruned.accept(job);
  }
}
