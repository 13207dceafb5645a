package io.tutti.internal.rpc;

import static java.util.Comparator.comparingLong;
import static java.util.stream.Collectors.joining;

import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.Envelope;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Stall;
import io.tutti.internal.proto.Unreceived;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** Readings of a job's status, on which the commands, the page and the metrics must agree. */
public final class JobStatus {
  private static final Set<String> ENDED = Set.of("finished", "failed", "cancelled");

  /**
   * Something that went wrong in a job.
   *
   * @param outcome "mended", or else the job's state
   */
  public record Trouble(ClusterStatus.Job job, long time, String outcome, String cause) {}

  private JobStatus() {}

  public static boolean hasEnded(ClusterStatus.Job job) {
    return ENDED.contains(job.getState());
  }

  public static boolean isPresent(ClusterStatus.Rank rank) {
    return rank.getState().equals("joining") || rank.getState().equals("running");
  }

  /** Returns what tells the job from other runs of its name. */
  public static String id(ClusterStatus.Job job) {
    return id(job.getAttemptId());
  }

  public static String id(long attemptId) {
    return "%06x".formatted(attemptId & 0xffffff);
  }

  /** Returns the ranks that hold the job up, each with the words for how. */
  public static Map<ClusterStatus.Rank, String> findings(ClusterStatus.Job job) {
    Set<Integer> awaited = new HashSet<>(job.getLateRanksList());
    boolean circular = awaited.isEmpty();
    if (circular) {
      job.getStallsList().forEach(stall -> awaited.addAll(stall.getWaitingForList()));
    }
    Map<ClusterStatus.Rank, String> findings = new LinkedHashMap<>();
    for (ClusterStatus.Rank rank : job.getRanksList()) {
      if (awaited.contains(rank.getRank())) {
        findings.put(
            rank,
            !isPresent(rank)
                ? "has ended, and is awaited"
                : circular ? "waits for ranks that wait too" : "is late: the waits lead here");
      } else if (job.getStallsCount() == 0 && !rank.getStraggles().isEmpty()) {
        findings.put(rank, straggling(rank));
      }
    }
    return findings;
  }

  private static String straggling(ClusterStatus.Rank rank) {
    String share = Math.round(100 * rank.getStraggling()) + "% of recent time";
    return rank.getStraggles().equals("now")
        ? "is a straggler: it holds up the job, for " + share
        : "has caught up, after it cost the job " + share;
  }

  /** Returns the call with its number, and the messages that its rank has been sent instead. */
  public static String call(Stall stall) {
    String queued =
        stall.getQueuedList().stream()
            .map(
                message ->
                    "from rank %s with tag %s".formatted(message.getSender(), message.getTag()))
            .collect(joining(", "));
    return stall.getCall()
        + (stall.getCollective() == 0 ? "" : ", collective " + stall.getCollective())
        + (queued.isEmpty() ? "" : "; queued: " + queued);
  }

  public static String neverReceived(Envelope message) {
    return "rank %s never received the message from rank %s with tag %s, in group %s"
        .formatted(
            message.getReceiver(), message.getSender(), message.getTag(), message.getGroup());
  }

  /** Tells whether a rank's failure only follows from another rank's. */
  public static boolean isEcho(Failure failure, int worldRank) {
    return failure.getKind() == Failure.Kind.KIND_RANK_FAILED
        && !failure.getRanksList().contains(worldRank);
  }

  /** Returns what has gone wrong in these jobs, newest first. */
  public static List<Trouble> troubles(List<ClusterStatus.Job> jobs) {
    return jobs.stream()
        .flatMap(JobStatus::troubles)
        .sorted(comparingLong(Trouble::time).reversed())
        .toList();
  }

  private static Stream<Trouble> troubles(ClusterStatus.Job job) {
    Set<ClusterStatus.Incident> incidents = new LinkedHashSet<>(job.getIncidentsList());
    if (job.hasCause()) {
      incidents.add(job.getCause());
    }
    List<Trouble> rows = new ArrayList<>();
    for (ClusterStatus.Incident incident : incidents) {
      rows.add(
          new Trouble(
              job,
              incident.getTime(),
              incident.getMended() ? "mended" : job.getState(),
              incident.getCause()));
    }
    int unlisted = job.getIncidentCount() - rows.size();
    if (unlisted > 0) {
      rows.add(
          new Trouble(
              job,
              job.getStartTime(),
              job.getState(),
              unlisted + " earlier failures of this run are not listed"));
    }
    if (job.getUnreceived().getCount() > 0) {
      rows.add(
          new Trouble(
              job,
              Math.max(job.getStartTime(), job.getEndTime()),
              job.getState(),
              unreceived(job)));
    }
    return rows.stream();
  }

  private static String unreceived(ClusterStatus.Job job) {
    Unreceived all = job.getUnreceived();
    long more = all.getCount() - all.getExamplesCount();
    return all.getExamplesList().stream().map(JobStatus::neverReceived).collect(joining("; "))
        + (more > 0 ? "; and " + more + " more" : "");
  }
}
