package io.tutti.internal.rpc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.google.common.hash.Hashing;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.UnsupportedAddressTypeException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;

/** Facts about the machine that this process runs on. */
public final class Hosts {
  private static final Path BOOT_ID = Path.of("/proc/sys/kernel/random/boot_id");
  private static final Path HOST_NAME = Path.of("/proc/sys/kernel/hostname");
  private static final Path NETWORK_NAMESPACE = Path.of("/proc/self/ns/net");
  private static final Path DEFAULT_SHARED_MEMORY = Path.of("/dev/shm");

  private Hosts() {}

  /**
   * Returns a text that is equal for processes that probably share memory: those under one running
   * kernel that see the same shared-memory folder.
   */
  public static String id() {
    try {
      String kernel = Files.isReadable(BOOT_ID) ? Files.readString(BOOT_ID) : name();
      Object folder =
          Files.readAttributes(sharedMemoryFolder(), BasicFileAttributes.class).fileKey();
      return Hashing.farmHashFingerprint64().hashString(kernel + folder, UTF_8).toString();
    } catch (IOException e) {
      // With no folder to share, this process is a host of its own.
      return Alone.ID;
    }
  }

  /** Returns the machine's name, which need not resolve, or "unknown". */
  public static String name() {
    try {
      return Files.isReadable(HOST_NAME)
          ? Files.readString(HOST_NAME).strip()
          : InetAddress.getLocalHost().getHostName();
    } catch (IOException e) {
      return "unknown";
    }
  }

  /** Returns {@code TUTTI_SHM_DIR}, or /dev/shm, or the temporary folder where that is missing. */
  public static Path sharedMemoryFolder() {
    String chosen = System.getenv("TUTTI_SHM_DIR");
    if (chosen != null && !chosen.isBlank()) {
      return Path.of(chosen.strip()).toAbsolutePath();
    }
    return Files.isDirectory(DEFAULT_SHARED_MEMORY)
        ? DEFAULT_SHARED_MEMORY
        : TemporaryFolders.folder();
  }

  /**
   * Returns this machine's address on its route to the peer, which unlike its host name is one that
   * the peer's side can reach. Sends nothing.
   */
  public static InetAddress addressTowards(HostPort peer) {
    Exception problem = null;
    for (InetAddress target : peer.resolveAll()) {
      if (target.isAnyLocalAddress()) {
        return InetAddress.getLoopbackAddress();
      }
      try (DatagramSocket probe = new DatagramSocket()) {
        probe.connect(new InetSocketAddress(target, Math.max(1, peer.port())));
        return probe.getLocalAddress();
      } catch (IOException | UncheckedIOException | UnsupportedAddressTypeException e) {
        problem = e;
      }
    }
    throw new FailureException("no route to " + peer + ": " + problem, requireNonNull(problem));
  }

  /** Tells whether a connection between these two ends stays on this machine. */
  public static boolean areOne(InetSocketAddress one, InetSocketAddress other) {
    return one.getAddress().equals(other.getAddress())
        || (one.getAddress().isLoopbackAddress() && other.getAddress().isLoopbackAddress());
  }

  /** Returns a text that is equal for processes to which 127.0.0.1 means the same. */
  static String network() {
    try {
      return Files.readString(BOOT_ID) + Files.readSymbolicLink(NETWORK_NAMESPACE);
    } catch (IOException e) {
      return "";
    }
  }

  private static final class Alone {
    static final String ID = Long.toHexString(Protocol.randomId());
  }
}
