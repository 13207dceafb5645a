package io.tutti.internal.client.session;

import com.google.common.base.Throwables;
import io.tutti.MismatchException;
import io.tutti.OperationTimeoutException;
import io.tutti.RankFailedException;
import io.tutti.internal.client.control.CoordinatorClient;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.ReportFailureRequest;
import io.tutti.internal.rpc.JobStatus;
import io.tutti.internal.spi.Failures;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The failure that a rank's program has met, if no shrink or restore has mended it. Operators are
 * told of it when the rank leaves, which it does in good order even as an exception unwinds.
 */
final class Troubles {
  private final long rankId;
  private final int worldRank;
  private final String job;
  private @Nullable Failure unmended;

  Troubles(long rankId, int worldRank, String job) {
    this.rankId = rankId;
    this.worldRank = worldRank;
    this.job = job;
  }

  /** Keeps the first, unless that only echoes another rank's failure. Its ranks are world ranks. */
  synchronized void add(Failure failure) {
    if (unmended == null
        || (JobStatus.isEcho(unmended, worldRank) && !JobStatus.isEcho(failure, worldRank))) {
      unmended = failure;
    }
  }

  /** Adds an exception that has ended the program. */
  synchronized void addCrash(Throwable thrown) {
    Optional<Throwable> ofAGroup =
        Throwables.getCausalChain(thrown).stream().filter(Troubles::isOfAGroup).findFirst();
    if (ofAGroup.isEmpty()) {
      add(
          Failures.of(
              Failure.Kind.KIND_OTHER,
              "rank %s of job \"%s\" threw %s".formatted(worldRank, job, thrown)));
    } else if (unmended == null) {
      add(Failures.from(ofAGroup.get()).toBuilder().clearRanks().build());
    }
  }

  synchronized void mend() {
    unmended = null;
  }

  synchronized Optional<Failure> unmended() {
    return Optional.ofNullable(unmended);
  }

  void tell(CoordinatorClient coordinator) {
    unmended()
        .map(
            trouble ->
                ReportFailureRequest.newBuilder().setRankId(rankId).setTrouble(trouble).build())
        .ifPresent(
            report -> coordinator.tell(attempt -> attempt.coordinator().reportFailure(report)));
  }

  private static boolean isOfAGroup(Throwable thrown) {
    return thrown instanceof RankFailedException
        || thrown instanceof MismatchException
        || thrown instanceof OperationTimeoutException;
  }
}
