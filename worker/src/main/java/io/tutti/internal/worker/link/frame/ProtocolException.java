package io.tutti.internal.worker.link.frame;

/** A peer sent what no correct worker would. Its link is dropped. */
public final class ProtocolException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public ProtocolException(String message) {
    super(message);
  }
}
