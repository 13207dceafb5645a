package io.tutti.internal.coordinator.persistence;

import com.google.protobuf.ByteString;
import com.google.protobuf.MessageLite;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;

/** The changes that are not yet stored, and the messages that must wait until they are. */
public final class Journal {
  private Map<String, Optional<ByteString>> changes = new LinkedHashMap<>();
  private final List<Runnable> held = new ArrayList<>();

  public void put(String key, MessageLite record) {
    put(key, record.toByteString());
  }

  public void put(String key, ByteString value) {
    changes.put(key, Optional.of(value));
  }

  public void delete(String key) {
    changes.put(key, Optional.empty());
  }

  public void afterCommit(Runnable message) {
    held.add(message);
  }

  /** Hands the changes to storage and, unless that throws, sends what was held. */
  public void commit(Consumer<Map<String, Optional<ByteString>>> storage) {
    if (!changes.isEmpty()) {
      storage.accept(changes);
      changes = new LinkedHashMap<>();
    }
    List<Runnable> released = List.copyOf(held);
    held.clear();
    released.forEach(Runnable::run);
  }
}
