package io.tutti.internal.coordinator.state;

import io.tutti.internal.coordinator.persistence.Journal;
import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.JoinRequest;
import io.tutti.internal.proto.ProcessInfo;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.proto.state.StoredAnswer;
import io.tutti.internal.proto.state.StoredRank;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.rpc.JobStatus;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** One life of a rank: the process that joined as it, or one that replaced that. */
final class RankState {
  final JobState job;
  final long id;
  final int worldRank;
  final int life;
  final ProcessInfo process;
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

  /** How its program said that it had failed. */
  @Nullable Failure trouble;

  long failureTime;

  /** Whether the job has gone on without it. It may still live. */
  boolean dropped;

  /** Whether a shrink of any group has gone on without it. */
  boolean excused;

  int missedRestores;

  /** The group that its Join gives, if it is a replacement. */
  long entryGroupId;

  RankState(JobState job, StoredRank stored) {
    this.job = job;
    id = stored.getRankId();
    worldRank = stored.getWorldRank();
    workerId = stored.getWorkerId();
    workerName = stored.getWorkerName();
    oldestPending = stored.getOldestPending();
    ended = stored.getEnded();
    failure = stored.getFailure();
    life = stored.getLife();
    process = stored.getProcess();
    trouble = stored.hasTrouble() ? stored.getTrouble() : null;
    failureTime = stored.getFailureTime();
    dropped = stored.getDropped();
    excused = stored.getExcused();
    missedRestores = stored.getMissedRestores();
    entryGroupId = stored.getEntryGroupId();
  }

  /** Describes a rank that joins. */
  static StoredRank.Builder describe(JoinRequest request, WorkerInfo worker) {
    return StoredRank.newBuilder()
        .setRankId(request.getRankId())
        .setWorldRank(request.getRank())
        .setWorkerId(worker.getId())
        .setWorkerName(worker.getName())
        .setProcess(request.getProcess());
  }

  /** Tells whether a restore waits for it, rather than for a replacement. */
  boolean survives() {
    return !ended && !dropped;
  }

  boolean wasCancelled() {
    return failure.equals(job.cancellation);
  }

  boolean isEcho(Failure own) {
    return JobStatus.isEcho(own, worldRank);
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
    StoredRank.Builder stored =
        StoredRank.newBuilder()
            .setRankId(id)
            .setWorldRank(worldRank)
            .setLife(life)
            .setProcess(process)
            .setWorkerId(workerId)
            .setWorkerName(workerName)
            .setEntryGroupId(entryGroupId)
            .setOldestPending(oldestPending)
            .setEnded(ended)
            .setFailure(failure)
            .setFailureTime(failureTime)
            .setDropped(dropped)
            .setExcused(excused)
            .setMissedRestores(missedRestores);
    if (trouble != null) {
      stored.setTrouble(trouble);
    }
    journal.put(key(), stored.build());
  }

  /** Drops the answers to requests below this one. */
  void forgetAnswers(Journal journal, long below) {
    Map<Long, StoredAnswer> old = answers.headMap(below);
    old.keySet().forEach(number -> journal.delete(Records.Kind.ANSWER.key(id, number)));
    old.clear();
  }

  ClusterStatus.Rank status() {
    return ClusterStatus.Rank.newBuilder()
        .setRank(worldRank)
        .setLife(life)
        .setProcess(process)
        .setWorker(workerName)
        .setState(state())
        .setFailure(failure)
        .build();
  }

  private String state() {
    if (!ended) {
      return job.isForming() ? "joining" : "running";
    } else if (wasCancelled()) {
      return "cancelled";
    }
    return hasFailed() || (trouble != null && !isEcho(trouble)) ? "failed" : "left";
  }

  /** Tells whether the others have coped with its failure, be that past or still to come. */
  boolean isMended() {
    return dropped || excused;
  }
}
