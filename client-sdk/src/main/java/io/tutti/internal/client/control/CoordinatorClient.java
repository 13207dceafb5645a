package io.tutti.internal.client.control;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.google.common.util.concurrent.ListenableFuture;
import com.google.common.util.concurrent.Uninterruptibles;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.grpc.Deadline;
import io.grpc.ManagedChannel;
import io.grpc.Status;
import io.tutti.TuttiException;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.CoordinatorGrpc;
import io.tutti.internal.proto.CoordinatorGrpc.CoordinatorFutureStub;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.GetStatusRequest;
import io.tutti.internal.proto.KeyValueStoreGrpc;
import io.tutti.internal.proto.KeyValueStoreGrpc.KeyValueStoreFutureStub;
import io.tutti.internal.proto.PlaceRequest;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.Channels;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.spi.Failures;
import java.nio.channels.ClosedChannelException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A connection to the coordinator, whose calls outlast its restarts. */
public final class CoordinatorClient implements AutoCloseable {
  private static final Logger logger = LoggerFactory.getLogger(CoordinatorClient.class);

  /** Lets the coordinator's own verdict on a timeout, which names the missing ranks, arrive. */
  private static final Duration ANSWER_GRACE = Duration.ofSeconds(3);

  private static final Duration NOTICE_LIMIT = Duration.ofSeconds(2);
  private static final long FIRST_PAUSE_MILLIS = 20;
  private static final long LONGEST_PAUSE_MILLIS = 500;

  /** A broken connection is tried again this often before rank 0 counts as dead. */
  private static final int RETRIES_IN_RANK_ZERO = 3;

  /** One try at a request. */
  public record Try(
      CoordinatorFutureStub coordinator, KeyValueStoreFutureStub store, long millisLeft) {}

  /** Sends a request, which must be safe to repeat. */
  public interface Request<T> {
    ListenableFuture<T> send(Try attempt);
  }

  /** The coordinator was inside rank 0 and is gone, so it will not come back. */
  public static final class RankZeroLost extends TuttiException {
    private static final long serialVersionUID = 1;

    RankZeroLost(String message) {
      super(message);
    }
  }

  /** What holds the port will not have this client, or is not to be trusted by it. */
  public static final class Refused extends TuttiException {
    private static final long serialVersionUID = 1;

    Refused(RuntimeException why) {
      super(String.valueOf(why.getMessage()), why);
    }
  }

  private final HostPort address;
  private final Security security;
  private final ManagedChannel channel;
  private final boolean inRankZero;

  public CoordinatorClient(HostPort address, Security security, boolean inRankZero) {
    this.address = address;
    this.security = security;
    // A broken connection to rank 0 means its death, so that one must outlast an outage.
    this.channel =
        inRankZero ? Channels.open(address, security) : Channels.openForRetries(address, security);
    this.inRankZero = inRankZero;
  }

  public HostPort address() {
    return address;
  }

  /** Returns what opens another connection to it, unless it would be gone by then. */
  public Optional<Supplier<CoordinatorClient>> reconnector() {
    HostPort target = address;
    Security secrets = security;
    return inRankZero
        ? Optional.empty()
        : Optional.of(() -> new CoordinatorClient(target, secrets, false));
  }

  /** Returns its running jobs' names and states, once it has answered and accepted this client. */
  @CanIgnoreReturnValue
  public ClusterStatus reach(Duration timeout) {
    GetStatusRequest brief = GetStatusRequest.newBuilder().setBrief(true).build();
    return call(
        "connect", timeout, new PendingWaits(), attempt -> attempt.coordinator().getStatus(brief));
  }

  public List<WorkerInfo> place(PlaceRequest request, Duration timeout) {
    String what = "placing job \"" + request.getJob() + "\"";
    return call(
            what,
            timeout,
            new PendingWaits(),
            attempt ->
                attempt
                    .coordinator()
                    .place(request.toBuilder().setTimeoutMillis(attempt.millisLeft()).build()))
        .getWorkersList();
  }

  /** Asks once. Returns nothing if no coordinator answers, or throws {@link Refused}. */
  public Optional<ClusterStatus> probe() {
    channel.resetConnectBackoff();
    try {
      return Optional.of(askStatus(newTry(Deadline.after(0, NANOSECONDS), ANSWER_GRACE)).get());
    } catch (ExecutionException e) {
      if (Status.fromThrowable(e).getCode() == Status.Code.UNAUTHENTICATED) {
        throw new Refused(translate("init", e));
      }
      return Optional.empty();
    } catch (InterruptedException e) {
      throw interrupted("init", e);
    }
  }

  /**
   * Makes a request, and repeats it while the coordinator is away.
   *
   * @param what names the call in messages
   * @param waits ends the call early, with its cause
   */
  public <T> T call(String what, Duration timeout, PendingWaits waits, Request<T> request) {
    return waits.during(
        stop -> {
          try {
            return retry(what, timeout, stop, request);
          } catch (InterruptedException e) {
            throw interrupted(what, e);
          }
        });
  }

