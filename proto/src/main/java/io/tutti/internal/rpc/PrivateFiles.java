package io.tutti.internal.rpc;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** Files and folders for their owner's eyes only. */
public final class PrivateFiles {
  public static final FileAttribute<Set<PosixFilePermission>> FILE_MODE = mode("rw-------");

  public static final FileAttribute<Set<PosixFilePermission>> FOLDER_MODE = mode("rwx------");

  private PrivateFiles() {}

  /** Returns where Tutti keeps this user's state. It need not exist. */
  public static Path stateFolder(Map<String, String> environment) {
    return stateHome(environment)
        .or(() -> stateHome(System.getenv()))
        .orElseGet(() -> Path.of(System.getProperty("user.home"), ".local/state"))
        .resolve("tutti");
  }

  /** Creates a folder and its missing parents. Those that exist stay as they are. */
  @CanIgnoreReturnValue
  public static Path createFolder(Path folder) throws IOException {
    return Files.isDirectory(folder) ? folder : Files.createDirectories(folder, FOLDER_MODE);
  }

  /** Shuts other users out of a regular file, if there is one at this path. */
  public static void restrict(Path file) throws IOException {
    if (Files.isRegularFile(file) && !isPrivate(Files.getPosixFilePermissions(file))) {
      Files.setPosixFilePermissions(file, FILE_MODE.value());
    }
  }

  static boolean isPrivate(Set<PosixFilePermission> permissions) {
    return FOLDER_MODE.value().containsAll(permissions);
  }

  private static Optional<Path> stateHome(Map<String, String> environment) {
    return path(environment, "XDG_STATE_HOME")
        .or(() -> path(environment, "HOME").map(home -> home.resolve(".local/state")));
  }

  private static Optional<Path> path(Map<String, String> environment, String name) {
    return Optional.ofNullable(environment.get(name)).map(Path::of).filter(Path::isAbsolute);
  }

  private static FileAttribute<Set<PosixFilePermission>> mode(String permissions) {
    return PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString(permissions));
  }
}
