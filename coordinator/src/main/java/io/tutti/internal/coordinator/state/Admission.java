package io.tutti.internal.coordinator.state;

import static io.tutti.internal.coordinator.state.Refusals.who;
import static java.util.Objects.requireNonNull;

import com.google.common.cache.CacheBuilder;
import com.google.common.collect.Maps;
import io.tutti.internal.proto.JoinRequest;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.proto.state.StoredJob;
import io.tutti.internal.rpc.FailureException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Gathers ranks into attempts.
 *
 * <p>An attempt takes the ranks of one launch only. Among launches that want the same name, the
 * first whose rank 0 comes has it, so a rank that a dead run left waiting keeps nobody out.
 *
 * <p>A forming attempt is not stored: after a restart its ranks send their requests again.
 */
final class Admission {
  /** How long a Join waits to hear that the running attempt of its name is over. */
  static final long CONTEST_MILLIS = 1000;

  /** How long an attempt has left to form once a rank is claimed twice, perhaps by a stray. */
  static final long CLASH_MILLIS = 5000;

  /** A Join that waits: for the other ranks, or for another attempt to give up the name. */
  private final class Joiner {
    final JoinRequest request;
    final WorkerInfo worker;
    final long sinceMillis = context.timers().nowMillis();
    final Timers.Timer deadline = context.timers().create(() -> expire(this));

    /** The rank ids that were refused because this one holds their rank. */
    final Set<Long> rivals = new HashSet<>();

    Reply<Membership> reply;

    Joiner(JoinRequest request, WorkerInfo worker, Reply<Membership> reply) {
      this.request = request;
      this.worker = worker;
      this.reply = reply;
    }

    long millisLeft() {
      return request.getTimeoutMillis() - (context.timers().nowMillis() - sinceMillis);
    }

    /** Stops waiting, and returns whom to answer. */
    Reply<Membership> end() {
      deadline.cancel();
      joiners.remove(request.getRankId());
      contenders.remove(request.getRankId());
      return reply;
    }
  }

  private final MachineContext context;
  private final Registry registry;
  private final Jobs jobs;
  private final Timers.Timer review;

  // By rank id. The contenders are the joiners that belong to no attempt yet.
  private final Map<Long, Joiner> joiners = new HashMap<>();
  private final Map<Long, Joiner> contenders = new LinkedHashMap<>();

  /** Each left its attempt empty. Only its worker's news tells whether it died or will retry. */
  private final Map<Long, JoinRequest> lastToHangUp =
      CacheBuilder.newBuilder().maximumSize(64).<Long, JoinRequest>build().asMap();

  Admission(MachineContext context, Registry registry, Jobs jobs) {
    this.context = context;
    this.registry = registry;
    this.jobs = jobs;
    this.review =
        context.timers().create(() -> List.copyOf(contenders.values()).forEach(this::admit));
  }

  void join(JoinRequest request, Reply<Membership> reply) {
    long rankId = request.getRankId();
    Joiner joiner = joiners.get(rankId);
    RankState known = jobs.rank(rankId);
    if (joiner != null) {
      joiner.reply.supersede();
      joiner.reply = reply;
    } else if (known != null) {
      reply.send(answerAgain(known));
    } else {
      joiner = new Joiner(request, registry.workerOf(request).info, reply);
      joiners.put(rankId, joiner);
      contenders.put(rankId, joiner);
      joiner.deadline.set(request.getTimeoutMillis());
      admit(joiner);
    }
    reply.onCancel(() -> hangUp(rankId));
  }

  /**
   * Ends a rank if it is still joining. Another process may then claim its place; but where one
   * driver starts all ranks none will, so a failure fails the others too. So does that of the last
   * rank that waits, which leaves a record of the attempt.
   */
  void depart(long rankId, String failure) {
    Joiner joiner = joiners.get(rankId);
    JoinRequest hungUp = lastToHangUp.remove(rankId);
    if (joiner == null) {
      if (hungUp != null
          && !failure.isEmpty()
          && !knows(rankId)
          && jobs.named(hungUp.getJob()) == null) {
        recordNeverFormed(hungUp, failure);
      }
      return;
    }
    FailureException cause = departure(joiner.request, failure);
    RankState rank = jobs.rank(rankId);
    if (rank != null
        && !failure.isEmpty()
        && (rank.job.driverId != 0 || rank.job.ranks.size() == 1)) {
      refuse(rank.job, cause);
    } else {
      withdraw(rankId, cause);
    }
  }

  private void hangUp(long rankId) {
    RankState rank = jobs.rank(rankId);
    if (rank != null
        && rank.job.isForming()
        && rank.job.ranks.size() == 1
        && joiners.containsKey(rankId)) {
      lastToHangUp.put(rankId, joinerOf(rank).request);
    }
    withdraw(rankId, new RetryException("the call was cancelled"));
  }

