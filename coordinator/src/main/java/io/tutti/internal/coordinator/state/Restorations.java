package io.tutti.internal.coordinator.state;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Maps;
import io.tutti.internal.proto.JoinRequest;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.proto.state.StoredAnswer;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.rpc.LogContext;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Brings jobs back to their full size, from their survivors and a replacement for every other rank.
 *
 * <p>A job has one such meeting at a time, whichever group each survivor calls it on. As with a
 * {@link Meeting}, an open one is not stored, and a survivor's k-th call meets the others' k-th.
 */
final class Restorations {
  private static final Logger LOG = LoggerFactory.getLogger(Restorations.class);

  private record Arrival(Request request, long mailbox, long sinceMillis) {}

  /** The survivors of one job that wait. */
  private final class Gathering {
    final JobState job;
    final NavigableMap<Integer, Arrival> arrivals = new TreeMap<>();
    final Timers.Timer deadline = context.timers().create(() -> expire(this));
    long timeoutMillis;

    Gathering(JobState job) {
      this.job = job;
    }

    /** Returns the world ranks for which nobody has come. */
    List<Integer> missing() {
      Map<Integer, Replacements.Candidate> ready = replacements.ready(job);
      return job.ranks.values().stream()
          .filter(
              rank ->
                  rank.survives()
                      ? !arrivals.containsKey(rank.worldRank)
                          || !registry.isConnected(rank.workerId)
                      : !ready.containsKey(rank.worldRank))
          .map(rank -> rank.worldRank)
          .toList();
    }

    /** Stops waiting, and returns whom to answer. */
    List<Request> end() {
      deadline.cancel();
      open.remove(job);
      return arrivals.values().stream().map(Arrival::request).toList();
    }
  }

  final Replacements replacements;
  private final MachineContext context;
  private final Registry registry;
  private final Jobs jobs;
  private final Map<JobState, Gathering> open = new LinkedHashMap<>();
  private final Timers.Timer review;

  Restorations(MachineContext context, Registry registry, Jobs jobs, Admission admission) {
    this.context = context;
    this.registry = registry;
    this.jobs = jobs;
    review = context.timers().create(this::review);
    replacements = new Replacements(context, registry, jobs, admission, this::reviewSoon);
  }

  /** Takes a survivor's call on one of its groups. */
  void attend(GroupState group, Request request, long mailbox, long timeoutMillis) {
    RankState rank = request.rank;
    JobState job = rank.job;
    if (!group.membership.getRestorable()) {
      throw Refusals.badArgument(
          "%s: restore() is for the world group, or one that shrink or restore made from it",
          group);
    } else if (rank.dropped) {
      throw leftOut(rank);
    } else if (rank.missedRestores > 0) {
      rank.missedRestores--;
      rank.save(context.journal());
      throw new FailureException(job.restoreFailure);
    }
    giveUp(rank);
    List<RankState> leftOut =
        open.containsKey(job)
            ? List.of()
            : job.ranks.values().stream().filter(each -> each.dropped && !each.ended).toList();
    if (!leftOut.isEmpty()) {
      jobs.end(job, leftOut, "a shrink left it out, and the job is being restored without it");
    }
    Gathering gathering = open.computeIfAbsent(job, Gathering::new);
    gathering.arrivals.put(
        rank.worldRank, new Arrival(request, mailbox, context.timers().nowMillis()));
    if (gathering.deadline.advance(timeoutMillis)) {
      gathering.timeoutMillis = timeoutMillis;
    }
    reviewSoon();
  }

  /** Drops a call that its rank no longer waits for, as after an interrupt. */
  void giveUp(RankState rank) {
    Gathering gathering = open.get(rank.job);
    Arrival earlier = gathering == null ? null : gathering.arrivals.remove(rank.worldRank);
    if (earlier != null) {
      earlier
          .request()
          .fail(
              Refusals.other(
                  "%s: rank %s called restore() or shrink() during its restore()",
                  rank.job, rank.worldRank));
    }
    reviewSoon();
  }

  /** Notes that a rank, a worker or a shrink has come or gone. */
  void reviewSoon() {
    review.advance(0);
  }

  void reportStalls(JobState job, Holdups holdups) {
    Gathering gathering = open.get(job);
    if (gathering != null) {
      holdups.add(
          "",
          "restore()",
          Maps.transformValues(gathering.arrivals, Arrival::sinceMillis),
          gathering.missing());
    }
  }

  private void review() {
    replacements.review();
    List.copyOf(open.values()).forEach(this::advance);
  }

