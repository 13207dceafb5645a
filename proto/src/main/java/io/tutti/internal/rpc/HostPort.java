package io.tutti.internal.rpc;

import com.google.common.base.Throwables;
import com.google.common.net.HostAndPort;
import com.google.common.net.InetAddresses;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.util.List;
import java.util.regex.Pattern;

/**
 * A network address as people write it.
 *
 * @param host a name or an IP address, with no brackets
 * @param port 0 asks a listener to pick a free one
 */
public record HostPort(String host, int port) {
  private static final Pattern HOST = Pattern.compile("[\\w.:%-]+");

  /** Any free port, on every address of either family. */
  public static final HostPort EVERYWHERE = new HostPort("0.0.0.0", 0);

  public HostPort {
    if (host.startsWith("[") && host.endsWith("]")) {
      host = host.substring(1, host.length() - 1);
    }
    if (!HOST.matcher(host).matches() || (host.contains(":") && !isAddress(host))) {
      throw new IllegalArgumentException("\"" + host + "\" is not a host name or an IP address");
    }
    if (port < 0 || port > 65535) {
      throw new IllegalArgumentException("port " + port + " is not between 0 and 65535");
    }
  }

  /** Reads {@code HOST:PORT} or {@code [IPV6]:PORT}, ignoring spaces and a trailing slash. */
  public static HostPort parse(String text) {
    String bare = text.strip().replaceAll("\\s*:\\s*", ":").replaceFirst("/+$", "");
    try {
      HostAndPort parsed = HostAndPort.fromString(bare);
      return new HostPort(parsed.getHost(), parsed.getPort());
    } catch (IllegalArgumentException | IllegalStateException e) {
      throw new IllegalArgumentException(
          "\"%s\" is not HOST:PORT, such as 127.0.0.1:29400 or [::1]:29400".formatted(text), e);
    }
  }

  /** Returns a socket's address, by number if it is resolved. */
  public static HostPort of(InetSocketAddress address) {
    return new HostPort(
        address.isUnresolved()
            ? address.getHostString()
            : InetAddresses.toAddrString(address.getAddress()),
        address.getPort());
  }

  public static HostPort of(InetAddress address, int port) {
    return of(new InetSocketAddress(address, port));
  }

  /** Returns every address that the host stands for, which is none if it is unknown. */
  public List<InetAddress> lookUp() {
    try {
      return List.of(InetAddress.getAllByName(host));
    } catch (UnknownHostException e) {
      return List.of();
    }
  }

  /** As {@link #lookUp}, but throws a {@link FailureException} if the host is unknown. */
  public List<InetAddress> resolveAll() {
    List<InetAddress> found = lookUp();
    if (found.isEmpty()) {
      throw new FailureException("cannot resolve the host name in " + this);
    }
    return found;
  }

  /** Returns the first of {@link #resolveAll}. */
  public InetSocketAddress resolve() {
    return new InetSocketAddress(resolveAll().get(0), port);
  }

  public boolean isNumeric() {
    return isAddress(host);
  }

  /** Tells whether the host is a name by which other hosts may know it too, unlike localhost. */
  public boolean isPublicName() {
    return !isNumeric() && !host.matches("(?i)(.*[.-])?(localhost\\d?|loopback)(\\..*)?");
  }

  /** Tells whether only this machine can reach the address. May look the host up. */
  public boolean isLoopback() {
    InetSocketAddress address = new InetSocketAddress(host, port);
    return !address.isUnresolved() && address.getAddress().isLoopbackAddress();
  }

  /** Tells whether the address stands for all of this machine's interfaces. */
  public boolean isWildcard() {
    return InetAddresses.isInetAddress(host) && InetAddresses.forString(host).isAnyLocalAddress();
  }

  /** Returns why a listener could not start here, naming the flag that chose the address. */
  public FailureException cannotListen(String flag, IOException cause) {
    String reason = String.valueOf(Throwables.getRootCause(cause).getMessage());
    String advice =
        reason.contains("in use")
            ? "port %d is in use; choose another with %s".formatted(port, flag)
            : "%s; choose another address with %s".formatted(reason, flag);
    return new FailureException("cannot listen on " + this + ": " + advice, cause);
  }

  public HostPort withPort(int newPort) {
    return new HostPort(host, newPort);
  }

  @Override
  public String toString() {
    return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
  }

  private static boolean isAddress(String host) {
    // A scope names an interface of whichever machine will use the address.
    return InetAddresses.isInetAddress(host.replaceFirst("%.*", ""));
  }
}