  private void recordNeverFormed(JoinRequest request, String failure) {
    try {
      WorkerInfo worker = registry.workerOf(request).info;
      JobState job = open(request);
      jobs.add(job, RankState.describe(request, worker).build());
      job.refusal = departure(request, failure);
      jobs.abandon(job);
    } catch (FailureException noRoom) {
      // Its worker is gone too, or the coordinator is full. Both are told of elsewhere.
    }
  }

  /** Returns what a Join gets whose rank has ended. */
  static FailureException departure(JoinRequest request, String failure) {
    return failure.isEmpty()
        ? Refusals.closed("%s left before the job had formed", who(request))
        : Refusals.rankFailed(
            List.of(request.getRank()),
            "%s failed before the job had formed: %s",
            who(request),
            failure);
  }

  /** Notes that a name may have come free. */
  void reviewContenders() {
    if (!contenders.isEmpty()) {
      review.set(0);
    }
  }

  /** Tells whether the Join of this rank waits here, or has been answered. */
  boolean knows(long rankId) {
    return joiners.containsKey(rankId) || jobs.rank(rankId) != null;
  }

  void reportStalls(JobState job, Holdups holdups) {
    Map<Integer, Long> since = Maps.transformValues(job.ranks, rank -> joinerOf(rank).sinceMillis);
    holdups.add("world", "join", since, missing(job));
  }

  private void admit(Joiner joiner) {
    JoinRequest request = joiner.request;
    try {
      // A contender's worker may have died while it waited.
      registry.workerOf(request);
      replaceEarlierAttempts(request);
      evictOtherLaunches(request);
      JobState job = jobs.named(request.getJob());
      if (job != null && request.getAttempt() < job.attempt && sharesAttempts(job, request)) {
        throw Refusals.other(
            "%s belongs to attempt %s, which attempt %s has replaced",
            who(request), request.getAttempt(), job.attempt);
      } else if (job != null && job.isForming() && isOfLaunch(job, request)) {
        checkClaim(job, request);
        claim(job, joiner);
      } else if (request.getReplacement()) {
        throw lostContest(request);
      } else if (job == null || job.lacksARank() || hasLeft(job, request.getRank())) {
        claim(open(request), joiner);
      } else if (job.ranks.containsKey(0)) {
        // Until a rank 0 has come, the name may yet go to this rank's launch.
        joiner.deadline.advance(CONTEST_MILLIS);
      }
    } catch (FailureException refusal) {
      joiner.end().fail(refusal);
    }
  }

  /** Lets the first rank 0 of a forming attempt turn away the ranks of other launches. */
  private void evictOtherLaunches(JoinRequest request) {
    JobState job = jobs.named(request.getJob());
    if (request.getRank() != 0 || job == null || job.ranks.containsKey(0)) {
      return;
    }
    Launch launch = new Launch(request.getLaunchList());
    for (RankState rank : List.copyOf(job.ranks.values())) {
      otherLaunch(launch, joinerOf(rank).request).ifPresent(cause -> withdraw(rank.id, cause));
    }
  }

  private void replaceEarlierAttempts(JoinRequest request) {
    JobState current = jobs.named(request.getJob());
    if (current != null && current.attempt >= request.getAttempt()) {
      return;
    }
    String reason = "attempt " + request.getAttempt() + " has replaced its attempt";
    List<JobState> earlier =
        jobs.active().stream()
            .filter(job -> job.name.equals(request.getJob()) && job.attempt < request.getAttempt())
            .filter(job -> sharesAttempts(job, request))
            .toList();
    for (JobState old : earlier) {
      if (old.isForming()) {
        List<Integer> all = List.copyOf(old.ranks.keySet());
        refuse(
            old, Refusals.rankFailed(all, "%s: %s failed: %s", old, Refusals.ranks(all), reason));
      } else {
        jobs.end(old, old.ranks.values().stream().filter(rank -> !rank.ended).toList(), reason);
      }
    }
  }

  private JobState open(JoinRequest request) {
    return jobs.open(
        StoredJob.newBuilder()
            .setName(request.getJob())
            .setAttempt(request.getAttempt())
            .setSize(request.getSize())
            .setDriverId(request.getDriverId()));
  }

  private void checkClaim(JobState job, JoinRequest request) {
    RankState holder = job.ranks.get(request.getRank());
    if (request.getDriverId() != job.driverId) {
      throw Refusals.other(
          "%s is already being started by another program: give each job its own name", job);
    } else if (request.getSize() != job.size) {
      FailureException clash =
          Refusals.mismatch(
              "%s: rank %s joined with a world size of %s, but rank %s with a world size of %s",
              job, job.ranks.firstKey(), job.size, request.getRank(), request.getSize());
      refuse(job, clash);
      throw clash;
    } else if (holder != null) {
      Joiner first = joinerOf(holder);
      noteRival(job, first, request.getRankId());
      throw claimedTwice(first);
    }
  }

