package io.tutti.internal.settings;

import static java.util.Objects.requireNonNull;

import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.PrivateFiles;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.slf4j.LoggerFactory;

/** Chooses a coordinator's default state folder, in a home that several hosts may share. */
final class StateFolders {
  private StateFolders() {}

  /** An address that every host has gives its plain folder to the first host that asks. */
  static Path claim(Path parent, HostPort listen, String hostName) {
    String name = listen.host() + "-" + listen.port();
    Path plain = parent.resolve(name);
    // A container gets a new name of this form each time, and a volume of its own.
    if (!(listen.isWildcard() || listen.isLoopback()) || hostName.matches("[0-9a-f]{12}")) {
      return plain;
    }
    String host = hostName.replaceFirst("\\..*", "").replaceAll("[^\\w-]", "_");
    String owner = owner(parent.resolve(name + ".host"), host);
    if (owner.equals(host)) {
      return plain;
    }
    Path own = parent.resolve(name + "@" + host);
    if (!Files.exists(own)) {
      LoggerFactory.getLogger(StateFolders.class)
          .warn(
              "the state in {} is that of the host {}, so this one starts anew in {}; if it is the same host, give --state file:{}",
              plain,
              owner,
              own,
              plain);
    }
    return own;
  }

  /** A link is made whole in one step, on a network's file system too. */
  private static String owner(Path mark, String host) {
    try {
      PrivateFiles.createFolder(requireNonNull(mark.getParent()));
      try {
        Files.createSymbolicLink(mark, Path.of(host));
      } catch (FileAlreadyExistsException claimed) {
        return Files.readSymbolicLink(mark).toString();
      }
    } catch (IOException e) {
      // Opening the state will say what is wrong with the folder.
    }
    return host;
  }
}
