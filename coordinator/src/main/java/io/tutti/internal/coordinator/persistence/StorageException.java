package io.tutti.internal.coordinator.persistence;

/** The state cannot be read or written. The message says why, and what to change. */
public final class StorageException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public StorageException(String message) {
    super(message);
  }

  StorageException(String message, Throwable cause) {
    super(message, cause);
  }

  static StorageException inUse(StorageSpec spec) {
    return new StorageException(
        "another coordinator is using " + spec + ": stop it, or choose another --state");
  }
}
