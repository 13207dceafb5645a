package io.tutti.internal.cli;

import static java.util.stream.Collectors.toSet;

import io.tutti.internal.client.control.CoordinatorClient;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.JobStatus;
import io.tutti.internal.rpc.Security;
import java.util.List;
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
    earlier = runs().map(ClusterStatus.Job::getAttemptId).collect(toSet());
  }

  /** Returns true unless the job is known to have ended. It may not have begun yet. */
  boolean isOpen() {
    List<ClusterStatus.Job> own =
        runs().filter(run -> !earlier.contains(run.getAttemptId())).toList();
    return own.isEmpty() || !own.stream().allMatch(JobStatus::hasEnded);
  }

  private Stream<ClusterStatus.Job> runs() {
    try (CoordinatorClient coordinator = new CoordinatorClient(address, security, false)) {
      return coordinator.probe().stream()
          .flatMap(status -> status.getJobsList().stream())
          .filter(run -> run.getName().equals(job));
    }
  }
}
