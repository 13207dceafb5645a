package io.tutti.internal.spi;

import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import java.util.concurrent.CompletableFuture;

/**
 * One rank's end of a group.
 *
 * <p>Calls must have passed {@link CallChecks}. A list of calls runs in order, and lists that hold
 * a collective run in the order they were started. A timeout applies to each call. Where a call's
 * result is a receipt, it is that of the list's last receive, or null if there is none. The parts
 * of a lone {@link Kind#ALL} start as if each had been submitted.
 *
 * <p>Futures complete on a thread of the back end, which their dependents must never block.
 * Cancelling one does nothing: call {@link #abort}, or {@link Withdrawable#withdraw} for a receive.
 */
public interface GroupBackend extends CallBackend, AutoCloseable {
  /** Returns the address that other members will send to. */
  long mailbox();

  /** Makes this the given rank of a group. Called once, before any operation. */
  void bind(Membership membership, int rank);

  /** Returns the same group, with calls that keep their order with a {@code CUstream}. */
  default CallBackend onStream(long stream) {
    throw new IllegalStateException(
        "a stream needs an embedded worker, but this rank's is a daemon");
  }

  /** Fails the group on every member, unless it has failed already. */
  void abort(Failure failure);

  /** Completes when the group fails, with the cause. */
  CompletableFuture<Failure> failure();

  /**
   * Leaves the group, once the other members' workers hold what its finished calls sent. Calls
   * still running fail. Throws a mismatch that no call has reported. May be repeated.
   */
  @Override
  void close();

  /** As {@link #close}, for a caller with too many groups to give each a thread. */
  default CompletableFuture<?> closeAsync() {
    return CompletableFuture.runAsync(this::close);
  }
}
