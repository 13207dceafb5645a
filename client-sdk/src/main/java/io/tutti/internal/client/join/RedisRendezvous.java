package io.tutti.internal.client.join;

import io.tutti.TuttiException;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.RedisUrl;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Function;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.SslOptions;
import redis.clients.jedis.exceptions.JedisException;
import redis.clients.jedis.params.SetParams;

/** A rendezvous in Redis, with one key for each job under a prefix. */
record RedisRendezvous(RedisUrl url) implements RendezvousPoint {
  @Override
  public Optional<String> read(String job) {
    requireJedis();
    return Commands.get(this, key(job));
  }

  @Override
  public void write(String job, String note) {
    requireJedis();
    Commands.set(this, key(job), note);
  }

  @Override
  public void remove(String job, String note) {
    requireJedis();
    Commands.deleteIfEqual(this, key(job), note);
  }

  @Override
  public Optional<HostPort> landmark() {
    return Optional.of(url.server());
  }

  @Override
  public String toString() {
    return url.toString();
  }

  private String key(String job) {
    return url.prefix() + ":rendezvous:" + job;
  }

  private static void requireJedis() {
    try {
      Class.forName("redis.clients.jedis.Jedis", false, RedisRendezvous.class.getClassLoader());
    } catch (ClassNotFoundException e) {
      throw new TuttiException(
          "a Redis rendezvous needs Jedis: add redis.clients:jedis to the class path, or use"
              + " `tutti classpath --embedded`",
          e);
    }
  }

  /** Apart, so that only those who use Redis need Jedis. */
  private static final class Commands {
    /** A killed rank 0 cannot remove its note. */
    private static final Duration NOTE_LIFETIME = Duration.ofDays(7);

    private static final int TIMEOUT_MILLIS = 10_000;
    private static final String DELETE_IF_EQUAL =
        "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end";

    static Optional<String> get(RedisRendezvous place, String key) {
      return run(place, jedis -> jedis.get(key));
    }

    static void set(RedisRendezvous place, String key, String value) {
      SetParams expiry = SetParams.setParams().ex(NOTE_LIFETIME.toSeconds());
      var unused = run(place, jedis -> jedis.set(key, value, expiry));
    }

    static void deleteIfEqual(RedisRendezvous place, String key, String value) {
      var unused = run(place, jedis -> jedis.eval(DELETE_IF_EQUAL, 1, key, value));
    }

    private static <T> Optional<T> run(RedisRendezvous place, Function<Jedis, T> command) {
      RedisUrl url = place.url();
      DefaultJedisClientConfig settings =
          DefaultJedisClientConfig.builder()
              .serverDefaultProtocol()
              .timeoutMillis(TIMEOUT_MILLIS)
              .sslOptions(url.tls() ? SslOptions.defaults() : null)
              .database(url.database())
              .user(url.user().orElse(null))
              .password(url.password().orElse(null))
              .build();
      try (Jedis jedis = new Jedis(url.server().host(), url.server().port(), settings)) {
        return Optional.ofNullable(command.apply(jedis));
      } catch (JedisException e) {
        throw new TuttiException(
            "cannot meet at " + place + " (TUTTI_RENDEZVOUS): " + e.getMessage(), e);
      }
    }
  }
}
