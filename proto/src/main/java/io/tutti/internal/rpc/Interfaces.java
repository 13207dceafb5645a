package io.tutti.internal.rpc;

import static java.util.Comparator.comparing;
import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.UnknownHostException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import org.slf4j.LoggerFactory;

/** This host's network addresses. */
public final class Interfaces {
  public static final String VARIABLE = "TUTTI_INTERFACE";

  private static final int MOST_OFFERED = 16;

  private record Own(String name, int index, boolean tunnel, InetAddress address) {}

  private Interfaces() {}

  /** Returns those of every interface that is up, without scopes, which other hosts do not know. */
  public static List<InetAddress> addresses() {
    return all().stream().map(Own::address).toList();
  }

  public static boolean isOwn(InetAddress address) {
    return address.isLoopbackAddress()
        || address.isAnyLocalAddress()
        || addresses().contains(address);
  }

  /**
   * Returns those by which other hosts may reach this one, the likeliest first: what its name
   * stands for, then the oldest interfaces, and tunnels last.
   *
   * @param only the one interface to take, which must have such an address
   */
  public static List<InetAddress> outward(Optional<String> only) {
    List<Own> outward = all().stream().filter(own -> isOutward(own.address())).toList();
    List<InetAddress> named = only.isPresent() || outward.size() < 2 ? List.of() : ofHostName();
    List<InetAddress> found =
        outward.stream()
            .filter(own -> only.orElse(own.name()).equals(own.name()))
            .sorted(
                comparing((Own own) -> !named.contains(own.address()))
                    .thenComparing(Own::tunnel)
                    .thenComparingInt(Own::index)
                    .thenComparing(own -> own.address() instanceof Inet6Address))
            .map(Own::address)
            .distinct()
            .limit(MOST_OFFERED)
            .toList();
    if (found.isEmpty() && only.isPresent()) {
      throw new FailureException(
          "the interface \"%s\" (--interface, %s) is not up, or has no address for other hosts; these have: [%s]"
              .formatted(
                  only.get(),
                  VARIABLE,
                  outward.stream().map(Own::name).distinct().sorted().collect(joining(", "))));
    }
    return found;
  }

  /** Every interface has a link-local IPv6 address, which names no host. */
  public static boolean isOutward(InetAddress address) {
    return !address.isLoopbackAddress()
        && !address.isAnyLocalAddress()
        && !(address instanceof Inet6Address && address.isLinkLocalAddress());
  }

  private static List<InetAddress> ofHostName() {
    try {
      return List.of(InetAddress.getAllByName(Hosts.name()));
    } catch (UnknownHostException e) {
      return List.of();
    }
  }

  private static List<Own> all() {
    List<Own> all = new ArrayList<>();
    try {
      for (NetworkInterface each : Collections.list(NetworkInterface.getNetworkInterfaces())) {
        if (each.isUp()) {
          for (InetAddress address : Collections.list(each.getInetAddresses())) {
            all.add(
                new Own(
                    each.getName(),
                    each.getIndex(),
                    each.isPointToPoint(),
                    InetAddress.getByAddress(address.getAddress())));
          }
        }
      }
    } catch (IOException e) {
      LoggerFactory.getLogger(Interfaces.class).debug("cannot list every interface", e);
    }
    return all;
  }
}
