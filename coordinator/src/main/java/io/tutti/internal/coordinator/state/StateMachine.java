package io.tutti.internal.coordinator.state;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;

import com.google.common.base.Ascii;
import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.proto.CancelRequest;
import io.tutti.internal.proto.CancelResponse;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.DrainRequest;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.GetStatusRequest;
import io.tutti.internal.proto.JoinRequest;
import io.tutti.internal.proto.LeaveRequest;
import io.tutti.internal.proto.LeaveResponse;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.PlaceRequest;
import io.tutti.internal.proto.PlaceResponse;
import io.tutti.internal.proto.ReportFailureRequest;
import io.tutti.internal.proto.ReportFailureResponse;
import io.tutti.internal.proto.Stall;
import io.tutti.internal.proto.WorkerNotice;
import io.tutti.internal.proto.WorkerReport;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The coordinator's rules, for one thread. A method answers through its reply, at once or later, or
 * refuses by throwing. Every change goes to the context's journal.
 */
public final class StateMachine {
  private static final int MAX_REASON_CHARS = 2000;
  private static final int MAX_EARLY_DEPARTURES = 4096;

  public final RankCalls calls;
  private final MachineContext context;
  private final Registry registry;
  private final Placer placer;
  private final Jobs jobs;
  private final Admission admission;
  private final Restorations restorations;
  private final long startTime;
  private final Set<Reply<Boolean>> awaitingIdle = new LinkedHashSet<>();

  /** Why ranks ended that no attempt holds, by id: their Join may still be on its way. */
  private final Cache<Long, String> earlyDepartures =
      CacheBuilder.newBuilder().concurrencyLevel(1).maximumSize(MAX_EARLY_DEPARTURES).build();

  StateMachine(MachineContext context, Records records) {
    this.context = context;
    registry = new Registry(context, this::end);
    placer = new Placer(context, registry);
    jobs = new Jobs(context, registry);
    admission = new Admission(context, registry, jobs);
    restorations = new Restorations(context, registry, jobs, admission);
    calls = new RankCalls(context, jobs, restorations);
    startTime = context.calendar().millis();
    registry.restore(records);
    jobs.restore(records);
  }

  void report(WorkerStream stream, WorkerReport report) {
    if (report.hasRegistration()) {
      registry.register(stream, report.getRegistration());
      restorations.reviewSoon();
    }
    Registry.Worker worker = registry.heard(stream, report);
    WorkerNotice.Builder notice =
        WorkerNotice.newBuilder()
            .addAllFailures(jobs.failuresAround(report.getRegistration().getRankIdsList()));
    for (WorkerReport.Wait wait : report.getWaitsList()) {
      RankState waiter = jobs.rank(wait.getRankId());
      if (waiter != null) {
        waiter.job.stragglers.add(waiter.worldRank, wait);
      }
    }
    report.getUnreceivedList().forEach(jobs::noteUnreceived);
    for (WorkerReport.Departure departure : report.getDeparturesList()) {
      if (departure.hasTrouble()) {
        noteTrouble(departure.getRankId(), departure.getTrouble());
      }
      depart(departure.getRankId(), departure.getFailure());
      notice.addAcknowledged(departure.getRankId());
    }
    registry.send(worker.info.getId(), notice);
  }

  void disconnected(WorkerStream stream) {
    registry.disconnected(stream);
  }

  public void place(PlaceRequest request, Reply<PlaceResponse> reply) {
    placer.place(request, reply);
  }

  public void join(JoinRequest request, Reply<Membership> reply) {
    context.limits().checkJoin(request);
    String departure = earlyDepartures.getIfPresent(request.getRankId());
    if (departure != null) {
      throw Admission.departure(request, departure);
    } else if (request.getReplacement() && !admission.knows(request.getRankId())) {
      restorations.replacements.join(request, reply);
      return;
    }
    admission.join(request, reply);
    // A higher attempt may have ended running ranks.
    restorations.reviewSoon();
    notifyIfIdle();
  }

  public void leave(LeaveRequest request, Reply<LeaveResponse> reply) {
    depart(request.getRankId(), request.getFailure());
    reply.send(LeaveResponse.getDefaultInstance());
  }

  public void reportFailure(ReportFailureRequest request, Reply<ReportFailureResponse> reply) {
    noteTrouble(request.getRankId(), request.getTrouble());
    reply.send(ReportFailureResponse.getDefaultInstance());
  }

  public void cancel(CancelRequest request, Reply<CancelResponse> reply) {
    context.limits().checkName("the job's name", request.getJob());
    List<JobState> attempts =
        jobs.active().stream().filter(job -> job.name.equals(request.getJob())).toList();
    if (attempts.isEmpty()) {
      JobState ended = jobs.latest(request.getJob());
      throw ended == null
          ? Refusals.other("no job is named \"%s\"; `tutti status` lists them", request.getJob())
          : Refusals.other("%s has ended already, as %s", ended, ended.state());
    }
    String reason =
        brief(
            "the job was cancelled"
                + (request.getReason().isBlank() ? "" : ": " + request.getReason()));
    int count = 0;
    for (JobState job : attempts) {
      List<RankState> ranks = job.ranks.values().stream().filter(rank -> !rank.ended).toList();
      count += ranks.size();
      job.cancellation = reason;
      if (job.isForming()) {
        admission.refuse(
            job, Refusals.rankFailed(List.copyOf(job.ranks.keySet()), "%s: %s", job, reason));
      } else {
        end(ranks, reason);
      }
    }
    notifyIfIdle();
    reply.send(CancelResponse.newBuilder().setRanks(count).build());
  }