  /**
   * Cuts the attempt's wait short, since a rival is most often a misnumbered process whose own rank
   * will never join. Failing at the first rival would leave later processes to wait in a new
   * attempt.
   */
  private void noteRival(JobState job, Joiner holder, long rankId) {
    holder.rivals.add(rankId);
    holder.deadline.advance(CLASH_MILLIS);
    int processes = job.ranks.values().stream().mapToInt(r -> 1 + joinerOf(r).rivals.size()).sum();
    if (processes >= job.size) {
      refuse(job, claimedTwice(holder));
    }
  }

  private void claim(JobState job, Joiner joiner) {
    JoinRequest request = joiner.request;
    contenders.remove(request.getRankId());
    joiner.deadline.set(joiner.millisLeft());
    job.launch.add(request.getLaunchList());
    if (job.ranks.isEmpty() || request.getRank() == 0) {
      reviewContenders();
    }
    jobs.add(job, RankState.describe(request, joiner.worker).build());
    if (job.ranks.size() == job.size) {
      GroupState world = jobs.start(job, job.ranks.values().stream().map(this::entrant).toList());
      job.ranks.values().forEach(rank -> joinerOf(rank).end().send(world.membership));
    }
  }

  private void expire(Joiner joiner) {
    JoinRequest request = joiner.request;
    RankState rank = jobs.rank(request.getRankId());
    if (rank == null) {
      joiner.end().fail(lostContest(request));
      return;
    } else if (!joiner.rivals.isEmpty()) {
      refuse(rank.job, claimedTwice(joiner));
      return;
    }
    List<Integer> missing = missing(rank.job);
    refuse(
        rank.job,
        Refusals.timeout(
            missing,
            "%s: joining timed out after %s: %s of %s did not join",
            rank.job,
            Refusals.duration(request.getTimeoutMillis()),
            Refusals.ranks(missing),
            rank.job.size));
  }

  private static FailureException claimedTwice(Joiner holder) {
    return Refusals.other(
        "%s is claimed twice, first on worker \"%s\": give each process its own rank, and each job"
            + " its own name",
        who(holder.request), holder.worker.getName());
  }

  /** Returns the refusal of a rank that is not of this launch. */
  private static Optional<FailureException> otherLaunch(Launch launch, JoinRequest request) {
    return launch
        .contradiction(request.getLaunchList())
        .map(
            how ->
                Refusals.other(
                    "%s is of another launch than the job that has this name: %s. End the other"
                        + " launch, or give each its own name (TUTTI_JOB)",
                    who(request), how));
  }

  private FailureException lostContest(JoinRequest request) {
    JobState holder = jobs.named(request.getJob());
    return Optional.ofNullable(holder)
        .flatMap(job -> otherLaunch(job.launch, request))
        .orElseGet(() -> clashWithRunning(request, holder));
  }

  private static FailureException clashWithRunning(
      JoinRequest request, @Nullable JobState running) {
    if (running != null && running.size != request.getSize()) {
      return Refusals.other(
          "%s claims a world size of %s, but that job is already running with a world size of %s:"
              + " give each job its own name",
          who(request), request.getSize(), running.size);
    }
    return Refusals.other(
        "%s is claimed twice: it is already running; give each process its own rank, and each job"
            + " its own name or a higher attempt",
        who(request));
  }

  /** Fails a job that is forming. */
  void refuse(JobState job, FailureException cause) {
    job.refusal = cause;
    job.ranks.values().forEach(rank -> joinerOf(rank).end().fail(cause));
    jobs.abandon(job);
    reviewContenders();
  }

  private void withdraw(long rankId, RuntimeException cause) {
    Joiner joiner = joiners.get(rankId);
    RankState rank = jobs.rank(rankId);
    if (joiner != null) {
      joiner.end().fail(cause);
      if (rank != null) {
        rank.job.launch.remove(joiner.request.getLaunchList());
        jobs.remove(rank);
        reviewContenders();
      }
    }
  }

  private GroupState.Entrant entrant(RankState rank) {
    Joiner joiner = joinerOf(rank);
    return new GroupState.Entrant(rank, joiner.worker, joiner.request.getMailbox());
  }

  private Joiner joinerOf(RankState rank) {
    return requireNonNull(joiners.get(rank.id));
  }

  private static Membership answerAgain(RankState rank) {
    GroupState world = rank.job.groups.get(rank.life == 0 ? rank.job.worldId : rank.entryGroupId);
    if (rank.job.refusal != null) {
      throw rank.job.refusal;
    } else if (rank.ended || world == null) {
      throw rank.refusal();
    }
    return world.membership;
  }

  private static boolean isOfLaunch(JobState job, JoinRequest request) {
    return job.launch.contradiction(request.getLaunchList()).isEmpty();
  }

  /** One launcher's count of its restarts says nothing about another's job. */
  private static boolean sharesAttempts(JobState job, JoinRequest request) {
    return request.getTakesOver() || isOfLaunch(job, request);
  }

  private static boolean hasLeft(JobState job, int worldRank) {
    RankState holder = job.ranks.get(worldRank);
    return holder != null && holder.ended;
  }

  private static List<Integer> missing(JobState job) {
    return IntStream.range(0, job.size).filter(r -> !job.ranks.containsKey(r)).boxed().toList();
  }
}
