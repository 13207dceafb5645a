package io.tutti.internal.client.join;

import static java.util.stream.Collectors.joining;

import com.google.common.base.Splitter;
import io.tutti.TuttiException;
import io.tutti.internal.client.control.Cleanup;
import io.tutti.internal.client.control.CoordinatorClient;
import io.tutti.internal.client.control.CoordinatorClient.Refused;
import io.tutti.internal.client.join.JoinSettings.Master;
import io.tutti.internal.client.join.JoinSettings.Meeting;
import io.tutti.internal.client.join.JoinSettings.Published;
import io.tutti.internal.client.session.RankSession.Identity;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Interfaces;
import io.tutti.internal.rpc.JobStatus;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.rpc.Shortlist;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Looks for the coordinator that this run's rank 0 embeds.
 *
 * <p>An address proves nothing: an earlier run's coordinator may linger there, and a stale note's
 * port may have a new owner. So a note also names rank 0's worker, whose id is random, and a
 * coordinator that has already seen this rank end is passed over.
 */
record RankZeroSearch(Identity identity, Security security, Optional<String> networkInterface) {
  private static final Logger logger = LoggerFactory.getLogger(RankZeroSearch.class);
  private static final Pattern NOTE = Pattern.compile("(\\S+) ([0-9a-f]{16})\\s*");
  private static final String NOT_THIS_RUN = "what answers is not this run's rank 0";
  private static final String REFUSAL = "refused, as ";
  private static final String NEEDS_TOKEN =
      "Across hosts, every rank needs TUTTI_TOKEN, since without it rank 0 listens on loopback only";

  /** Returns what rank 0 publishes. */
  static String note(List<HostPort> coordinator, WorkerInfo ownWorker) {
    return "%s %016x\n"
        .formatted(
            coordinator.stream().map(HostPort::toString).collect(joining(",")), ownWorker.getId());
  }

  /** Waits for rank 0, and returns a connection to its coordinator. */
  CoordinatorClient await(Meeting meeting, Duration timeout) {
    if (meeting instanceof Published published) {
      return awaitNote(published.rendezvous(), timeout);
    }
    HostPort address = ((Master) meeting).address();
    // If this is rank 0's host, the name may lead to loopback, while rank 0 keeps to one interface.
    boolean here = networkInterface.isPresent() && address.isPublicName() && address.isLoopback();
    List<HostPort> candidates =
        Stream.concat(
                Stream.of(address),
                (here ? Interfaces.outward(networkInterface) : List.<InetAddress>of())
                    .stream().map(own -> HostPort.of(own, address.port())))
            .toList();
    AtomicReference<String> tried = new AtomicReference<>("");
    return RankZeroWait.until(
        () -> {
          Shortlist shortlist = new Shortlist(candidates);
          Optional<Shortlist.Lead> lead = shortlist.leads().first().toJavaUtil();
          tried.set(
              lead.map(answering -> answering + ": " + NOT_THIS_RUN).orElse(shortlist.problems()));
          return lead.flatMap(answering -> connect(answering.name(), status -> true));
        },
        identity,
        () ->
            "at %s (MASTER_ADDR and MASTER_PORT). It tried %s. %s"
                .formatted(address, tried.get(), whyAbsent()),
        timeout);
  }

  /** Keeps a second rank 0 from luring a live job's ranks away. */
  void refuseSecondRankZero(RendezvousPoint rendezvous) {
    Optional<CoordinatorClient> rival =
        follow(rendezvous, tried -> logger.debug("a stale note leads nowhere: {}", tried));
    if (rival.isPresent()) {
      rival.get().close();
      throw new TuttiException(
          ("two processes are rank 0 of job \"%s\": the other is at %s, as published in %s."
                  + " Correct RANK, or set another TUTTI_JOB or a higher TUTTI_ATTEMPT")
              .formatted(identity.job(), rival.get().address(), rendezvous));
    }
  }

  private CoordinatorClient awaitNote(RendezvousPoint rendezvous, Duration timeout) {
    // Kept when its note goes, as it does if a rank 0 with another token gives up first.
    AtomicReference<String> tried = new AtomicReference<>("");
    AtomicReference<String> refused = new AtomicReference<>("");
    return RankZeroWait.until(
        () -> {
          try {
            return follow(
                rendezvous,
                problems -> (problems.contains(REFUSAL) ? refused : tried).set(problems));
          } catch (RendezvousPoint.Away e) {
            tried.set(String.valueOf(e.getMessage()));
            return Optional.empty();
          }
        },
        identity,
        () -> {
          String problems = refused.get().isEmpty() ? tried.get() : refused.get();
          return "in %s (TUTTI_RENDEZVOUS). %s%s"
              .formatted(
                  rendezvous,
                  problems.isEmpty()
                      ? ""
                      : "Either an earlier run left the note there, or this is why: "
                          + problems
                          + ". ",
                  whyAbsent());
        },
        timeout);
  }

  private String whyAbsent() {
    if (security.hasTlsFiles()) {
      return "Rank 0 stops, and says why, if its TLS certificate does not name the address that is dialed";
    }
    return security.mayLeaveLoopback()
        ? "Check that rank 0 runs, and that no firewall is in the way"
        : NEEDS_TOKEN;
  }

  /** A refusal ends nothing, since a stranger on a stale note's port looks like a wrong token. */
  private Optional<CoordinatorClient> follow(
      RendezvousPoint rendezvous, Consumer<String> onFailure) {
    Matcher note = NOTE.matcher(rendezvous.read(identity.job()).orElse(""));
    if (!note.matches()) {
      return Optional.empty();
    }
    Shortlist shortlist;
    try {
      shortlist =
          new Shortlist(
              Splitter.on(',').splitToStream(note.group(1)).map(HostPort::parse).toList());
    } catch (IllegalArgumentException damaged) {
      return Optional.empty();
    }
    long workerId = Long.parseUnsignedLong(note.group(2), 16);
    Predicate<ClusterStatus> expected =
        status -> status.getWorkersList().stream().anyMatch(w -> w.getInfo().getId() == workerId);
    for (Shortlist.Lead lead : shortlist.leads()) {
      try {
        Optional<CoordinatorClient> found = connect(lead.name(), expected);
        if (found.isPresent()) {
          return found;
        }
        shortlist.reject(lead, NOT_THIS_RUN);
      } catch (Refused refused) {
        shortlist.reject(lead, REFUSAL + refused.getMessage());
      }
    }
    onFailure.accept(shortlist.problems());
    return Optional.empty();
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
                    || (hasEnded(job, identity.rank()) && !identity.replacement())
                    || job.getAttempt() < identity.attempt());
  }

  private static boolean hasRankZero(ClusterStatus.Job job) {
    return job.getRanksList().stream().anyMatch(rank -> rank.getRank() == 0);
  }

  private static boolean hasEnded(ClusterStatus.Job job, int number) {
    return job.getRanksList().stream()
        .filter(rank -> rank.getRank() == number)
        .anyMatch(rank -> !JobStatus.isPresent(rank));
  }
}
