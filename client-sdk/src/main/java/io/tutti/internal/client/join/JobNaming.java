package io.tutti.internal.client.join;

import io.tutti.internal.client.control.CoordinatorClient;
import io.tutti.internal.client.session.RankSession.Identity;
import io.tutti.internal.proto.ClusterStatus;
import java.time.Duration;
import java.util.Comparator;
import java.util.Optional;

/**
 * Adds the master's host to the name of a job that has only its port, which many launches share.
 *
 * <p>Nodes spell that host as they like, and only rank 0 knows all of its addresses. So rank 0
 * lists them in the name, and the others look for that name among the coordinator's jobs.
 */
record JobNaming(Identity identity, MasterHost master) {

  /** Returns the identity with its job's whole name, for which all but rank 0 may have to wait. */
  Identity settle(CoordinatorClient coordinator, Duration contactTimeout, Duration timeout) {
    String name =
        identity.rank() == 0
            // A live job of this master keeps its name, so that a restart or a clash is noticed.
            ? find(coordinator.reach(contactTimeout)).orElseGet(() -> prefix() + master.label())
            : RankZeroWait.until(
                () -> find(coordinator.reach(contactTimeout)),
                identity,
                () ->
                    ("on the coordinator at %s, from host %s (MASTER_ADDR). If it is there, set one"
                            + " TUTTI_JOB on every rank")
                        .formatted(coordinator.address(), master.spelling()),
                timeout);
    return identity.inJob(name);
  }

  private Optional<String> find(ClusterStatus status) {
    return status.getJobsList().stream()
        .filter(job -> job.getName().startsWith(prefix()))
        .filter(job -> master.answersTo(job.getName().substring(prefix().length())))
        .max(Comparator.comparing(job -> job.getState().equals("forming")))
        .map(ClusterStatus.Job::getName);
  }

  private String prefix() {
    return identity.job() + "@";
  }
}