  /** Ends a gathering if it can, and returns whether it has. */
  private boolean advance(Gathering gathering) {
    for (Arrival arrival : List.copyOf(gathering.arrivals.values())) {
      RankState rank = arrival.request().rank;
      if (!rank.survives()) {
        gathering.arrivals.remove(rank.worldRank);
        arrival.request().fail(rank.ended ? rank.refusal() : leftOut(rank));
      }
    }
    Optional<Meeting> shrink =
        gathering.job.groups.values().stream()
            .filter(group -> group.membership.getRestorable())
            .flatMap(group -> Meeting.toShrink(group).stream())
            .findFirst();
    if (gathering.arrivals.isEmpty()) {
      gathering.end();
    } else if (shrink.isPresent()) {
      FailureException clash =
          Refusals.mismatch(
              "%s: rank %s called restore(), but rank %s called shrink()",
              gathering.job, gathering.arrivals.firstKey(), shrink.get().anyCaller().worldRank);
      shrink.get().disperse(clash);
      gathering.end().forEach(request -> request.fail(clash));
    } else if (gathering.missing().isEmpty()) {
      conclude(gathering);
    }
    return !open.containsKey(gathering.job);
  }

  private static FailureException leftOut(RankState rank) {
    return Refusals.rankFailed(
        List.of(rank.worldRank), "%s: rank %s was left out by a shrink", rank.job, rank.worldRank);
  }

  private void conclude(Gathering gathering) {
    JobState job = gathering.job;
    List<Request> survivors = gathering.end();
    try {
      context.limits().checkGroups(job + ": restore()", job.groups.size() + 1);
    } catch (FailureException refusal) {
      survivors.forEach(request -> request.fail(refusal));
      return;
    }
    Map<Integer, Replacements.Candidate> newcomers = new TreeMap<>(replacements.ready(job));
    List<GroupState.Entrant> entrants = new ArrayList<>();
    for (RankState rank : List.copyOf(job.ranks.values())) {
      Arrival arrival = gathering.arrivals.get(rank.worldRank);
      if (arrival != null) {
        WorkerInfo worker = requireNonNull(registry.find(rank.workerId)).info;
        entrants.add(new GroupState.Entrant(rank, worker, arrival.mailbox()));
      } else {
        JoinRequest join = requireNonNull(newcomers.get(rank.worldRank)).request;
        WorkerInfo worker = registry.workerOf(join).info;
        RankState next = jobs.replace(rank, RankState.describe(join, worker));
        entrants.add(new GroupState.Entrant(next, worker, join.getMailbox()));
      }
    }
    GroupState group = GroupState.create(context, job, "restored", true, entrants);
    survivors.forEach(request -> request.answer(StoredAnswer.newBuilder().setGroupId(group.id())));
    newcomers.forEach(
        (worldRank, candidate) -> {
          RankState rank = group.member(worldRank);
          rank.entryGroupId = group.id();
          rank.save(context.journal());
          candidate.end().send(group.membership);
        });
    List<Integer> replaced = List.copyOf(newcomers.keySet());
    String how =
        replaced.isEmpty()
            ? "with the same ranks"
            : "with a replacement for " + Refusals.ranks(replaced);
    LogContext.about(job.name, replaced, () -> LOG.info("{} is restored, {}", job, how));
  }

  private void expire(Gathering gathering) {
    if (advance(gathering)) {
      return;
    }
    JobState job = gathering.job;
    List<Integer> missing = gathering.missing();
    List<Integer> vacant = new ArrayList<>();
    List<Integer> absent = new ArrayList<>();
    for (int worldRank : missing) {
      RankState rank = requireNonNull(job.ranks.get(worldRank));
      (rank.survives() ? absent : vacant).add(worldRank);
      if (rank.survives() && !gathering.arrivals.containsKey(worldRank)) {
        rank.missedRestores++;
        rank.save(context.journal());
      }
    }
    List<String> reasons = new ArrayList<>();
    if (!vacant.isEmpty()) {
      reasons.add("no replacement joined for " + Refusals.ranks(vacant));
    }
    if (!absent.isEmpty()) {
      reasons.add(Refusals.ranks(absent) + " did not call it");
    }
    FailureException timeout =
        Refusals.timeout(
            missing,
            "%s: restore() timed out after %s: %s",
            job,
            Refusals.duration(gathering.timeoutMillis),
            String.join(", and ", reasons));
    job.restoreFailure = timeout.failure();
    job.save(context.journal());
    gathering.end().forEach(request -> request.fail(timeout));
  }
}
