package io.tutti.internal.cli;

import static java.util.stream.Collectors.toSet;

import io.tutti.internal.client.control.CoordinatorClient;
import io.tutti.internal.launch.Ranks;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.JobStatus;
import io.tutti.internal.rpc.Security;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** Tells a launcher when its job has ended, as by a cancel, so that it starts no copy in vain. */
final class JobWatch {
  private final HostPort address;
  private final Security security;
  private final String job;

  /** Runs of the same name from before this launch. */
  private final Set<Long> earlier;

  JobWatch(HostPort address, Security security, String job) {
    this.address = address;
    this.security = security;
    this.job = job;
    earlier = runs().orElse(Stream.empty()).map(ClusterStatus.Job::getAttemptId).collect(toSet());
  }

  /** A coordinator that is away may well have the job, so that counts as running. */
  Ranks.Stage stage() {
    return runs()
        .map(
            runs ->
                runs.filter(run -> !earlier.contains(run.getAttemptId()) && !failedToForm(run))
                    .toList())
        .map(
            own ->
                own.isEmpty()
                    ? Ranks.Stage.NOT_BEGUN
                    : own.stream().allMatch(JobStatus::hasEnded)
                        ? Ranks.Stage.ENDED
                        : Ranks.Stage.BEGUN)
        .orElse(Ranks.Stage.BEGUN);
  }

  private Optional<Stream<ClusterStatus.Job>> runs() {
    try (CoordinatorClient coordinator = new CoordinatorClient(address, security, false)) {
      return coordinator
          .probe()
          .map(status -> status.getJobsList().stream().filter(run -> run.getName().equals(job)));
    }
  }

  private static boolean failedToForm(ClusterStatus.Job run) {
    return run.getState().equals("failed") && run.getRanksCount() < run.getSize();
  }
}
