package io.tutti.internal.coordinator.persistence;

import com.google.protobuf.ByteString;
import java.util.Map;
import java.util.Optional;

/**
 * A map that one coordinator holds at a time, and uses from one thread at a time. Its methods throw
 * {@link StorageException}, and its {@code toString} names it for people.
 */
public interface StateStorage extends AutoCloseable {
  /** Returns everything. After a failure, this is the call that tries to recover. */
  Map<String, ByteString> load();

  /**
   * Stores all the changes, or none. An empty value deletes its key. If it throws, only {@link
   * #load} can tell which happened.
   */
  void commit(Map<String, Optional<ByteString>> changes);

  /** Keeps other coordinators out. The holder calls it about twice a second. */
  default void renew() {}

  /** Lets another coordinator in. Never throws. */
  @Override
  void close();
}
