package io.tutti;

/**
 * Ranks disagree on an operation, type, count, shape, root or reduction, or a message does not fit
 * its receive. The message shows both calls. The group refuses further operations.
 */
public final class MismatchException extends TuttiException {
  private static final long serialVersionUID = 1;

  /** Creates one whose message shows both calls. */
  public MismatchException(String message) {
    super(message);
  }
}
