package io.tutti.internal.client.join;

import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Hosts;
import io.tutti.internal.rpc.Interfaces;
import io.tutti.internal.rpc.Security;
import java.net.InetAddress;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;

/**
 * Where the coordinator that rank 0 embeds listens.
 *
 * @param dialed the addresses that lead there, the best first, with any port
 */
record RankZeroAddresses(HostPort listen, List<HostPort> dialed) {
  /** For an address that all ranks know, which behind NAT or a service is not this host's own. */
  static RankZeroAddresses known(HostPort master, Environment environment, Security security) {
    if (!security.mayListenEverywhere() || master.lookUp().stream().anyMatch(Interfaces::isOwn)) {
      return new RankZeroAddresses(master, List.of(master));
    }
    LoggerFactory.getLogger(RankZeroAddresses.class)
        .warn(
            "MASTER_ADDR, {}, is no address of rank 0's host, so rank 0 listens on all that it has",
            master.host());
    return new RankZeroAddresses(
        HostPort.EVERYWHERE.withPort(master.port()), own(Optional.empty(), environment, security));
  }

  /** For an address that rank 0 publishes. */
  static RankZeroAddresses published(
      JoinSettings.Published meeting, Environment environment, Security security) {
    if (meeting.host().isPresent()) {
      HostPort master = new HostPort(meeting.host().get(), meeting.port());
      RankZeroAddresses known = known(master, environment, security);
      return new RankZeroAddresses(
          known.listen,
          Stream.concat(known.dialed.stream(), Stream.of(master)).distinct().toList());
    }
    List<HostPort> own = own(meeting.rendezvous().landmark(), environment, security);
    boolean everywhere =
        own.size() > 1 && security.mayListenEverywhere() && !environment.has(Interfaces.VARIABLE);
    return new RankZeroAddresses(
        (everywhere ? HostPort.EVERYWHERE : own.get(0)).withPort(meeting.port()),
        everywhere ? own : own.subList(0, 1));
  }

  List<HostPort> dialedAt(int port) {
    return dialed.stream().map(address -> address.withPort(port)).toList();
  }

  private static List<HostPort> own(
      Optional<HostPort> landmark, Environment environment, Security security) {
    List<InetAddress> outward =
        security.mayLeaveLoopback()
            ? Interfaces.outward(environment.text(Interfaces.VARIABLE))
            : List.of();
    List<HostPort> addresses =
        Stream.concat(
                landmark.flatMap(RankZeroAddresses::towards).filter(outward::contains).stream(),
                outward.stream())
            .distinct()
            .map(address -> HostPort.of(address, 0))
            .toList();
    return security.dialable(
        addresses.isEmpty() ? List.of(new HostPort(JoinSettings.LOOPBACK, 0)) : addresses);
  }

  private static Optional<InetAddress> towards(HostPort landmark) {
    try {
      return Optional.of(Hosts.addressTowards(landmark));
    } catch (FailureException notYet) {
      return Optional.empty();
    }
  }
}
