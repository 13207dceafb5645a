package io.tutti.internal.rpc;

import com.google.common.base.Supplier;
import com.google.common.base.Suppliers;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/** Finds a temporary folder that serves, where the usual one is read-only, full or noexec. */
public final class TemporaryFolders {
  /** The largest library that is unpacked, with room to spare. */
  private static final long LEAST_FREE_BYTES = 8 << 20;

  private static final String USUAL = "/tmp";
  private static final String NO_EXEC = "is mounted noexec";

  /** Each folder that was looked at, in order, with its fault. Only the last can have none. */
  private static final Supplier<Map<Path, Optional<String>>> SURVEY =
      Suppliers.memoize(TemporaryFolders::survey);

  private TemporaryFolders() {}

  /** Returns a folder for files that are not run. */
  public static Path folder() {
    return withFault(Optional.empty())
        .or(() -> withFault(Optional.of(NO_EXEC)))
        .orElseThrow(() -> new FailureException(problem()));
  }

  /** Returns a folder from which a native library can be loaded. */
  public static Optional<Path> forLibraries() {
    return withFault(Optional.empty());
  }

  /** Sets the property by which a library learns where to unpack itself, unless the user has. */
  public static void offerTo(String property) {
    forLibraries()
        .ifPresent(folder -> System.getProperties().putIfAbsent(property, folder.toString()));
  }

  /** Says why no folder serves. */
  public static String problem() {
    List<String> faults =
        SURVEY.get().entrySet().stream()
            .map(each -> each.getKey() + " " + each.getValue().orElse("serves"))
            .toList();
    return "no temporary folder can be used (%s): set TMPDIR to one that can"
        .formatted(String.join(", ", faults));
  }

  private static Optional<Path> withFault(Optional<String> fault) {
    return SURVEY.get().entrySet().stream()
        .filter(each -> each.getValue().equals(fault))
        .map(Map.Entry::getKey)
        .findFirst();
  }

  private static Map<Path, Optional<String>> survey() {
    String ofJvm = System.getProperty("java.io.tmpdir", USUAL);
    List<Path> folders =
        Stream.of(
                ofJvm.equals(USUAL) ? null : ofJvm,
                System.getenv("TMPDIR"),
                USUAL,
                "/var/tmp",
                System.getenv("XDG_RUNTIME_DIR"),
                "/dev/shm",
                System.getProperty("user.home"))
            .filter(Objects::nonNull)
            .filter(name -> !name.isBlank())
            .map(name -> Path.of(name).toAbsolutePath())
            .toList();
    Map<Path, Optional<String>> faults = new LinkedHashMap<>();
    for (Path folder : folders) {
      if (faults.computeIfAbsent(folder, TemporaryFolders::fault).isEmpty()) {
        break;
      }
    }
    return faults;
  }

  private static Optional<String> fault(Path folder) {
    try {
      Path probe =
          Files.createFile(
              folder.resolve("tutti-probe-" + Long.toHexString(Protocol.randomId())),
              PrivateFiles.FOLDER_MODE);
      boolean runs = Files.isExecutable(probe);
      Files.delete(probe);
      if (folder.toFile().getUsableSpace() < LEAST_FREE_BYTES) {
        return Optional.of("is full");
      }
      return runs ? Optional.empty() : Optional.of(NO_EXEC);
    } catch (IOException e) {
      return Optional.of(Files.isDirectory(folder) ? "cannot be written" : "does not exist");
    }
  }
}
