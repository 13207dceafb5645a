package io.tutti.internal.client.join;

import io.tutti.internal.client.control.Cleanup;
import io.tutti.internal.client.control.CoordinatorClient;
import io.tutti.OperationTimeoutException;
import io.tutti.TuttiException;
import io.tutti.internal.client.join.JoinSettings.Master;
import io.tutti.internal.client.join.JoinSettings.Meeting;
import io.tutti.internal.client.join.JoinSettings.Published;
import io.tutti.internal.client.session.RankSession.Identity;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Security;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Looks for the coordinator that this run's rank 0 embeds.
 *
 * <p>An address proves nothing: an earlier run's coordinator may linger there, and a stale note's
 * port may have a new owner. So a note also names rank 0's worker, whose id is random, and a
 * coordinator that has already seen this rank end is passed over.
 */
record RankZeroSearch(Identity identity, Security security) {
  private static final Logger logger = LoggerFactory.getLogger(RankZeroSearch.class);
  private static final Pattern NOTE = Pattern.compile("(\\S+) ([0-9a-f]{16})\\s*");
  private static final long FIRST_PAUSE_MILLIS = 20;
  private static final long LONGEST_PAUSE_MILLIS = 500;
  private static final Duration QUIET = Duration.ofSeconds(15);

  /** Returns what rank 0 publishes. */
  static String note(HostPort coordinator, WorkerInfo ownWorker) {
    return "%s %016x\n".formatted(coordinator, ownWorker.getId());
  }

  /** Waits for rank 0, and returns a connection to its coordinator. */
  CoordinatorClient await(Meeting meeting, Duration timeout) {
    long start = System.nanoTime();
    boolean warned = false;
    for (long pause = FIRST_PAUSE_MILLIS; ; pause = Math.min(pause * 5 / 4, LONGEST_PAUSE_MILLIS)) {
      Optional<CoordinatorClient> found =
          meeting instanceof Published published
              ? follow(published.rendezvous())
              : connect(((Master) meeting).address(), status -> true);
      if (found.isPresent()) {
        return found.get();
      }
      long waited = System.nanoTime() - start;
      if (waited >= timeout.toNanos()) {
        throw new OperationTimeoutException(absence(meeting, "timed out waiting"), List.of(0));
      } else if (!warned && waited > QUIET.toNanos()) {
        warned = true;
        logger.warn("{}", absence(meeting, "is still waiting"));
      }
      try {
        Thread.sleep(pause);
      } catch (InterruptedException e) {
        throw CoordinatorClient.interrupted("joining job \"" + identity.job() + "\"", e);
      }
    }
  }

  /** Keeps a second rank 0 from luring a live job's ranks away. */
  void refuseSecondRankZero(RendezvousPoint rendezvous) {
    Optional<CoordinatorClient> rival = follow(rendezvous);
    if (rival.isPresent()) {
      rival.get().close();
      throw new TuttiException(
          ("two processes are rank 0 of job \"%s\": the other is at %s, as published in %s."
                  + " Correct RANK, or set another TUTTI_JOB or a higher TUTTI_ATTEMPT")
              .formatted(identity.job(), rival.get().address(), rendezvous));
    }
  }

  private Optional<CoordinatorClient> follow(RendezvousPoint rendezvous) {
    Matcher note = NOTE.matcher(rendezvous.read(identity.job()).orElse(""));
    if (!note.matches()) {
      return Optional.empty();
    }
    HostPort address;
    try {
      address = HostPort.parse(note.group(1));
    } catch (IllegalArgumentException damaged) {
      return Optional.empty();
    }
    long workerId = Long.parseUnsignedLong(note.group(2), 16);
    return connect(
        address,
        status -> status.getWorkersList().stream().anyMatch(w -> w.getInfo().getId() == workerId));
  }

  private Optional<CoordinatorClient> connect(HostPort address, Predicate<ClusterStatus> expected) {
    try (Cleanup undo = new Cleanup()) {
      CoordinatorClient coordinator = new CoordinatorClient(address, security, true);
      undo.add(coordinator::close);
      if (coordinator.probe().filter(expected).filter(this::isCurrent).isEmpty()) {
        return Optional.empty();
      }
      undo.transfer();
      return Optional.of(coordinator);
    }
  }

  private boolean isCurrent(ClusterStatus status) {
    // A job without a rank 0 is that of strays from other runs, and says nothing of this one.
    return status.getJobsList().stream()
        .filter(RankZeroSearch::hasRankZero)
        .noneMatch(
            job ->
                hasEnded(job, 0)
                    || hasEnded(job, identity.rank())
                    || job.getAttempt() < identity.attempt());
  }

  private static boolean hasRankZero(ClusterStatus.Job job) {
    return job.getRanksList().stream().anyMatch(rank -> rank.getRank() == 0);
  }

  private static boolean hasEnded(ClusterStatus.Job job, int number) {
    return job.getRanksList().stream()
        .filter(rank -> rank.getRank() == number)
        .anyMatch(rank -> rank.getState().equals("left") || rank.getState().equals("failed"));
  }

  private String absence(Meeting meeting, String verb) {
    String where =
        meeting instanceof Published published
            ? ("in %s (TUTTI_RENDEZVOUS). Across hosts, every rank needs TUTTI_TOKEN, since"
                    + " without it rank 0 listens on loopback only")
                .formatted(published.rendezvous())
            : "at " + ((Master) meeting).address() + " (MASTER_ADDR and MASTER_PORT)";
    return "rank %s of job \"%s\" %s for rank 0 to appear %s"
        .formatted(identity.rank(), identity.job(), verb, where);
  }
}
