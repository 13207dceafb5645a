package io.tutti.internal.coordinator.persistence;

import com.google.protobuf.ByteString;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/** State that ends with the process. */
final class MemoryStorage implements StateStorage {
  private final Map<String, ByteString> values = new HashMap<>();

  @Override
  public Map<String, ByteString> load() {
    return Map.copyOf(values);
  }

  @Override
  public void commit(Map<String, Optional<ByteString>> changes) {
    changes.forEach(
        (key, value) ->
            value.ifPresentOrElse(bytes -> values.put(key, bytes), () -> values.remove(key)));
  }

  @Override
  public void close() {
    values.clear();
  }

  @Override
  public String toString() {
    return "memory";
  }
}
