package io.tutti.internal.coordinator.state;

import io.tutti.internal.coordinator.persistence.Journal;
import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.state.StoredJob;
import io.tutti.internal.rpc.FailureException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** One attempt at a job. */
final class JobState {
  final long id;
  final String name;
  final int attempt;
  final int size;
  final long driverId;
  final Launch launch;
  final JobStore store;
  final Stragglers stragglers;

  /** By world rank. Complete once the job has formed. */
  final NavigableMap<Integer, RankState> ranks = new TreeMap<>();

  final Map<Long, GroupState> groups = new LinkedHashMap<>();

  /** 0 until the job has formed. */
  long worldId;

  boolean nameless;
  long ending;
  int runningRanks;
  int failedRanks;

  /** Why the job never formed. */
  @Nullable FailureException refusal;

  JobState(MachineContext context, StoredJob stored) {
    id = stored.getAttemptId();
    name = stored.getName();
    attempt = stored.getAttempt();
    size = stored.getSize();
    driverId = stored.getDriverId();
    launch = new Launch(stored.getLaunchList());
    worldId = stored.getWorldId();
    nameless = stored.getNameless();
    ending = stored.getEnding();
    refusal = stored.hasRefusal() ? new FailureException(stored.getRefusal()) : null;
    store = new JobStore(context, id, name);
    stragglers = new Stragglers(size, context.timers()::nowMillis);
  }

  boolean isForming() {
    return worldId == 0 && refusal == null;
  }

  void save(Journal journal) {
    StoredJob.Builder stored =
        StoredJob.newBuilder()
            .setAttemptId(id)
            .setName(name)
            .setAttempt(attempt)
            .setSize(size)
            .setDriverId(driverId)
            .addAllLaunch(launch.marks())
            .setWorldId(worldId)
            .setNameless(nameless)
            .setEnding(ending);
    if (refusal != null) {
      stored.setRefusal(refusal.failure());
    }
    journal.put(Records.Kind.JOB.key(id), stored.build());
  }

  String state() {
    if (isForming()) {
      return "forming";
    } else if (runningRanks > 0) {
      return failedRanks > 0 ? "degraded" : "running";
    }
    return failedRanks > 0 || refusal != null ? "failed" : "finished";
  }

  ClusterStatus.Job status() {
    return ClusterStatus.Job.newBuilder()
        .setName(name)
        .setAttempt(attempt)
        .setSize(size)
        .setState(state())
        .addAllRanks(stragglers.rate(ranks.values().stream().map(RankState::status).toList()))
        .setGroups(groups.size())
        .build();
  }

  @Override
  public String toString() {
    return "job \"" + name + "\"";
  }
}
