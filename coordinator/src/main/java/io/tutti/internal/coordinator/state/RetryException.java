package io.tutti.internal.coordinator.state;

/** Ends a call with no outcome: the caller should send the same request again. */
public final class RetryException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public RetryException(String reason) {
    super(reason, null, false, false);
  }
}
