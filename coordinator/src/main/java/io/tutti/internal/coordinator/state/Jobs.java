package io.tutti.internal.coordinator.state;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.mapping;
import static java.util.stream.Collectors.toList;

import io.tutti.internal.coordinator.persistence.Journal;
import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerNotice;
import io.tutti.internal.proto.WorkerNotice.RanksFailed;
import io.tutti.internal.proto.state.StoredAnswer;
import io.tutti.internal.proto.state.StoredExits;
import io.tutti.internal.proto.state.StoredJob;
import io.tutti.internal.proto.state.StoredRank;
import io.tutti.internal.rpc.LogContext;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The attempts and their ranks, from their first claim until they are pruned. */
final class Jobs {
  /** How many attempts that have ended are kept, for the status and for late retries. */
  static final int KEPT_ENDED = 16;

  private static final Logger LOG = LoggerFactory.getLogger(Jobs.class);

  private final MachineContext context;
  private final Journal journal;
  private final Registry registry;
  private final Set<JobState> active = new LinkedHashSet<>();
  private final NavigableMap<Long, JobState> ended = new TreeMap<>();
  private final Map<String, JobState> byName = new HashMap<>();
  private final Map<Long, RankState> ranks = new HashMap<>();

  Jobs(MachineContext context, Registry registry) {
    this.context = context;
    this.journal = context.journal();
    this.registry = registry;
  }

  void restore(Records records) {
    Map<Long, JobState> byId = new HashMap<>();
    for (StoredJob stored : records.under(Records.Kind.JOB.key(), StoredJob.parser())) {
      JobState job = new JobState(context, stored);
      byId.put(job.id, job);
      restore(job, records);
    }
    for (Membership membership : records.under(Records.Kind.GROUP.key(), Membership.parser())) {
      JobState job = byId.get(membership.getAttemptId());
      if (job == null || job.ranks.size() != job.size) {
        throw Records.damaged(Records.Kind.GROUP.key());
      }
      StoredExits exits =
          records
              .at(Records.Kind.EXITS.key(membership.getGroupId()), StoredExits.parser())
              .orElse(StoredExits.getDefaultInstance());
      GroupState group = new GroupState(journal, job, membership, exits);
      group.open();
      Meeting.restore(context, group, records);
    }
  }

  /** Returns those that are forming or running. */
  Collection<JobState> active() {
    return active;
  }

  Collection<JobState> recentlyEnded() {
    return ended.values();
  }

  /** Returns the active attempt that a Join of this name is for. */
  @Nullable JobState named(String name) {
    return byName.get(name);
  }

  @Nullable RankState rank(long id) {
    return ranks.get(id);
  }

  /** Starts forming an attempt, which takes the name from any that runs. */
  JobState open(StoredJob.Builder description) {
    if (active.size() >= context.limits().maxJobs()) {
      throw Refusals.other(
          "job \"%s\" cannot start: the coordinator has reached its --max-jobs of %s",
          description.getName(), context.limits().maxJobs());
    }
    JobState job =
        new JobState(context, description.setAttemptId(context.ids().getAsLong()).build());
    active.add(job);
    JobState previous = byName.put(job.name, job);
    if (previous != null) {
      previous.nameless = true;
      previous.save(journal);
    }
    return job;
  }

  RankState add(JobState job, StoredRank stored) {
    RankState rank = new RankState(job, stored);
    job.ranks.put(rank.worldRank, rank);
    ranks.put(rank.id, rank);
    if (!rank.ended) {
      registry.host(rank);
    }
    return rank;
  }

  /** Undoes {@link #add} in a forming job, and forgets the job with its last rank. */
  void remove(RankState rank) {
    rank.job.ranks.remove(rank.worldRank);
    ranks.remove(rank.id);
    registry.release(rank);
    if (rank.job.ranks.isEmpty()) {
      deactivate(rank.job);
    }
  }

  /** Runs a job whose ranks have all joined, and returns its world group. */
  GroupState start(JobState job, List<GroupState.Entrant> entrants) {
    GroupState world = GroupState.create(context, job, "world", entrants);
    job.worldId = world.id();
    job.runningRanks = job.size;
    job.save(journal);
    job.ranks.values().forEach(rank -> rank.save(journal));
    context.events().count(Events.Kind.JOBS_STARTED);
    LogContext.about(
        job.name, List.of(), () -> LOG.debug("{} started with {} ranks", job, job.size));
    return world;
  }

