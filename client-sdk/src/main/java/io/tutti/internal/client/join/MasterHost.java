package io.tutti.internal.client.join;

import static io.tutti.internal.client.join.LaunchIdentity.mark;

import com.google.common.net.InetAddresses;
import io.tutti.internal.proto.LaunchMark;
import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The host that {@code MASTER_ADDR} means, as marks that agree however each node spells it. */
final class MasterHost {
  private static final Logger logger = LoggerFactory.getLogger(MasterHost.class);
  private static final Path BOOT_ID = Path.of("/proc/sys/kernel/random/boot_id");
  private static final int MAX_SYNONYMS = 1024;

  private MasterHost() {}

  static List<LaunchMark> marks(Environment environment, int rank) {
    return environment.text("MASTER_ADDR").map(typed -> marks(typed, rank)).orElse(List.of());
  }

  private static List<LaunchMark> marks(String typed, int rank) {
    List<LaunchMark> marks = new ArrayList<>();
    try {
      String name = typed.replaceFirst("/+$", "").toLowerCase(Locale.ROOT);
      List<InetAddress> meant = List.of(InetAddress.getAllByName(name));
      List<InetAddress> own = ownAddresses();
      boolean loopback =
          meant.stream().anyMatch(it -> it.isLoopbackAddress() || it.isAnyLocalAddress());
      boolean here = loopback || !Collections.disjoint(meant, own);
      // Rank 0 runs on that host, whatever it is called there.
      Stream<String> addresses =
          Stream.concat(meant.stream(), here || rank == 0 ? own.stream() : Stream.empty())
              .map(InetAddresses::toAddrString);
      marks.add(
          mark(
              "MASTER_ADDR",
              Stream.concat(Stream.of(name), addresses).distinct().limit(MAX_SYNONYMS).toList()));
      if (here) {
        // Different hosts have addresses in common, such as loopback's and Docker's.
        marks.add(mark("MASTER_ADDR's host", List.of(Files.readString(BOOT_ID).strip())));
      }
    } catch (IOException e) {
      logger.debug("MASTER_ADDR tells less of this launch than it might", e);
    }
    return marks;
  }

  private static List<InetAddress> ownAddresses() throws IOException {
    List<InetAddress> addresses = new ArrayList<>();
    for (NetworkInterface each : Collections.list(NetworkInterface.getNetworkInterfaces())) {
      if (each.isUp()) {
        for (InetAddress address : Collections.list(each.getInetAddresses())) {
          // Without its scope, which other hosts do not know.
          addresses.add(InetAddress.getByAddress(address.getAddress()));
        }
      }
    }
    return addresses;
  }
}
