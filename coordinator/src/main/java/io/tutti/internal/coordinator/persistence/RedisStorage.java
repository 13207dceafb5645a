package io.tutti.internal.coordinator.persistence;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Throwables;
import com.google.common.collect.Lists;
import com.google.common.util.concurrent.Uninterruptibles;
import com.google.protobuf.ByteString;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.RedisConnector;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.exceptions.JedisException;

/**
 * State in the Redis hash {@code PREFIX:records}.
 *
 * <p>{@code PREFIX:lease} expires soon after its holder stops, and lets the next coordinator in.
 * {@code PREFIX:owner} does not expire, and every write checks it: so a holder that was only paused
 * goes on if nobody took over, and writes nothing if somebody did.
 */
final class RedisStorage implements StateStorage {
  private static final Logger LOG = LoggerFactory.getLogger(RedisStorage.class);
  private static final Duration LEASE = Duration.ofSeconds(2);
  private static final Duration CLAIM_INTERVAL = Duration.ofMillis(100);
  private static final int CLAIMS = 25;
  private static final int TIMEOUT_MILLIS = 3000;

  // Each script takes the keys owner, lease and records, then the holder's id and the lease's
  // length.
  private static final String CLAIM =
      """
      local holder = redis.call('GET', KEYS[2])
      if holder and holder ~= ARGV[1] then return 0 end
      redis.call('SET', KEYS[2], ARGV[1], 'PX', ARGV[2])
      redis.call('SET', KEYS[1], ARGV[1])
      return 1
      """;
  // Redis refuses a script for want of memory at its first write only, so none is left half done.
  private static final String COMMIT =
      """
      if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
      redis.call('SET', KEYS[2], ARGV[1], 'PX', ARGV[2])
      for i = 3, #ARGV, 3 do
        if ARGV[i] == 'put' then
          redis.call('HSET', KEYS[3], ARGV[i + 1], ARGV[i + 2])
        else
          redis.call('HDEL', KEYS[3], ARGV[i + 1])
        end
      end
      return 1
      """;
  private static final String RELEASE =
      """
      if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
      redis.call('DEL', KEYS[1], KEYS[2])
      return 1
      """;

  private final StorageSpec.Redis spec;
  private final String holder = Long.toHexString(Protocol.randomId());
  private @Nullable Jedis connection;

  /** Takes hold, waiting out the lease of a coordinator that was killed. */
  RedisStorage(StorageSpec.Redis spec) {
    this.spec = spec;
    for (int claim = 0; claim < CLAIMS; claim++) {
      if (run(CLAIM, List.of())) {
        return;
      }
      Uninterruptibles.sleepUninterruptibly(CLAIM_INTERVAL);
    }
    close();
    throw StorageException.inUse(spec);
  }

  @Override
  public Map<String, ByteString> load() {
    if (!run(CLAIM, List.of())) {
      throw StorageException.inUse(spec);
    }
    Map<String, ByteString> values = new HashMap<>();
    call(redis -> redis.hgetAll(key("records")))
        .forEach((key, value) -> values.put(new String(key, UTF_8), ByteString.copyFrom(value)));
    return values;
  }

  @Override
  public void commit(Map<String, Optional<ByteString>> changes) {
    List<byte[]> arguments = new ArrayList<>();
    changes.forEach(
        (key, value) -> {
          arguments.add(bytes(value.isPresent() ? "put" : "delete"));
          arguments.add(bytes(key));
          arguments.add(value.orElse(ByteString.EMPTY).toByteArray());
        });
    if (!run(COMMIT, arguments)) {
      throw new StorageException(
          "another coordinator has taken over " + spec + " (--state), or Redis has lost its data");
    }
  }

  @Override
  public void renew() {
    commit(Map.of());
  }

  @Override
  public void close() {
    try {
      if (connection != null) {
        run(RELEASE, List.of());
      }
    } catch (StorageException e) {
      LOG.debug("the lease is left to expire", e);
    }
    disconnect();
  }

  @Override
  public String toString() {
    return spec.toString();
  }

  private boolean run(String script, List<byte[]> more) {
    List<byte[]> keys = List.of(key("owner"), key("lease"), key("records"));
    List<byte[]> arguments = Lists.newArrayList(bytes(holder), bytes("" + LEASE.toMillis()));
    arguments.addAll(more);
    return call(redis -> redis.eval(bytes(script), keys, arguments)).equals(1L);
  }

  private <T> T call(Function<Jedis, T> command) {
    try {
      if (connection == null) {
        connection = new RedisConnector(spec.url(), TIMEOUT_MILLIS).connect();
      }
      return command.apply(connection);
    } catch (JedisException e) {
      disconnect();
      throw new StorageException(
          "cannot use Redis at %s (%s): bring it back, or choose another --state"
              .formatted(spec, Throwables.getRootCause(e).getMessage()),
          e);
    }
  }

  private void disconnect() {
    try {
      if (connection != null) {
        connection.close();
      }
    } catch (JedisException e) {
      LOG.debug("the connection had broken already", e);
    }
    connection = null;
  }

  private byte[] key(String name) {
    return bytes(spec.url().prefix() + ":" + name);
  }

  private static byte[] bytes(String text) {
    return text.getBytes(UTF_8);
  }
}
