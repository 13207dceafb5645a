package io.tutti.internal.coordinator.state;

import static java.util.Comparator.comparingInt;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;
import static java.util.stream.Collectors.toMap;

import com.google.common.collect.Lists;
import io.tutti.internal.coordinator.persistence.Journal;
import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.Envelope;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.Unreceived;
import io.tutti.internal.proto.WorkerNotice;
import io.tutti.internal.proto.WorkerNotice.RanksFailed;
import io.tutti.internal.proto.state.StoredAnswer;
import io.tutti.internal.proto.state.StoredExits;
import io.tutti.internal.proto.state.StoredJob;
import io.tutti.internal.proto.state.StoredRank;
import io.tutti.internal.rpc.JobStatus;
import io.tutti.internal.rpc.LogContext;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The attempts and their ranks, from their first claim until they are pruned. */
final class Jobs {
  private static final int MOST_UNRECEIVED_LISTED = 8;

  private static final Logger LOG = LoggerFactory.getLogger(Jobs.class);

  final Archive archive;
  private final MachineContext context;
  private final Journal journal;
  private final Registry registry;
  private final Set<JobState> active = new LinkedHashSet<>();
  private final Map<Long, JobState> byId = new HashMap<>();
  private final Map<String, JobState> byName = new HashMap<>();
  private final Map<Long, RankState> ranks = new HashMap<>();

  Jobs(MachineContext context, Registry registry) {
    this.context = context;
    this.journal = context.journal();
    this.registry = registry;
    this.archive = new Archive(journal, this::forget);
  }

