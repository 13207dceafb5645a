package io.tutti.internal.client.join;

import com.google.common.base.Throwables;
import io.tutti.TuttiException;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.RedisConnector;
import io.tutti.internal.rpc.RedisUrl;
import java.security.cert.CertificateException;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Function;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.exceptions.JedisConnectionException;
import redis.clients.jedis.exceptions.JedisException;
import redis.clients.jedis.params.SetParams;

/** A rendezvous in Redis, with one key for each job under a prefix. */
record RedisRendezvous(RedisUrl url) implements RendezvousPoint {
  @Override
  public Optional<String> read(String job) {
    return commands(job).get();
  }

  @Override
  public void write(String job, String note) {
    commands(job).set(note);
  }

  @Override
  public void remove(String job, String note) {
    commands(job).deleteIfEqual(note);
  }

  @Override
  public Optional<HostPort> landmark() {
    return Optional.of(url.server());
  }

  @Override
  public String toString() {
    return url.toString();
  }

  private Commands commands(String job) {
    try {
      Class.forName("redis.clients.jedis.Jedis", false, RedisRendezvous.class.getClassLoader());
    } catch (ClassNotFoundException e) {
      throw new TuttiException(
          "a Redis rendezvous needs Jedis: add redis.clients:jedis to the class path, or use"
              + " `tutti classpath --embedded`",
          e);
    }
    return new Commands(url, url.prefix() + ":rendezvous:" + job);
  }

  /** Apart, so that only those who use Redis need Jedis. */
  private record Commands(RedisUrl url, String key) {
    /** A killed rank 0 cannot remove its note. */
    private static final Duration NOTE_LIFETIME = Duration.ofDays(7);

    private static final int TIMEOUT_MILLIS = 10_000;
    private static final String DELETE_IF_EQUAL =
        "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end";

    Optional<String> get() {
      return run(jedis -> jedis.get(key));
    }

    void set(String value) {
      SetParams expiry = SetParams.setParams().ex(NOTE_LIFETIME.toSeconds());
      var unused = run(jedis -> jedis.set(key, value, expiry));
    }

    void deleteIfEqual(String value) {
      var unused = run(jedis -> jedis.eval(DELETE_IF_EQUAL, 1, key, value));
    }

    private <T> Optional<T> run(Function<Jedis, T> command) {
      try (Jedis jedis = new RedisConnector(url, TIMEOUT_MILLIS).connect()) {
        return Optional.ofNullable(command.apply(jedis));
      } catch (JedisException e) {
        String message = "cannot meet at " + url + " (TUTTI_RENDEZVOUS): " + e.getMessage();
        boolean mayPass =
            (e instanceof JedisConnectionException
                    && Throwables.getCausalChain(e).stream()
                        .noneMatch(CertificateException.class::isInstance))
                || String.valueOf(e.getMessage())
                    .matches("(LOADING|BUSY|MASTERDOWN) .*|ERR max number of clients.*");
        throw mayPass ? new Away(message, e) : new TuttiException(message, e);
      }
    }
  }
}