  public void drain(DrainRequest request, Reply<ClusterStatus.Worker> reply) {
    reply.send(registry.drain(request));
  }

  public void status(GetStatusRequest request, Reply<ClusterStatus> reply) {
    if (request.getBrief()) {
      ClusterStatus.Builder status = ClusterStatus.newBuilder();
      jobs.active().forEach(job -> status.addJobs(job.briefStatus()));
      reply.send(status.build());
    } else {
      reply.send(status());
    }
  }

  public ClusterStatus status() {
    ClusterStatus.Builder status =
        ClusterStatus.newBuilder()
            .setTime(context.calendar().millis())
            .setStartTime(startTime)
            .addAllLostWorkers(registry.lost.recent());
    ListMultimap<Long, Stall> stalls = ArrayListMultimap.create();
    Map<String, Long> memoryBytes = new HashMap<>();
    for (Registry.Worker worker : registry.workers()) {
      ClusterStatus.Worker described = worker.status();
      status.addWorkers(described);
      described
          .getJobMemoryBytesMap()
          .forEach((job, bytes) -> memoryBytes.merge(job, bytes, Long::sum));
      worker.stalls().forEach(stall -> stalls.put(stall.getAttemptId(), stall));
    }
    for (JobState job : jobs.active()) {
      ClusterStatus.Job.Builder described =
          job.status()
              .setMemoryBytes(memoryBytes.getOrDefault(job.name, 0L))
              .setWaitingReplacements(restorations.replacements.ready(job).size());
      holdups(job, stalls.get(job.id)).addTo(described);
      status.addJobs(described);
    }
    jobs.archive.addTo(status);
    return status.build();
  }

  private Holdups holdups(JobState job, List<Stall> reported) {
    Holdups holdups = new Holdups(job.id, context.timers().nowMillis());
    if (job.isForming()) {
      admission.reportStalls(job, holdups);
    }
    restorations.reportStalls(job, holdups);
    job.groups.values().forEach(g -> g.meetings.values().forEach(m -> m.reportStalls(holdups)));
    reported.forEach(holdups::add);
    job.store.reportStalls(holdups);
    return holdups;
  }

  public Census census() {
    return new Census(
        registry.workers().stream().map(Registry.Worker::status).toList(),
        registry.lost.recent().size(),
        jobs.active().stream().map(JobState::state).toList(),
        jobs.active().stream().mapToLong(job -> job.runningRanks).sum(),
        jobs.active().stream().mapToLong(job -> job.groups.size()).sum(),
        jobs.active().stream().mapToLong(job -> job.store.bytes()).sum());
  }

  /** Tells whether no job has a running rank. */
  public boolean isIdle() {
    return jobs.active().stream().allMatch(JobState::isForming);
  }

  public void whenIdle(Reply<Boolean> reply) {
    awaitingIdle.add(reply);
    reply.onCancel(() -> awaitingIdle.remove(reply));
    notifyIfIdle();
  }

  private static String brief(String reason) {
    return Ascii.truncate(reason, MAX_REASON_CHARS, "...");
  }

  private void noteTrouble(long rankId, Failure trouble) {
    RankState rank = jobs.rank(rankId);
    if (rank != null) {
      // Of the ranks that it blames, only whether it is among them matters here.
      Failure.Builder kept =
          trouble.toBuilder().setMessage(brief(trouble.getMessage())).clearRanks();
      jobs.noteTrouble(rank, (rank.isEcho(trouble) ? kept : kept.addRanks(rank.worldRank)).build());
    }
  }

  private void depart(long rankId, String failure) {
    String reason = brief(failure);
    RankState rank = jobs.rank(rankId);
    if (rank == null || rank.job.isForming()) {
      admission.depart(rankId, reason);
      restorations.replacements.depart(rankId, reason);
      if (jobs.rank(rankId) == null) {
        earlyDepartures.asMap().putIfAbsent(rankId, reason);
      }
    } else if (!rank.ended) {
      end(List.of(rank), reason);
    }
  }

  private void end(List<RankState> ranks, String failure) {
    List<RankState> running = new ArrayList<>();
    for (RankState rank : ranks) {
      if (rank.job.isForming()) {
        depart(rank.id, failure);
      } else if (!rank.ended) {
        running.add(rank);
      }
    }
    running.stream()
        .collect(groupingBy(rank -> rank.job, LinkedHashMap::new, toList()))
        .forEach((job, leavers) -> jobs.end(job, leavers, failure));
    admission.reviewContenders();
    restorations.reviewSoon();
    notifyIfIdle();
  }

  private void notifyIfIdle() {
    if (!awaitingIdle.isEmpty() && isIdle()) {
      awaitingIdle.forEach(reply -> reply.send(true));
      awaitingIdle.clear();
    }
  }
}