  /** Ends running ranks of one job together: as failed, unless the reason is empty. */
  void end(JobState job, List<RankState> leavers, String failure) {
    leavers.forEach(rank -> markEnded(rank, failure));
    for (RankState rank : leavers) {
      job.store.rankEnded(rank);
      for (Map.Entry<GroupState, Integer> seat : new LinkedHashMap<>(rank.seats).entrySet()) {
        Meeting.withdraw(seat.getKey(), seat.getValue());
        seat.getKey().unseat(seat.getValue());
      }
      rank.forgetAnswers(journal, Long.MAX_VALUE);
    }
    job.runningRanks -= leavers.size();
    if (!failure.isEmpty()) {
      announce(job, leavers, failure);
    }
    if (job.runningRanks == 0) {
      retire(job);
    }
  }

  /** Ends a job that never formed, and whose refusal is set. */
  void abandon(JobState job) {
    job.ranks.values().forEach(rank -> markEnded(rank, "the job did not form"));
    retire(job);
  }

  /** Returns every failure so far in the attempts that these ranks belong to. */
  List<RanksFailed> failuresAround(List<Long> rankIds) {
    List<RanksFailed> failures = new ArrayList<>();
    Stream<RankState> known = rankIds.stream().map(ranks::get).filter(Objects::nonNull);
    for (JobState job : known.map(rank -> rank.job).distinct().toList()) {
      job.ranks.values().stream()
          .filter(RankState::hasFailed)
          .collect(groupingBy(r -> r.failure, TreeMap::new, mapping(r -> r.worldRank, toList())))
          .forEach((reason, worldRanks) -> failures.add(ranksFailed(job, worldRanks, reason)));
    }
    return failures;
  }

  private void restore(JobState job, Records records) {
    for (StoredRank stored : records.under(Records.Kind.RANK.key(job.id), StoredRank.parser())) {
      RankState rank = add(job, stored);
      job.runningRanks += rank.ended ? 0 : 1;
      job.failedRanks += rank.hasFailed() ? 1 : 0;
      records
          .under(Records.Kind.ANSWER.key(rank.id), StoredAnswer.parser())
          .forEach(answer -> rank.answers.put(answer.getRequest(), answer));
    }
    job.store.restore(records);
    if (job.ending != 0) {
      ended.put(job.ending, job);
    } else {
      active.add(job);
      if (!job.nameless) {
        byName.put(job.name, job);
      }
    }
  }

  private void markEnded(RankState rank, String failure) {
    rank.ended = true;
    rank.failure = failure;
    rank.job.failedRanks += rank.hasFailed() ? 1 : 0;
    rank.save(journal);
    registry.release(rank);
  }

  private void announce(JobState job, List<RankState> failed, String reason) {
    List<Integer> worldRanks = failed.stream().map(rank -> rank.worldRank).sorted().toList();
    LogContext.about(
        job.name,
        worldRanks,
        () -> LOG.info("{}: {} failed: {}", job, Refusals.ranks(worldRanks), reason));
    failed.forEach(rank -> context.events().count(Events.Kind.RANK_FAILURES));
    RanksFailed news = ranksFailed(job, worldRanks, reason);
    job.ranks.values().stream()
        .map(rank -> rank.workerId)
        .distinct()
        .forEach(worker -> registry.send(worker, WorkerNotice.newBuilder().addFailures(news)));
  }

  private void retire(JobState job) {
    deactivate(job);
    job.store.clear();
    job.ending = ended.isEmpty() ? 1 : ended.lastKey() + 1;
    job.save(journal);
    ended.put(job.ending, job);
    LogContext.about(job.name, List.of(), () -> LOG.debug("{} has {}", job, job.state()));
    while (ended.size() > KEPT_ENDED) {
      JobState oldest = ended.pollFirstEntry().getValue();
      journal.delete(Records.Kind.JOB.key(oldest.id));
      for (RankState rank : oldest.ranks.values()) {
        ranks.remove(rank.id);
        journal.delete(rank.key());
      }
    }
  }

  private void deactivate(JobState job) {
    active.remove(job);
    byName.remove(job.name, job);
  }

  private static RanksFailed ranksFailed(JobState job, List<Integer> worldRanks, String reason) {
    return RanksFailed.newBuilder()
        .setAttemptId(job.id)
        .addAllWorldRanks(worldRanks)
        .setReason(reason)
        .build();
  }
}
