package io.tutti;

import static io.tutti.Arguments.given;
import static io.tutti.Arguments.text;

import io.tutti.internal.client.StoreClient;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A job's key-value store, held by the coordinator, for small things such as settings and counters.
 * It outlives a failed group, and ends with the job. Each call is atomic, has the timeout of the
 * group that gave the store, and never fails a group. A key with a lone surrogate is refused.
 */
public final class Store {
  private final StoreClient client;

  Store(StoreClient client) {
    this.client = client;
  }

  /** Sets a key's value, replacing any earlier one. */
  public void set(String key, byte[] value) {
    client.set(text(key, "the key"), given(value, "the value"));
  }

  /**
   * Waits for the key to exist, and returns its value.
   *
   * @throws OperationTimeoutException if nobody sets it in time
   */
  public byte[] get(String key) {
    return client.get(text(key, "the key"));
  }

  /** Adds to a counter, which starts at 0 and is stored as decimal text, and returns the sum. */
  public long add(String key, long delta) {
    return client.add(text(key, "the key"), delta);
  }

  /**
   * Sets a key only if its value is the expected one, and returns whether it did.
   *
   * @param expected null to require that the key does not exist
   */
  public boolean compareAndSet(String key, byte @Nullable [] expected, byte[] value) {
    return client.compareAndSet(text(key, "the key"), expected, given(value, "the value"));
  }

  /** Returns, without waiting, whether all these keys exist. */
  public boolean check(String... keys) {
    return client.check(Arrays.stream(given(keys, "keys")).map(key -> text(key, "a key")).toList());
  }

  /** Removes a key, and returns whether it existed. */
  public boolean delete(String key) {
    return client.delete(text(key, "the key"));
  }

  /** Returns the keys that start with the prefix, sorted. */
  public List<String> keys(String prefix) {
    return client.keys(text(prefix, "the prefix"));
  }
}