  /** Tells the coordinator something that it can do without, so one short try is enough. */
  public <T> void tell(Request<T> request) {
    try {
      var unused = askOnce(request);
    } catch (RuntimeException e) {
      logger.debug("the coordinator at {} refused a notice", address, e);
    }
  }

  /** Makes one short try. Returns nothing if the coordinator is away, and throws if it refuses. */
  public <T> Optional<T> askOnce(Request<T> request) {
    try {
      return Optional.of(
          Uninterruptibles.getUninterruptibly(
              request.send(newTry(Deadline.after(0, NANOSECONDS), NOTICE_LIMIT))));
    } catch (ExecutionException e) {
      Optional<Failure> refusal =
          FailureException.failureOf(e.getCause() == null ? e : e.getCause());
      if (refusal.isPresent()) {
        throw Failures.toException(refusal.get());
      }
      logger.debug("the coordinator at {} did not answer", address, e);
      channel.resetConnectBackoff();
      return Optional.empty();
    }
  }

  @Override
  public void close() {
    Channels.close(channel);
  }

  /** Returns what an interrupted call throws, and restores the thread's flag. */
  public static TuttiException interrupted(String what, InterruptedException cause) {
    Thread.currentThread().interrupt();
    return new TuttiException(what + " was interrupted", cause);
  }

  private <T> T retry(
      String what, Duration timeout, CompletableFuture<Failure> stop, Request<T> request)
      throws InterruptedException {
    Deadline deadline = Deadline.after(timeout.toNanos(), NANOSECONDS);
    long pauseMillis = FIRST_PAUSE_MILLIS;
    for (int retries = 0; !stop.isDone(); retries++) {
      ListenableFuture<T> answer = request.send(newTry(deadline, ANSWER_GRACE));
      var unused = stop.thenRun(() -> answer.cancel(true));
      try {
        return answer.get();
      } catch (CancellationException e) {
        break;
      } catch (ExecutionException e) {
        if (!isAway(Status.fromThrowable(e))) {
          throw translate(what, e);
        } else if (inRankZero && retries >= RETRIES_IN_RANK_ZERO) {
          throw new RankZeroLost(
              "%s: world rank 0 failed: the coordinator that it embeds at %s is gone"
                  .formatted(what, address));
        } else if (!inRankZero && deadline.isExpired()) {
          throw translate(what, e);
        }
      } finally {
        answer.cancel(true);
      }
      pause(stop, pauseMillis);
      pauseMillis = Math.min(2 * pauseMillis, LONGEST_PAUSE_MILLIS);
      // gRPC's own back-off grows to minutes, and would outlast a restart.
      channel.resetConnectBackoff();
    }
    throw Failures.toException(stop.join());
  }

  /** gRPC says UNKNOWN when a connection closes under a write. */
  private static boolean isAway(Status status) {
    return status.getCode() == Status.Code.UNAVAILABLE
        || (status.getCode() == Status.Code.UNKNOWN
            && status.getCause() instanceof ClosedChannelException);
  }

  private static void pause(CompletableFuture<Failure> stop, long millis)
      throws InterruptedException {
    try {
      stop.get(millis, MILLISECONDS);
    } catch (TimeoutException | ExecutionException e) {
      // Nothing stopped the wait, so the caller tries again.
    }
  }

  private Try newTry(Deadline deadline, Duration grace) {
    Deadline limit = deadline.offset(grace.toNanos(), NANOSECONDS);
    return new Try(
        CoordinatorGrpc.newFutureStub(channel).withDeadline(limit),
        KeyValueStoreGrpc.newFutureStub(channel).withDeadline(limit),
        Math.max(1, deadline.timeRemaining(MILLISECONDS) + 1));
  }

  private static ListenableFuture<ClusterStatus> askStatus(Try attempt) {
    return attempt.coordinator().getStatus(GetStatusRequest.getDefaultInstance());
  }

  private RuntimeException translate(String what, ExecutionException thrown) {
    Throwable cause = thrown.getCause() == null ? thrown : thrown.getCause();
    Optional<Failure> failure = FailureException.failureOf(cause);
    if (failure.isPresent()) {
      return Failures.toException(failure.get());
    }
    Status status = Status.fromThrowable(cause);
    String detail =
        status.getCause() == null ? status.getDescription() : status.getCause().getMessage();
    String problem =
        switch (isAway(status) ? Status.Code.UNAVAILABLE : status.getCode()) {
          case UNAVAILABLE, DEADLINE_EXCEEDED ->
              "is unreachable (%s). Start it with `tutti coordinator`, or correct the address"
                  + " (TUTTI_COORDINATOR) or the TLS settings (TUTTI_TLS_CA)";
          case UNAUTHENTICATED ->
              "refused the credentials (%s). Set TUTTI_TOKEN to the cluster's secret";
          case UNIMPLEMENTED -> "is some other service (%s). Correct the address";
          default -> "failed the call (" + status.getCode() + ": %s)";
        };
    return new TuttiException(
        what + ": the coordinator at " + address + " " + problem.formatted(detail), cause);
  }
}
