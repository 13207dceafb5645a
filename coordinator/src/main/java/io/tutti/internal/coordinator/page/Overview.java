package io.tutti.internal.coordinator.page;

import static java.util.Comparator.comparing;
import static java.util.Comparator.comparingInt;
import static java.util.Comparator.comparingLong;

import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.ProcessInfo;
import io.tutti.internal.proto.WorkerMetrics;
import io.tutti.internal.rpc.JobStatus;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Stalls;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What the status page shows, which it receives as JSON. States and counts are taken before any
 * list is cut, and each cut list has its whole length.
 */
record Overview(
    String version,
    long time,
    long startTime,
    Counts counts,
    Cut<Failure> failures,
    Cut<Wait> waits,
    Cut<Suspect> suspects,
    Cut<Job> jobs,
    List<Worker> workers,
    List<LostWorker> lostWorkers) {
  private static final int MOST_ROWS = 20;
  private static final int MOST_JOBS = 100;
  private static final int MOST_FAILURES = 300;
  private static final int MOST_RANKS_OF_A_JOB = 128;
  private static final int MOST_RANKS_IN_A_ROW = 16;
  private static final int MOST_JOBS_OF_A_WORKER = 4;

  /** For this long, the header warns of a job that has failed. */
  private static final long FRESH_MILLIS = Duration.ofMinutes(10).toMillis();

  record Cut<T>(List<T> shown, int total) {
    static <T> Cut<T> of(Stream<T> stream, int most) {
      List<T> all = stream.toList();
      return new Cut<>(all.subList(0, Math.min(most, all.size())), all.size());
    }
  }

  record Counts(long running, long degraded, long stalled, long failed, long stragglers) {}

  /** One run of a job. */
  record Run(String name, String id, int attempt) {
    static Run of(ClusterStatus.Job job) {
      return new Run(job.getName(), JobStatus.id(job), job.getAttempt());
    }
  }

  record Failure(Run job, long time, String outcome, String cause) {}

  record Wait(
      Run job, String group, String call, Cut<Integer> ranks, Cut<Integer> awaited, long millis) {}

  /** A rank that is late, slow, or one of several that wait for each other. */
  record Suspect(
      Run job, int rank, String worker, String host, long pid, String finding, boolean past) {}

  record Job(
      Run job,
      String state,
      long startTime,
      long endTime,
      String user,
      Cut<String> hosts,
      long memoryBytes,
      Cut<Rank> ranks) {}

  record Rank(
      int rank, String state, boolean late, int life, String worker, String host, long pid) {}

  /** The totals are null unless they are current. */
  record Worker(
      String name,
      String state,
      String address,
      int ranks,
      @Nullable Long calls,
      @Nullable Long bytes,
      Map<String, Long> errors,
      Map<String, Long> memoryBytes,
      Map<String, Long> memoryLimitBytes,
      Cut<Holding> jobs) {}

  record Holding(String job, long bytes) {}

  record LostWorker(String name, String address, long time, String cause) {}

  static Overview of(ClusterStatus status) {
    List<ClusterStatus.Job> jobs =
        status.getJobsList().stream()
            .sorted(
                comparingInt(Overview::urgency)
                    .thenComparingLong(job -> -Math.max(job.getStartTime(), job.getEndTime())))
            .toList();
    return new Overview(
        Protocol.release(),
        status.getTime(),
        status.getStartTime(),
        counts(jobs, status.getTime()),
        Cut.of(JobStatus.troubles(jobs).stream().map(Overview::failure), MOST_FAILURES),
        Cut.of(
            jobs.stream().flatMap(Overview::waits).sorted(comparingLong(Wait::millis).reversed()),
            MOST_ROWS),
        Cut.of(jobs.stream().flatMap(Overview::suspects), MOST_ROWS),
        Cut.of(jobs.stream().filter(job -> job.getRanksCount() > 0).map(Overview::job), MOST_JOBS),
        status.getWorkersList().stream().map(Overview::worker).toList(),
        status.getLostWorkersList().stream()
            .map(
                lost ->
                    new LostWorker(
                        lost.getInfo().getName(),
                        lost.getInfo().getDataAddress(),
                        lost.getTime(),
                        lost.getCause()))
            .toList());
  }

  private static int urgency(ClusterStatus.Job job) {
    return JobStatus.hasEnded(job) ? 2 : state(job).matches("degraded|stalled") ? 0 : 1;
  }

  private static String state(ClusterStatus.Job job) {
    return job.getState().equals("running") && job.getStallsCount() > 0
        ? "stalled"
        : job.getState();
  }

  private static Counts counts(List<ClusterStatus.Job> jobs, long time) {
    return new Counts(
        jobs.stream().filter(job -> job.getState().matches("running|degraded")).count(),
        jobs.stream().filter(job -> job.getState().equals("degraded")).count(),
        jobs.stream().filter(job -> job.getStallsCount() > 0).count(),
        jobs.stream()
            .filter(
                job -> job.getState().equals("failed") && time - job.getEndTime() < FRESH_MILLIS)
            .count(),
        jobs.stream()
            .filter(job -> job.getStallsCount() == 0)
            .flatMap(job -> job.getRanksList().stream())
            .filter(rank -> rank.getStraggles().equals("now"))
            .count());
  }

  private static Failure failure(JobStatus.Trouble trouble) {
    return new Failure(Run.of(trouble.job()), trouble.time(), trouble.outcome(), trouble.cause());
  }

  private static Stream<Wait> waits(ClusterStatus.Job job) {
    return job.getStallsList().stream()
        .map(
            stall ->
                new Wait(
                    Run.of(job),
                    stall.getGroup(),
                    JobStatus.call(stall),
                    Cut.of(stall.getWaitedMillisMap().keySet().stream(), MOST_RANKS_IN_A_ROW),
                    Cut.of(stall.getWaitingForList().stream(), MOST_RANKS_IN_A_ROW),
                    Stalls.longestMillis(stall)));
  }

  private static Stream<Suspect> suspects(ClusterStatus.Job job) {
    return JobStatus.findings(job).entrySet().stream()
        .map(
            found -> {
              ClusterStatus.Rank rank = found.getKey();
              ProcessInfo process = rank.getProcess();
              boolean past = job.getStallsCount() == 0 && rank.getStraggles().equals("earlier");
              return new Suspect(
                  Run.of(job),
                  rank.getRank(),
                  rank.getWorker(),
                  process.getHost(),
                  process.getPid(),
                  found.getValue(),
                  past);
            });
  }

  private static Job job(ClusterStatus.Job job) {
    Set<Integer> late = Set.copyOf(job.getLateRanksList());
    // Those that need attention survive the cut.
    List<Rank> ranks =
        job.getRanksList().stream()
            .map(
                rank ->
                    new Rank(
                        rank.getRank(),
                        rank.getState(),
                        job.getStallsCount() > 0
                            ? late.contains(rank.getRank())
                            : rank.getStraggles().equals("now"),
                        rank.getLife(),
                        rank.getWorker(),
                        rank.getProcess().getHost(),
                        rank.getProcess().getPid()))
            .sorted(comparing(rank -> !rank.late() && !rank.state().equals("failed")))
            .limit(MOST_RANKS_OF_A_JOB)
            .sorted(comparingInt(Rank::rank))
            .toList();
    return new Job(
        Run.of(job),
        state(job),
        job.getStartTime(),
        job.getEndTime(),
        job.getUser(),
        new Cut<>(job.getHostsList(), job.getHostCount()),
        job.getMemoryBytes(),
        new Cut<>(ranks, job.getSize()));
  }

  private static Worker worker(ClusterStatus.Worker worker) {
    WorkerMetrics metrics = worker.getMetrics();
    List<WorkerMetrics.Operation> operations = metrics.getOperationsList();
    boolean current = !worker.getState().equals("disconnected");
    return new Worker(
        worker.getInfo().getName(),
        worker.getState(),
        worker.getInfo().getDataAddress(),
        metrics.getRanks(),
        current ? operations.stream().mapToLong(WorkerMetrics.Operation::getCalls).sum() : null,
        current ? operations.stream().mapToLong(WorkerMetrics.Operation::getBytes).sum() : null,
        metrics.getErrorsMap(),
        metrics.getMemoryBytesMap(),
        metrics.getMemoryLimitBytesMap(),
        Cut.of(
            worker.getJobMemoryBytesMap().entrySet().stream()
                .map(each -> new Holding(each.getKey(), each.getValue()))
                .sorted(comparingLong(Holding::bytes).reversed()),
            MOST_JOBS_OF_A_WORKER));
  }
}
