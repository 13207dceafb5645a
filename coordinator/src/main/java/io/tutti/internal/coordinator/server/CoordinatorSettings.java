package io.tutti.internal.coordinator.server;

import io.tutti.internal.coordinator.persistence.StorageSpec;
import io.tutti.internal.coordinator.state.Limits;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.rpc.Units;
import java.time.Duration;
import java.util.Optional;

/**
 * How a coordinator runs.
 *
 * @param liveness how long a worker may be silent before it counts as dead
 */
public record CoordinatorSettings(
    HostPort listen,
    Security security,
    Optional<HostPort> metrics,
    StorageSpec state,
    Duration liveness,
    Limits limits) {
  private static final Duration SHORTEST_LIVENESS = Duration.ofMillis(100);

  public CoordinatorSettings {
    if (liveness.compareTo(SHORTEST_LIVENESS) < 0) {
      throw new IllegalArgumentException(
          "--liveness-timeout must be at least " + Units.formatDuration(SHORTEST_LIVENESS));
    }
  }

  /** Returns settings with state in memory, no metrics, a liveness of 30 s and default limits. */
  public static CoordinatorSettings of(HostPort listen, Security security) {
    return new CoordinatorSettings(
        listen,
        security,
        Optional.empty(),
        new StorageSpec.Memory(),
        Duration.ofSeconds(30),
        Limits.DEFAULT);
  }

  public CoordinatorSettings withMetrics(HostPort address) {
    return new CoordinatorSettings(listen, security, Optional.of(address), state, liveness, limits);
  }

  /** Takes {@code memory}, {@code file:DIR} or {@code redis://HOST:PORT/PREFIX}. */
  public CoordinatorSettings withState(String spec) {
    return new CoordinatorSettings(
        listen, security, metrics, StorageSpec.parse(spec), liveness, limits);
  }

  public CoordinatorSettings withLiveness(Duration limit) {
    return new CoordinatorSettings(listen, security, metrics, state, limit, limits);
  }

  public CoordinatorSettings withLimits(Limits newLimits) {
    return new CoordinatorSettings(listen, security, metrics, state, liveness, newLimits);
  }
}
