package io.tutti.internal.coordinator.state;

import static io.tutti.internal.coordinator.state.Refusals.who;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.HashBasedTable;
import com.google.common.collect.Maps;
import com.google.common.collect.Table;
import io.tutti.internal.proto.JoinRequest;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.ProcessInfo;
import io.tutti.internal.rpc.FailureException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The processes that wait in Join to take the places of ranks that have ended. They are not stored:
 * after a restart they send their requests again.
 */
final class Replacements {
  private static final long POLL_MILLIS = 100;

  /** One such Join. */
  final class Candidate {
    final JoinRequest request;
    private final long sinceMillis = context.timers().nowMillis();
    private final Timers.Timer timer = context.timers().create(() -> consider(this));
    private Reply<Membership> reply;

    /** The job whose vacant place it holds, once it does. */
    private @Nullable JobState job;

    private Candidate(JoinRequest request, Reply<Membership> reply) {
      this.request = request;
      this.reply = reply;
    }

    /** Stops waiting, and returns whom to answer. */
    Reply<Membership> end() {
      timer.cancel();
      byId.remove(request.getRankId());
      if (job != null) {
        holders.remove(job, request.getRank());
      }
      return reply;
    }
  }

  private final MachineContext context;
  private final Registry registry;
  private final Jobs jobs;
  private final Admission admission;
  private final Runnable onReady;
  private final Map<Long, Candidate> byId = new LinkedHashMap<>();
  private final Table<JobState, Integer, Candidate> holders = HashBasedTable.create();

  /** Takes what to tell when one has taken hold of a vacant place. */
  Replacements(
      MachineContext context, Registry registry, Jobs jobs, Admission admission, Runnable onReady) {
    this.context = context;
    this.registry = registry;
    this.jobs = jobs;
    this.admission = admission;
    this.onReady = onReady;
  }

  void join(JoinRequest request, Reply<Membership> reply) {
    long rankId = request.getRankId();
    reply.onCancel(() -> withdraw(rankId, unused -> new RetryException("the call was cancelled")));
    Candidate candidate = byId.get(rankId);
    if (candidate != null) {
      candidate.reply.supersede();
      candidate.reply = reply;
    } else {
      candidate = new Candidate(request, reply);
      byId.put(rankId, candidate);
      consider(candidate);
    }
  }

  /** Ends a rank if it waits here, so that another process may take its place. */
  void depart(long rankId, String failure) {
    withdraw(rankId, request -> Admission.departure(request, failure));
  }

  /** Looks again at each, since ranks, jobs or workers may have ended. */
  void review() {
    List.copyOf(byId.values()).forEach(this::consider);
  }

  /** Returns those that a restore could take in now, by world rank. */
  Map<Integer, Candidate> ready(JobState job) {
    return Maps.filterValues(
        holders.row(job), each -> registry.isConnected(each.request.getWorkerId()));
  }

  private void withdraw(long rankId, Function<JoinRequest, RuntimeException> cause) {
    Candidate candidate = byId.get(rankId);
    if (candidate != null) {
      candidate.end().fail(cause.apply(candidate.request));
    }
  }

  private void consider(Candidate candidate) {
    JoinRequest request = candidate.request;
    long waitedMillis = context.timers().nowMillis() - candidate.sinceMillis;
    try {
      registry.workerOf(request);
      JobState job = candidate.job != null ? candidate.job : jobs.latest(request.getJob());
      if (job == null || job.hasEnded()) {
        holdBack(candidate, waitedMillis, candidate.job == null, notRunning(request, job));
        return;
      }
      checkFits(request, job);
      if (job.isForming()) {
        // Its predecessor ended before the job began, so there is nothing to take over.
        admission.join(request, candidate.end());
      } else if (candidate.job != null || takePlace(candidate, job, waitedMillis)) {
        if (waitedMillis >= request.getTimeoutMillis()) {
          throw notRestored(request, job);
        }
        candidate.timer.set(request.getTimeoutMillis() - waitedMillis);
      }
    } catch (FailureException refusal) {
      candidate.end().fail(refusal);
    }
  }

  private boolean takePlace(Candidate candidate, JobState job, long waitedMillis) {
    JoinRequest request = candidate.request;
    RankState present = requireNonNull(job.ranks.get(request.getRank()));
    Candidate rival = holders.get(job, request.getRank());
    if (!present.survives() && rival == null) {
      candidate.job = job;
      holders.put(job, request.getRank(), candidate);
      onReady.run();
      return true;
    }
    long workerId = rival == null ? present.workerId : rival.request.getWorkerId();
    ProcessInfo process = rival == null ? present.process : rival.request.getProcess();
    FailureException refusal =
        Refusals.other(
            "%s cannot be replaced: %s, as process %s on %s",
            who(request),
            rival == null ? "it is still running" : "another replacement waits already",
            process.getPid(),
            process.getHost());
    // While a worker is out of touch, nobody knows whether its ranks live.
    boolean inDoubt = !registry.isConnected(workerId) && waitedMillis < request.getTimeoutMillis();
    holdBack(candidate, inDoubt ? 0 : waitedMillis, true, refusal);
    return false;
  }

  /** Refuses only after a moment, since a replacement may outrun the news that it is needed. */
  private static void holdBack(
      Candidate candidate, long waitedMillis, boolean mayChange, FailureException refusal) {
    if (!mayChange || waitedMillis >= Admission.CONTEST_MILLIS) {
      throw refusal;
    }
    candidate.timer.set(POLL_MILLIS);
  }

  private static void checkFits(JoinRequest request, JobState job) {
    if (request.getSize() != job.size) {
      throw Refusals.mismatch(
          "%s cannot be replaced with a world size of %s: the job's is %s",
          who(request), request.getSize(), job.size);
    } else if (request.getAttempt() != job.attempt) {
      throw Refusals.other(
          "%s cannot be replaced in attempt %s: the job is in attempt %s (TUTTI_ATTEMPT)",
          who(request), request.getAttempt(), job.attempt);
    }
  }

  private static FailureException notRunning(JoinRequest request, @Nullable JobState ended) {
    String fate =
        ended == null
            ? "no job of that name is running"
            : "the job has ended"
                + new Incidents(ended)
                    .cause()
                    .map(cause -> " (" + cause.getCause() + ")")
                    .orElse("");
    return Refusals.other(
        "%s cannot be replaced: %s. To start anew, unset TUTTI_REPLACEMENT", who(request), fate);
  }

  private static FailureException notRestored(JoinRequest request, JobState job) {
    return Refusals.timeout(
        job.ranks.values().stream()
            .filter(RankState::survives)
            .map(rank -> rank.worldRank)
            .toList(),
        "%s: no restore() by the survivors took its replacement in within %s",
        who(request),
        Refusals.duration(request.getTimeoutMillis()));
  }
}
