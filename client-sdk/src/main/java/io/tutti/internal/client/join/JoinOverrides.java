package io.tutti.internal.client.join;

import io.tutti.internal.rpc.HostPort;
import java.time.Duration;
import java.util.Optional;

/** What a program says about joining. Each value is valid alone, and overrides the environment. */
public record JoinOverrides(
    Optional<Integer> rank,
    Optional<Integer> size,
    Optional<String> job,
    Optional<Integer> attempt,
    Optional<Boolean> replacement,
    Optional<HostPort> coordinator,
    Optional<RendezvousPoint> rendezvous,
    Optional<Duration> timeout) {}
