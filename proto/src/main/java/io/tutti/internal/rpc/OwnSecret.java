package io.tutti.internal.rpc;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.StandardOpenOption.SYNC;
import static java.nio.file.StandardOpenOption.WRITE;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFileAttributes;
import java.util.Map;

/**
 * What a user's processes share when no token is set: a file that is made at first use.
 *
 * @param origin where it is from, for the message when a peer has another
 */
record OwnSecret(Secret secret, String origin) {
  /** With nowhere to keep one, the ranks of one process still share this. */
  static final Secret OF_THIS_PROCESS = Secret.random();

  /**
   * Reads the file, after making it if there is none.
   *
   * @throws IllegalArgumentException if the file is damaged, or others can read it
   */
  static OwnSecret find(Map<String, String> environment) {
    try {
      Path file = PrivateFiles.stateFolder(environment).resolve("secret");
      if (!file.isAbsolute()) {
        throw new IOException("the user has no home");
      } else if (!Files.exists(file)) {
        create(file);
      }
      return new OwnSecret(read(file), "its user's secret in " + file);
    } catch (IOException | InvalidPathException | UnsupportedOperationException e) {
      return new OwnSecret(
          OF_THIS_PROCESS,
          "a secret of its own, since it cannot keep one under XDG_STATE_HOME or HOME (" + e + ")");
    }
  }

  /** A link appears whole or not at all, and unlike a rename never replaces another's secret. */
  private static void create(Path file) throws IOException {
    Path folder = PrivateFiles.createFolder(requireNonNull(file.getParent()));
    Path draft = Files.createTempFile(folder, "secret", null, PrivateFiles.FILE_MODE);
    try {
      Files.writeString(draft, Secret.random().hex() + "\n", WRITE, SYNC);
      Files.createLink(file, draft);
    } catch (FileAlreadyExistsException e) {
      // Another process was first, and its secret serves.
    } finally {
      Files.delete(draft);
    }
  }

  private static Secret read(Path file) throws IOException {
    PosixFileAttributes attributes = Files.readAttributes(file, PosixFileAttributes.class);
    if (!PrivateFiles.isPrivate(attributes.permissions())) {
      throw unusable(file, "is open to other users, who may know it by now");
    }
    // Only root can read a private file that is somebody else's.
    if ("root".equals(System.getProperty("user.name"))
        && !attributes.owner().getName().equals("root")) {
      throw new IOException(file + " belongs to " + attributes.owner().getName());
    }
    return Secret.parse(Files.readString(file, ISO_8859_1).strip())
        .orElseThrow(() -> unusable(file, "is not 64 hex digits"));
  }

  private static IllegalArgumentException unusable(Path file, String problem) {
    return new IllegalArgumentException(
        "the secret in %s %s: delete the file to have a new one made, or set TUTTI_TOKEN"
            .formatted(file, problem));
  }
}
