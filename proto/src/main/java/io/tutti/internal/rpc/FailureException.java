package io.tutti.internal.rpc;

import static io.tutti.internal.proto.Failure.Kind.KIND_BAD_ARGUMENT;
import static io.tutti.internal.proto.Failure.Kind.KIND_CLOSED;
import static io.tutti.internal.proto.Failure.Kind.KIND_MISMATCH;
import static io.tutti.internal.proto.Failure.Kind.KIND_OTHER;
import static io.tutti.internal.proto.Failure.Kind.KIND_RANK_FAILED;
import static io.tutti.internal.proto.Failure.Kind.KIND_TIMEOUT;

import com.google.common.base.Ascii;
import com.google.common.base.Throwables;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.protobuf.ProtoUtils;
import io.tutti.internal.proto.Failure;
import java.util.Optional;

/** A {@link Failure} that is thrown, and its passage through a failed RPC's trailers. */
public final class FailureException extends RuntimeException {
  private static final long serialVersionUID = 1;
  private static final int MAX_DESCRIPTION_CHARS = 1000;
  private static final Metadata.Key<Failure> TRAILER =
      Metadata.Key.of(
          "tutti-failure-bin", ProtoUtils.metadataMarshaller(Failure.getDefaultInstance()));

  private final Failure failure;

  public FailureException(Failure failure) {
    super(failure.getMessage());
    this.failure = failure;
  }

  public FailureException(Failure.Kind kind, String message) {
    this(Failure.newBuilder().setKind(kind).setMessage(message).build());
  }

  /** Creates one of no particular kind. */
  public FailureException(String message) {
    this(Failure.Kind.KIND_OTHER, message);
  }

  public FailureException(String message, Throwable cause) {
    this(message);
    initCause(cause);
  }

  public Failure failure() {
    return failure;
  }

  /** Returns what metrics and the status call a kind of failure. */
  public static String label(Failure.Kind kind) {
    return switch (kind) {
      case KIND_MISMATCH -> "mismatch";
      case KIND_RANK_FAILED -> "rank_failed";
      case KIND_TIMEOUT -> "timeout";
      default -> "other";
    };
  }

  /** Returns the status to fail an RPC with. It is never UNAVAILABLE, which asks for a retry. */
  public StatusRuntimeException toStatus() {
    return toStatus(
        switch (failure.getKind()) {
          case KIND_BAD_ARGUMENT -> Status.INVALID_ARGUMENT;
          case KIND_RANK_FAILED -> Status.ABORTED;
          case KIND_TIMEOUT -> Status.DEADLINE_EXCEEDED;
          case KIND_OTHER, KIND_CLOSED, KIND_MISMATCH, UNRECOGNIZED -> Status.FAILED_PRECONDITION;
        });
  }

  StatusRuntimeException toStatus(Status status) {
    Metadata trailers = new Metadata();
    trailers.put(TRAILER, failure);
    return status
        .withDescription(Ascii.truncate(failure.getMessage(), MAX_DESCRIPTION_CHARS, "..."))
        .asRuntimeException(trailers);
  }

  /**
   * Finds the failure in an exception or its causes. An RPC that has none was not answered by
   * Tutti: it was cancelled, or its connection broke.
   */
  public static Optional<Failure> failureOf(Throwable thrown) {
    for (Throwable cause : Throwables.getCausalChain(thrown)) {
      if (cause instanceof FailureException known) {
        return Optional.of(known.failure);
      }
    }
    return Optional.ofNullable(Status.trailersFromThrowable(thrown))
        .map(trailers -> trailers.get(TRAILER));
  }
}
