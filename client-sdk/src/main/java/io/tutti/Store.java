package io.tutti;

import static io.tutti.Arguments.given;
import static io.tutti.Arguments.text;

import com.google.common.util.concurrent.ListenableFuture;
import com.google.protobuf.ByteString;
import io.tutti.internal.client.session.RankSession;
import io.tutti.internal.proto.AddRequest;
import io.tutti.internal.proto.Caller;
import io.tutti.internal.proto.CheckRequest;
import io.tutti.internal.proto.CompareAndSetRequest;
import io.tutti.internal.proto.DeleteRequest;
import io.tutti.internal.proto.GetRequest;
import io.tutti.internal.proto.KeyValueStoreGrpc.KeyValueStoreFutureStub;
import io.tutti.internal.proto.ListKeysRequest;
import io.tutti.internal.proto.SetRequest;
import io.tutti.internal.rpc.Protocol;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/**
 * A job's key-value store, held by the coordinator, for small things such as settings and counters.
 * It outlives a failed group, and ends with the job. Each call is atomic, has the timeout of the
 * group that gave the store, and never fails a group. A key with a lone surrogate is refused.
 */
public final class Store {
  /** Under the size of a gRPC message. */
  private static final int MAX_REQUEST_BYTES = Protocol.MAX_MESSAGE_BYTES - (64 << 10);

  private final RankSession rank;
  private final Duration timeout;

  Store(RankSession rank, Duration timeout) {
    this.rank = rank;
    this.timeout = timeout;
  }

  /** Sets a key's value, replacing any earlier one. */
  public void set(String key, byte[] value) {
    text(key, "the key");
    given(value, "the value");
    checkSize(key, value.length);
    var request = SetRequest.newBuilder().setKey(key).setValue(ByteString.copyFrom(value));
    change("set", key, (store, caller) -> store.set(request.setCaller(caller).build()));
  }

  /**
   * Waits for the key to exist, and returns its value.
   *
   * @throws OperationTimeoutException if nobody sets it in time
   */
  public byte[] get(String key) {
    text(key, "the key");
    var request = GetRequest.newBuilder().setRankId(rank.id()).setKey(key);
    return rank.call(
            describe("get", key),
            timeout,
            attempt -> attempt.store().get(request.setTimeoutMillis(attempt.millisLeft()).build()))
        .getValue()
        .toByteArray();
  }

  /** Adds to a counter, which starts at 0 and is stored as decimal text, and returns the sum. */
  public long add(String key, long delta) {
    text(key, "the key");
    var request = AddRequest.newBuilder().setKey(key).setDelta(delta);
    return change("add", key, (store, caller) -> store.add(request.setCaller(caller).build()))
        .getValue();
  }

  /**
   * Sets a key only if its value is the expected one, and returns whether it did.
   *
   * @param expected null to require that the key does not exist
   */
  public boolean compareAndSet(String key, byte @Nullable [] expected, byte[] value) {
    text(key, "the key");
    given(value, "the value");
    checkSize(key, Math.max(value.length, expected == null ? 0 : expected.length));
    var request =
        CompareAndSetRequest.newBuilder().setKey(key).setValue(ByteString.copyFrom(value));
    if (expected != null) {
      request.setExpected(ByteString.copyFrom(expected));
    }
    return change(
            "compareAndSet",
            key,
            (store, caller) -> store.compareAndSet(request.setCaller(caller).build()))
        .getChanged();
  }

  /** Returns, without waiting, whether all these keys exist. */
  public boolean check(String... keys) {
    List<String> all = Arrays.stream(given(keys, "keys")).map(key -> text(key, "a key")).toList();
    var request = CheckRequest.newBuilder().setRankId(rank.id()).addAllKeys(all).build();
    if (request.getSerializedSize() > MAX_REQUEST_BYTES) {
      throw new IllegalArgumentException(
          "%s keys take %s bytes, more than the %s of one check; check fewer at once"
              .formatted(keys.length, request.getSerializedSize(), MAX_REQUEST_BYTES));
    }
    return rank.call("store.check", timeout, attempt -> attempt.store().check(request))
        .getPresent();
  }

  /** Removes a key, and returns whether it existed. */
  public boolean delete(String key) {
    text(key, "the key");
    var request = DeleteRequest.newBuilder().setKey(key);
    return change("delete", key, (store, caller) -> store.delete(request.setCaller(caller).build()))
        .getExisted();
  }

  /** Returns the keys that start with the prefix, sorted. */
  public List<String> keys(String prefix) {
    text(prefix, "the prefix");
    var request = ListKeysRequest.newBuilder().setRankId(rank.id()).setPrefix(prefix).build();
    return List.copyOf(
        rank.call(describe("keys", prefix), timeout, attempt -> attempt.store().listKeys(request))
            .getKeysList());
  }

  private <T> T change(
      String method,
      String key,
      BiFunction<KeyValueStoreFutureStub, Caller, ListenableFuture<T>> request) {
    return rank.numbered(
        caller ->
            rank.call(
                describe(method, key), timeout, attempt -> request.apply(attempt.store(), caller)));
  }

  /** Past the size of a gRPC message, the coordinator could not even say why it refuses. */
  private static void checkSize(String key, long bytes) {
    if (bytes > Protocol.LARGEST_VALUE_BYTES) {
      throw new IllegalArgumentException(
          "%s bytes for key \"%s\" are more than any store takes (%s); send large data as a tensor"
              .formatted(bytes, key, Protocol.LARGEST_VALUE_BYTES));
    }
  }

  private static String describe(String method, String key) {
    return "store." + method + "(\"" + key + "\")";
  }
}
