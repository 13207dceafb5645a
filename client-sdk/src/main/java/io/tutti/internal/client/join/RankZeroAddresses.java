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
  /**
   * For an address that all ranks know. Rank 0's own host may take it for loopback, or for several
   * addresses, or behind NAT for none of its own.
   */
  static RankZeroAddresses known(HostPort master, Environment environment, Security security) {
    List<InetAddress> meant = master.lookUp().stream().filter(Interfaces::isOwn).toList();
    boolean clear =
        !meant.isEmpty()
            && (!master.isPublicName()
                || (meant.size() == 1 && Interfaces.isOutward(meant.get(0))));
    if (clear || !security.mayListenEverywhere()) {
      return new RankZeroAddresses(master, List.of(master));
    } else if (meant.isEmpty()) {
      LoggerFactory.getLogger(RankZeroAddresses.class)
          .warn(
              "MASTER_ADDR, {}, is no address of rank 0's host, so rank 0 listens on those that it has",
              master.host());
    }
    RankZeroAddresses own =
        of(own(Optional.empty(), environment, security), master.port(), environment, security);
    return new RankZeroAddresses(
        own.listen, Stream.concat(own.dialed.stream(), Stream.of(master)).distinct().toList());
  }

  /** For an address that rank 0 publishes. */
  static RankZeroAddresses published(
      JoinSettings.Published meeting, Environment environment, Security security) {
    return meeting.host().isPresent()
        ? known(new HostPort(meeting.host().get(), meeting.port()), environment, security)
        : of(
            own(meeting.rendezvous().landmark(), environment, security),
            meeting.port(),
            environment,
            security);
  }

  private static RankZeroAddresses of(
      List<HostPort> own, int port, Environment environment, Security security) {
    // Even one address does not do: this host's ranks may dial a name that is loopback here.
    return security.mayListenEverywhere() && !environment.has(Interfaces.VARIABLE)
        ? new RankZeroAddresses(HostPort.EVERYWHERE.withPort(port), own)
        : new RankZeroAddresses(own.get(0).withPort(port), own.subList(0, 1));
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
