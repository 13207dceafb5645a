package io.tutti;

import static io.tutti.Arguments.atLeast;
import static io.tutti.Arguments.given;

import io.tutti.internal.client.control.Timeouts;
import io.tutti.internal.client.join.JoinOverrides;
import io.tutti.internal.client.join.RendezvousPoint;
import io.tutti.internal.rpc.HostPort;
import java.net.URI;
import java.time.Duration;
import java.util.Optional;

/** Choices for {@link Tutti#init(JoinOptions)}. Each is optional, and overrides the environment. */
public final class JoinOptions {
  private final JoinOverrides overrides;

  private JoinOptions(JoinOverrides overrides) {
    this.overrides = overrides;
  }

  /** Returns a builder with nothing chosen. */
  public static Builder builder() {
    return new Builder();
  }

  JoinOverrides overrides() {
    return overrides;
  }

  /** Collects the choices, and refuses a bad one at once. For one thread at a time. */
  public static final class Builder {
    private Optional<Integer> rank = Optional.empty();
    private Optional<Integer> size = Optional.empty();
    private Optional<String> job = Optional.empty();
    private Optional<Integer> attempt = Optional.empty();
    private Optional<Boolean> replacement = Optional.empty();
    private Optional<HostPort> coordinator = Optional.empty();
    private Optional<RendezvousPoint> rendezvous = Optional.empty();
    private Optional<Duration> timeout = Optional.empty();

    private Builder() {}

    /** Sets this rank's number, counted from 0. Overrides {@code RANK}. */
    public Builder rank(int rank) {
      this.rank = Optional.of(atLeast(0, rank, "the rank"));
      return this;
    }

    /** Sets how many ranks the job has. Overrides {@code WORLD_SIZE}. */
    public Builder size(int size) {
      this.size = Optional.of(atLeast(1, size, "the size"));
      return this;
    }

    /** Sets the name under which the ranks meet. Overrides {@code TUTTI_JOB}. */
    public Builder job(String name) {
      this.job = Optional.of(Arguments.name(name, "the job's name"));
      return this;
    }

    /**
     * Sets the attempt, counted from 0. A higher one replaces the job's earlier attempt, whose
     * ranks fail, even if another launch started it. Overrides {@code TUTTI_ATTEMPT}.
     */
    public Builder attempt(int attempt) {
      this.attempt = Optional.of(atLeast(0, attempt, "the attempt"));
      return this;
    }

    /**
     * Sets whether this process takes the place of a dead rank in a running job, and so waits for
     * the survivors' {@link Group#restore}. Overrides {@code TUTTI_REPLACEMENT}.
     */
    public Builder replacement(boolean replacement) {
      this.replacement = Optional.of(replacement);
      return this;
    }

    /** Meets at a running coordinator. Overrides {@code TUTTI_COORDINATOR}. */
    public Builder coordinator(String hostAndPort) {
      this.coordinator = Optional.of(HostPort.parse(given(hostAndPort, "the coordinator")));
      return this;
    }

    /**
     * Meets at {@code file:///FOLDER} or {@code redis[s]://HOST:PORT/PREFIX[?db=NUMBER]}, with no
     * running coordinator. Overrides {@code TUTTI_RENDEZVOUS}.
     */
    public Builder rendezvous(String uri) {
      this.rendezvous = Optional.of(RendezvousPoint.parse(given(uri, "the rendezvous")));
      return this;
    }

    /** As {@link #rendezvous(String)}. */
    public Builder rendezvous(URI uri) {
      return rendezvous(given(uri, "the rendezvous").toASCIIString());
    }

    /**
     * Sets how long joining may take, and then each call on the world group. Overrides {@code
     * TUTTI_TIMEOUT}; the default is 10 minutes.
     */
    public Builder timeout(Duration timeout) {
      this.timeout = Optional.of(Timeouts.checked(timeout));
      return this;
    }

    /** Returns the options, which later changes to this builder leave alone. */
    public JoinOptions build() {
      if (coordinator.isPresent() && rendezvous.isPresent()) {
        throw new IllegalArgumentException("give a coordinator or a rendezvous, not both");
      }
      return new JoinOptions(
          new JoinOverrides(
              rank, size, job, attempt, replacement, coordinator, rendezvous, timeout));
    }
  }
}
