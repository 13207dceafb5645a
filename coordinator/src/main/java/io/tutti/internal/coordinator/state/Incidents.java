package io.tutti.internal.coordinator.state;

import static io.tutti.internal.proto.Failure.Kind.KIND_MISMATCH;
import static io.tutti.internal.proto.Failure.Kind.KIND_TIMEOUT;
import static java.util.Comparator.comparing;
import static java.util.Comparator.comparingLong;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.rpc.FailureException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** What has gone wrong in a job, as operators are told. It follows from the job's stored state. */
final class Incidents {
  private static final int MOST_LISTED = 16;

  /** Ranks that failed together. */
  private record Death(long time, String reason, boolean mended) {}

  /** Oldest first. */
  private final List<ClusterStatus.Incident> all = new ArrayList<>();

  Incidents(JobState job) {
    if (job.refusal == null) {
      addThoseOfRanks(job);
    }
    if (job.cancellation != null) {
      all.add(incident(job.endTime, "cancelled", job.cancellation, false));
    } else if (job.refusal != null) {
      all.add(incident(job.endTime, job.refusal.failure(), false));
    }
  }

  /** Returns the operator's word, or else the first failure that nothing has mended. */
  Optional<ClusterStatus.Incident> cause() {
    return all.stream()
        .filter(incident -> !incident.getMended())
        .min(comparing(incident -> !incident.getKind().equals("cancelled")));
  }

  void addTo(ClusterStatus.Job.Builder job) {
    job.addAllIncidents(Iterables.limit(Lists.reverse(all), MOST_LISTED))
        .setIncidentCount(all.size());
  }

  private void addThoseOfRanks(JobState job) {
    Map<Death, List<Integer>> deaths = new LinkedHashMap<>();
    Map<Object, ClusterStatus.Incident> reports = new LinkedHashMap<>();
    List<ClusterStatus.Incident> echoes = new ArrayList<>();
    List<RankState> failed =
        job.lives().stream()
            .filter(rank -> rank.hasFailed() || rank.trouble != null)
            .sorted(comparingLong(rank -> rank.failureTime))
            .toList();
    for (RankState rank : failed) {
      Failure trouble = rank.trouble;
      if (trouble == null) {
        if (!rank.wasCancelled()) {
          Death death = new Death(rank.failureTime, rank.failure, rank.isMended());
          deaths.computeIfAbsent(death, unused -> new ArrayList<>()).add(rank.worldRank);
        }
      } else if (!rank.isEcho(trouble)) {
        ClusterStatus.Incident incident = incident(rank.failureTime, trouble, rank.isMended());
        reports.putIfAbsent(List.of(subject(trouble), rank.isMended()), incident);
      } else if (!rank.isMended()) {
        echoes.add(incident(rank.failureTime, trouble, false));
      }
    }
    deaths.forEach(
        (death, ranks) -> {
          String cause = Refusals.ranks(ranks) + " failed: " + death.reason();
          all.add(incident(death.time(), "rank_failed", cause, death.mended()));
        });
    all.addAll(reports.values());
    if (cause().isEmpty() && !echoes.isEmpty()) {
      all.add(echoes.get(0));
    }
    all.sort(comparingLong(ClusterStatus.Incident::getTime));
  }

  /** Each rank words a mismatch or a timeout from its own side, and one account is enough. */
  private static Object subject(Failure trouble) {
    return switch (trouble.getKind()) {
      case KIND_MISMATCH, KIND_TIMEOUT -> trouble.getKind();
      default -> trouble.getMessage();
    };
  }

  private static ClusterStatus.Incident incident(long time, Failure failure, boolean mended) {
    return incident(time, FailureException.label(failure.getKind()), failure.getMessage(), mended);
  }

  private static ClusterStatus.Incident incident(
      long time, String kind, String cause, boolean mended) {
    return ClusterStatus.Incident.newBuilder()
        .setTime(time)
        .setKind(kind)
        .setCause(cause)
        .setMended(mended)
        .build();
  }
}
