package io.tutti.internal.worker;

import com.google.common.base.Suppliers;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Hosts;
import io.tutti.internal.rpc.Interfaces;
import java.net.InetAddress;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Where a worker listens, and which addresses it offers to others. */
final class Endpoints {
  private final WorkerSettings settings;
  private final Registration registration;

  /** The best first. Lazy, since a worker whose every address is given need ask nobody. */
  private final Supplier<List<InetAddress>> own = Suppliers.memoize(this::survey);

  Endpoints(WorkerSettings settings, Registration registration) {
    this.settings = settings;
    this.registration = registration;
  }

  /**
   * Returns where to listen: as the user has chosen, or else on a free port that peers can reach.
   */
  HostPort listen(@Nullable HostPort chosen) {
    if (chosen != null) {
      return chosen;
    }
    List<InetAddress> addresses = own.get();
    return addresses.size() > 1
            && settings.networkInterface().isEmpty()
            && settings.security().mayListenEverywhere()
        ? HostPort.EVERYWHERE
        : HostPort.of(addresses.getFirst(), 0);
  }

  /** Returns what peers are told of a listener, the best first. */
  List<String> offered(HostPort bound, @Nullable HostPort advertised) {
    List<HostPort> addresses =
        advertised == null
            ? all(bound)
            : List.of(advertised.port() == 0 ? advertised.withPort(bound.port()) : advertised);
    List<HostPort> dialable = settings.security().dialable(addresses);
    return (bound.isWildcard() && advertised == null ? dialable : dialable.subList(0, 1))
        .stream().map(HostPort::toString).toList();
  }

  /** Returns the addresses that a listener's stands for, the best first. */
  List<HostPort> all(HostPort bound) {
    return bound.isWildcard()
        ? own.get().stream().map(each -> HostPort.of(each, bound.port())).toList()
        : List.of(bound);
  }

  /** A host's name may resolve to anything, so the way to the coordinator comes first. */
  private List<InetAddress> survey() {
    InetAddress route = registration.await(() -> Hosts.addressTowards(settings.coordinator()));
    if (route.isLoopbackAddress()
        && !(settings.security().mayLeaveLoopback()
            && registration.coordinatorServesOtherHosts())) {
      return List.of(route);
    }
    List<InetAddress> outward = Interfaces.outward(settings.networkInterface());
    boolean leads =
        outward.isEmpty()
            || outward.contains(route)
            || (!route.isLoopbackAddress() && settings.networkInterface().isEmpty());
    return Stream.concat(leads ? Stream.of(route) : Stream.empty(), outward.stream())
        .distinct()
        .toList();
  }
}
