package io.tutti.internal.client.join;

import static io.tutti.internal.client.join.LaunchIdentity.mark;
import static java.util.stream.Collectors.joining;

import com.google.common.base.Splitter;
import com.google.common.net.InetAddresses;
import io.tutti.internal.proto.LaunchMark;
import io.tutti.internal.rpc.Interfaces;
import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The host that {@code MASTER_ADDR} means, however each node spells it.
 *
 * @param meant the addresses that this node's spelling resolves to, if any
 * @param own this node's addresses
 */
record MasterHost(String spelling, List<InetAddress> meant, List<InetAddress> own) {
  private static final Logger logger = LoggerFactory.getLogger(MasterHost.class);
  private static final Path BOOT_ID = Path.of("/proc/sys/kernel/random/boot_id");
  private static final int MAX_SYNONYMS = 1024;

  /** Keeps a label within the default limit on a job's name. */
  private static final int MAX_IN_LABEL = 16;

  static Optional<MasterHost> of(Environment environment) {
    return environment.text("MASTER_ADDR").map(MasterHost::resolve);
  }

  /** Returns marks that agree among the nodes that mean this host. */
  List<LaunchMark> marks(int rank) {
    List<LaunchMark> marks = new ArrayList<>();
    if (meant.isEmpty()) {
      return marks;
    }
    // Rank 0 runs on that host, whatever it is called there.
    Stream<InetAddress> addresses =
        Stream.concat(meant.stream(), isHere() || rank == 0 ? own.stream() : Stream.empty());
    marks.add(mark("MASTER_ADDR", synonyms(addresses).limit(MAX_SYNONYMS).toList()));
    if (isHere()) {
      try {
        // Different hosts have addresses in common, such as loopback's and Docker's.
        marks.add(mark("MASTER_ADDR's host", List.of(Files.readString(BOOT_ID).strip())));
      } catch (IOException e) {
        logger.debug("MASTER_ADDR tells less of this launch than it might", e);
      }
    }
    return marks;
  }

  /** Returns what rank 0 calls the host: its spelling, then addresses that others may know. */
  String label() {
    Stream<InetAddress> ipv4First =
        own.stream().sorted(Comparator.comparing(address -> address instanceof Inet6Address));
    return synonyms(Stream.concat(meant.stream(), ipv4First).filter(Interfaces::isOutward))
        .limit(MAX_IN_LABEL)
        .collect(joining(","));
  }

  /** Tells whether the rank 0 that made a label means this host too. */
  boolean answersTo(String label) {
    List<String> words = Splitter.on(',').splitToList(label);
    List<InetAddress> listed =
        words.stream()
            .filter(InetAddresses::isInetAddress)
            .filter(word -> !word.contains("%"))
            .map(InetAddresses::forString)
            .filter(Interfaces::isOutward)
            .toList();
    return !Collections.disjoint(meant, listed)
        || (isHere() ? own.containsAll(listed) : words.contains(spelling));
  }

  private boolean isHere() {
    return meant.stream()
        .anyMatch(it -> it.isLoopbackAddress() || it.isAnyLocalAddress() || own.contains(it));
  }

  private Stream<String> synonyms(Stream<InetAddress> addresses) {
    return Stream.concat(Stream.of(spelling), addresses.map(InetAddresses::toAddrString))
        .distinct();
  }

  private static MasterHost resolve(String typed) {
    String spelling = typed.replaceFirst("/+$", "").toLowerCase(Locale.ROOT);
    List<InetAddress> own = Interfaces.addresses();
    try {
      return new MasterHost(spelling, List.of(InetAddress.getAllByName(spelling)), own);
    } catch (IOException e) {
      logger.debug("MASTER_ADDR tells less of this launch than it might", e);
      return new MasterHost(spelling, List.of(), own);
    }
  }
}
