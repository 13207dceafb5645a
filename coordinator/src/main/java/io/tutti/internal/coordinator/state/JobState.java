package io.tutti.internal.coordinator.state;

import com.google.common.collect.Iterables;
import io.tutti.internal.coordinator.persistence.Journal;
import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.Unreceived;
import io.tutti.internal.proto.state.StoredJob;
import io.tutti.internal.rpc.FailureException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One attempt at a job. */
final class JobState {
  private static final int MOST_HOSTS_LISTED = 16;

  private record Life(int worldRank, int number) {}

  final long id;
  final String name;
  final int attempt;
  final int size;
  final long driverId;
  final long startTime;
  final Launch launch;
  final JobStore store;
  final Stragglers stragglers;

  /** The latest life of each, by world rank. Complete once the job has formed. */
  final NavigableMap<Integer, RankState> ranks = new TreeMap<>();

  final Map<Long, GroupState> groups = new LinkedHashMap<>();
  final GroupNames groupNames = new GroupNames();

  /** 0 until the job has formed. */
  long worldId;

  boolean nameless;
  long ending;
  long endTime;
  int runningRanks;
  Unreceived unreceived;

  /** Why the job never formed. */
  @Nullable FailureException refusal;

  /** Completes "rank 2 failed: ...", once an operator has ended the job. */
  @Nullable String cancellation;

  /** What the survivors get that missed a restore. */
  Failure restoreFailure;

  /** Lives that have been replaced. Old groups name them, and a frozen one may yet wake. */
  private final Map<Life, RankState> replaced = new LinkedHashMap<>();

  JobState(MachineContext context, StoredJob stored) {
    id = stored.getAttemptId();
    name = stored.getName();
    attempt = stored.getAttempt();
    size = stored.getSize();
    driverId = stored.getDriverId();
    startTime = stored.getStartTime();
    launch = new Launch(stored.getLaunchList());
    worldId = stored.getWorldId();
    nameless = stored.getNameless();
    ending = stored.getEnding();
    endTime = stored.getEndTime();
    unreceived = stored.getUnreceived();
    refusal = stored.hasRefusal() ? new FailureException(stored.getRefusal()) : null;
    cancellation = stored.hasCancellation() ? stored.getCancellation() : null;
    restoreFailure = stored.getRestoreFailure();
    store = new JobStore(context, id, name);
    stragglers = new Stragglers(size, context.timers()::nowMillis);
  }

  boolean isForming() {
    return worldId == 0 && refusal == null;
  }

  boolean hasEnded() {
    return ending != 0;
  }

  /** Adds a rank's first life, or its next. */
  void add(RankState rank) {
    RankState earlier = ranks.put(rank.worldRank, rank);
    if (earlier != null) {
      replaced.put(new Life(earlier.worldRank, earlier.life), earlier);
    }
  }

  @Nullable RankState find(Membership.Member member) {
    RankState latest = ranks.get(member.getWorldRank());
    return latest != null && latest.life == member.getLife()
        ? latest
        : replaced.get(new Life(member.getWorldRank(), member.getLife()));
  }

  /** Returns every life of every rank, each after its predecessors. */
  List<RankState> lives() {
    return Stream.concat(replaced.values().stream(), ranks.values().stream()).toList();
  }

  /** Tells whether a rank has failed, and has not been replaced. */
  boolean lacksARank() {
    return ranks.values().stream().anyMatch(RankState::hasFailed);
  }

  void save(Journal journal) {
    StoredJob.Builder stored =
        StoredJob.newBuilder()
            .setAttemptId(id)
            .setName(name)
            .setAttempt(attempt)
            .setSize(size)
            .setDriverId(driverId)
            .setStartTime(startTime)
            .addAllLaunch(launch.marks())
            .setWorldId(worldId)
            .setNameless(nameless)
            .setEnding(ending)
            .setEndTime(endTime)
            .setUnreceived(unreceived)
            .setRestoreFailure(restoreFailure);
    if (refusal != null) {
      stored.setRefusal(refusal.failure());
    }
    if (cancellation != null) {
      stored.setCancellation(cancellation);
    }
    journal.put(Records.Kind.JOB.key(id), stored.build());
  }

  String state() {
    if (isForming()) {
      return "forming";
    } else if (!hasEnded()) {
      boolean whole =
          ranks.values().stream()
              .noneMatch(rank -> rank.hasFailed() || rank.dropped || rank.trouble != null);
      return whole ? "running" : "degraded";
    } else if (cancellation != null) {
      return "cancelled";
    }
    return new Incidents(this).cause().isPresent() ? "failed" : "finished";
  }

  ClusterStatus.Job.Builder briefStatus() {
    return ClusterStatus.Job.newBuilder()
        .setAttemptId(id)
        .setName(name)
        .setAttempt(attempt)
        .setSize(size)
        .setState(state());
  }

  ClusterStatus.Job.Builder status() {
    List<String> hosts =
        ranks.values().stream()
            .map(rank -> rank.process.getHost())
            .filter(host -> !host.isEmpty())
            .distinct()
            .toList();
    ClusterStatus.Job.Builder status =
        briefStatus()
            .setStartTime(startTime)
            .setEndTime(endTime)
            .setUser(ranks.isEmpty() ? "" : ranks.firstEntry().getValue().process.getUser())
            .addAllHosts(Iterables.limit(hosts, MOST_HOSTS_LISTED))
            .setHostCount(hosts.size())
            .addAllRanks(stragglers.rate(ranks.values().stream().map(RankState::status).toList()))
            .setGroups(groups.size())
            .setUnreceived(unreceived);
    Incidents incidents = new Incidents(this);
    incidents.addTo(status);
    if (hasEnded()) {
      incidents.cause().ifPresent(status::setCause);
    }
    return status;
  }

  @Override
  public String toString() {
    return "job \"" + name + "\"";
  }
}
