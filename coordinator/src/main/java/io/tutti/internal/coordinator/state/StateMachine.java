package io.tutti.internal.coordinator.state;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;

import com.google.common.base.Ascii;
import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.JoinRequest;
import io.tutti.internal.proto.LeaveRequest;
import io.tutti.internal.proto.LeaveResponse;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.PlaceRequest;
import io.tutti.internal.proto.PlaceResponse;
import io.tutti.internal.proto.WorkerNotice;
import io.tutti.internal.proto.WorkerReport;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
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
    calls = new RankCalls(context, jobs);
    registry.restore(records);
    jobs.restore(records);
  }

  void report(WorkerStream stream, WorkerReport report) {
    if (report.hasRegistration()) {
      registry.register(stream, report.getRegistration());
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
    for (WorkerReport.Departure departure : report.getDeparturesList()) {
      depart(departure.getRankId(), departure.getFailure());
      notice.addAcknowledged(departure.getRankId());
    }
    registry.send(worker.info.getId(), notice);
  }

  void disconnected(WorkerStream stream) {
    registry.disconnected(stream);
  }

  public void place(PlaceRequest request, Reply<PlaceResponse> reply) {
    reply.send(placer.place(request));
  }

  public void join(JoinRequest request, Reply<Membership> reply) {
    String departure = earlyDepartures.getIfPresent(request.getRankId());
    if (departure != null) {
      throw Admission.departure(request, departure);
    }
    admission.join(request, reply);
    // A higher attempt may have ended the last running rank.
    notifyIfIdle();
  }

  public void leave(LeaveRequest request, Reply<LeaveResponse> reply) {
    depart(request.getRankId(), request.getFailure());
    reply.send(LeaveResponse.getDefaultInstance());
  }

  public ClusterStatus status() {
    ClusterStatus.Builder status = ClusterStatus.newBuilder();
    for (Registry.Worker worker : registry.workers()) {
      status.addWorkers(worker.status()).addAllStalls(worker.stalls());
    }
    Stalls stalls = new Stalls(context.timers().nowMillis());
    for (JobState job : jobs.active()) {
      status.addJobs(job.status());
      if (job.isForming()) {
        admission.reportStalls(job, stalls);
      }
      job.groups.values().forEach(g -> g.meetings.values().forEach(m -> m.reportStalls(stalls)));
      job.store.reportStalls(stalls);
    }
    jobs.recentlyEnded().forEach(job -> status.addJobs(job.status()));
    return status.addAllStalls(stalls.toList()).build();
  }

  public Census census() {
    return new Census(
        registry.workers().stream().map(Registry.Worker::status).toList(),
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

  private void depart(long rankId, String failure) {
    String reason = Ascii.truncate(failure, MAX_REASON_CHARS, "...");
    RankState rank = jobs.rank(rankId);
    if (rank == null || rank.job.isForming()) {
      admission.depart(rankId, reason);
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
    notifyIfIdle();
  }

  private void notifyIfIdle() {
    if (!awaitingIdle.isEmpty() && isIdle()) {
      awaitingIdle.forEach(reply -> reply.send(true));
      awaitingIdle.clear();
    }
  }
}