  void restore(Records records) {
    archive.load(records);
    for (StoredJob stored : records.under(Records.Kind.JOB.key(), StoredJob.parser())) {
      JobState job = new JobState(context, stored);
      byId.put(job.id, job);
      restore(job, records);
    }
    for (Membership membership : records.under(Records.Kind.GROUP.key(), Membership.parser())) {
      JobState job = byId.get(membership.getAttemptId());
      if (job == null
          || job.ranks.size() != job.size
          || membership.getMembersList().stream().anyMatch(each -> job.find(each) == null)) {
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

  /** Returns the attempt that has this name, or else the last that had it, running ones first. */
  @Nullable JobState latest(String name) {
    return byName.containsKey(name)
        ? byName.get(name)
        : Stream.concat(Lists.reverse(List.copyOf(active)).stream(), archive.latest().stream())
            .filter(job -> job.name.equals(name))
            .findFirst()
            .orElse(null);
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
    description.setAttemptId(context.ids().getAsLong()).setStartTime(context.calendar().millis());
    JobState job = new JobState(context, description.build());
    byId.put(job.id, job);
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
    job.add(rank);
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
      forget(rank.job);
    }
  }

  /** Runs a job whose ranks have all joined, and returns its world group. */
  GroupState start(JobState job, List<GroupState.Entrant> entrants) {
    GroupState world = GroupState.create(context, job, "world", true, entrants);
    job.worldId = world.id();
    job.runningRanks = job.size;
    job.save(journal);
    job.ranks.values().forEach(rank -> rank.save(journal));
    context.events().count(Events.Kind.JOBS_STARTED);
    LogContext.about(
        job.name, List.of(), () -> LOG.debug("{} started with {} ranks", job, job.size));
    return world;
  }

  /** Gives the place of a rank that has ended to its next life, which is yet to be saved. */
  RankState replace(RankState earlier, StoredRank.Builder next) {
    earlier.dropped = true;
    earlier.save(journal);
    earlier.job.runningRanks++;
    earlier.job.stragglers.forget(earlier.worldRank);
    context.events().count(Events.Kind.RANK_REPLACEMENTS);
    return add(earlier.job, next.setLife(earlier.life + 1).build());
  }

  /** Notes how a rank's program has failed. Its first word stands, unless that was only an echo. */
  void noteTrouble(RankState rank, Failure trouble) {
    JobState job = rank.job;
    boolean isNews = rank.trouble == null || (rank.isEcho(rank.trouble) && !rank.isEcho(trouble));
    // A rank that was given up can only repeat that, or tell what followed from it.
    if (!isNews || rank.hasFailed() || job.isForming()) {
      return;
    }
    Optional<ClusterStatus.Incident> told =
        job.hasEnded() ? new Incidents(job).cause() : Optional.empty();
    rank.trouble = trouble;
    rank.failureTime = context.calendar().millis();
    rank.save(journal);
    if (job.hasEnded()) {
      tellEnd(job, told);
    }
  }

  void noteUnreceived(Unreceived news) {
    JobState job =
        news.getExamplesCount() == 0 ? null : byId.get(news.getExamples(0).getAttemptId());
    if (job == null || job.isForming()) {
      return;
    }
    int room = MOST_UNRECEIVED_LISTED - job.unreceived.getExamplesCount();
    List<Envelope> listed = news.getExamplesList().stream().limit(room).toList();
    job.unreceived =
        job.unreceived.toBuilder()
            .addAllExamples(listed)
            .setCount(job.unreceived.getCount() + news.getCount())
            .build();
    job.save(journal);
    context.events().count(Events.Kind.UNRECEIVED_MESSAGES, news.getCount());
    for (Envelope message : listed) {
      LogContext.about(
          job.name,
          List.of(message.getReceiver()),
          () -> LOG.warn("{}: {}", job, JobStatus.neverReceived(message)));
    }
  }

  /** Ends running ranks of one job together: as failed, unless the reason is empty. */
  void end(JobState job, List<RankState> leavers, String failure) {
    long time = context.calendar().millis();
    leavers.forEach(rank -> markEnded(rank, failure, time));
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
    String cause = requireNonNull(job.refusal).failure().getMessage();
    job.ranks
        .values()
        .forEach(rank -> markEnded(rank, requireNonNullElse(job.cancellation, cause), 0));
    retire(job);
  }

  /** Returns the latest failure of each rank in the attempts that these ranks belong to. */
  List<RanksFailed> failuresAround(List<Long> rankIds) {
    List<RanksFailed> failures = new ArrayList<>();
    Stream<RankState> known = rankIds.stream().map(ranks::get).filter(Objects::nonNull);
    for (JobState job : known.map(rank -> rank.job).distinct().toList()) {
      Map<Integer, RankState> latest = new TreeMap<>();
      job.lives().stream()
          .filter(RankState::hasFailed)
          .forEach(rank -> latest.put(rank.worldRank, rank));
      latest.values().stream()
          .collect(groupingBy(rank -> rank.failure, TreeMap::new, toList()))
          .forEach((reason, failed) -> failures.add(ranksFailed(job, failed, reason)));
    }
    return failures;
  }

  private void restore(JobState job, Records records) {
    List<StoredRank> lives = records.under(Records.Kind.RANK.key(job.id), StoredRank.parser());
    lives.sort(comparingInt(StoredRank::getLife));
    for (StoredRank stored : lives) {
      RankState rank = add(job, stored);
      job.runningRanks += rank.ended ? 0 : 1;
      records
          .under(Records.Kind.ANSWER.key(rank.id), StoredAnswer.parser())
          .forEach(answer -> rank.answers.put(answer.getRequest(), answer));
    }
    job.store.restore(records);
    if (job.hasEnded()) {
      archive.add(job);
    } else {
      active.add(job);
      if (!job.nameless) {
        byName.put(job.name, job);
      }
    }
  }

  private void markEnded(RankState rank, String failure, long time) {
    rank.ended = true;
    rank.failure = failure;
    if (rank.hasFailed() && rank.trouble == null) {
      rank.failureTime = time;
    }
    rank.save(journal);
    registry.release(rank);
  }

  private void announce(JobState job, List<RankState> failed, String reason) {
    List<Integer> worldRanks = failed.stream().map(rank -> rank.worldRank).sorted().toList();
    if (job.cancellation == null) {
      LogContext.about(
          job.name,
          worldRanks,
          () -> LOG.info("{}: {} failed: {}", job, Refusals.ranks(worldRanks), reason));
      context.events().count(Events.Kind.RANK_FAILURES, failed.size());
    }
    RanksFailed news = ranksFailed(job, failed, reason);
    job.ranks.values().stream()
        .map(rank -> rank.workerId)
        .distinct()
        .forEach(worker -> registry.send(worker, WorkerNotice.newBuilder().addFailures(news)));
  }

  private void retire(JobState job) {
    deactivate(job);
    job.store.clear();
    job.ending = archive.nextEnding();
    job.endTime = context.calendar().millis();
    job.save(journal);
    tellEnd(job, Optional.empty());
    archive.add(job);
  }

  /** Logs and counts how a job has ended, unless that is the cause that was told before. */
  private void tellEnd(JobState job, Optional<ClusterStatus.Incident> told) {
    Optional<ClusterStatus.Incident> cause = new Incidents(job).cause();
    if (cause.isEmpty()) {
      LogContext.about(job.name, List.of(), () -> LOG.debug("{} has finished", job));
    } else if (!cause.equals(told)) {
      boolean cancelled = job.cancellation != null;
      LogContext.about(
          job.name,
          List.of(),
          () ->
              LOG.info(
                  "{} has {}: {}", job, cancelled ? "ended" : "failed", cause.get().getCause()));
      if (told.isEmpty()) {
        context.events().count(cancelled ? Events.Kind.JOBS_CANCELLED : Events.Kind.JOBS_FAILED);
      }
    }
  }

  private void forget(JobState job) {
    byId.remove(job.id);
    job.lives().forEach(rank -> ranks.remove(rank.id));
  }

  private void deactivate(JobState job) {
    active.remove(job);
    byName.remove(job.name, job);
  }

  private static RanksFailed ranksFailed(JobState job, List<RankState> failed, String reason) {
    return RanksFailed.newBuilder()
        .setAttemptId(job.id)
        .putAllLives(failed.stream().collect(toMap(rank -> rank.worldRank, rank -> rank.life)))
        .setReason(reason)
        .build();
  }
}
