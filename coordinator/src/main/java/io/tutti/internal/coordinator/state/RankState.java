package io.tutti.internal.coordinator.state;

import io.tutti.internal.coordinator.persistence.Journal;
import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.state.StoredAnswer;
import io.tutti.internal.proto.state.StoredRank;
import io.tutti.internal.rpc.FailureException;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/** One rank of one attempt. */
final class RankState {
  final JobState job;
  final long id;
  final int worldRank;
  final long workerId;
  final String workerName;

  /** Its rank in each group that it has open. */
  final Map<GroupState, Integer> seats = new LinkedHashMap<>();

  /** By request number. */
  final NavigableMap<Long, StoredAnswer> answers = new TreeMap<>();

  /** The requests that wait in a meeting, by number. */
  final Map<Long, Request> unanswered = new HashMap<>();

  long oldestPending;
  boolean ended;

  /** Completes "rank 2 failed: ...". Empty unless it has. */
  String failure;

  RankState(JobState job, StoredRank stored) {
    this.job = job;
    id = stored.getRankId();
    worldRank = stored.getWorldRank();
    workerId = stored.getWorkerId();
    workerName = stored.getWorkerName();
    oldestPending = stored.getOldestPending();
    ended = stored.getEnded();
    failure = stored.getFailure();
  }

  boolean hasFailed() {
    return !failure.isEmpty();
  }

  /** Returns what this rank's own calls get once it has ended. */
  FailureException refusal() {
    return refusal(List.of(worldRank));
  }

  /** Returns the same for a call on a group, given its rank there if that is still known. */
  FailureException refusal(List<Integer> seat) {
    return hasFailed()
        ? Refusals.rankFailed(seat, "%s: rank %s failed: %s", job, worldRank, failure)
        : Refusals.closed("rank %s has left %s", worldRank, job);
  }

  String key() {
    return Records.Kind.RANK.key(job.id, id);
  }

  void save(Journal journal) {
    journal.put(
        key(),
        StoredRank.newBuilder()
            .setRankId(id)
            .setWorldRank(worldRank)
            .setWorkerId(workerId)
            .setWorkerName(workerName)
            .setOldestPending(oldestPending)
            .setEnded(ended)
            .setFailure(failure)
            .build());
  }

  /** Drops the answers to requests below this one. */
  void forgetAnswers(Journal journal, long below) {
    Map<Long, StoredAnswer> old = answers.headMap(below);
    old.keySet().forEach(number -> journal.delete(Records.Kind.ANSWER.key(id, number)));
    old.clear();
  }

  ClusterStatus.Rank status() {
    String living = job.isForming() ? "joining" : "running";
    return ClusterStatus.Rank.newBuilder()
        .setRank(worldRank)
        .setWorker(workerName)
        .setState(hasFailed() ? "failed" : ended ? "left" : living)
        .setFailure(failure)
        .build();
  }
}
