package io.tutti.internal.client.join;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.tutti.TuttiException;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Protocol;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Optional;

/** A rendezvous in a folder that all ranks share, with one file for each job. */
record FolderRendezvous(Path folder) implements RendezvousPoint {
  private static final int MAX_NOTE_BYTES = 1024;

  /** Reads what follows {@code file:}. */
  static FolderRendezvous parse(String rest) {
    String path = rest.replaceFirst("(?i)^//(localhost)?(?=/)", "");
    if (!path.startsWith("/") || path.startsWith("//")) {
      throw new IllegalArgumentException(
          "\"file:" + rest + "\" needs an absolute folder, as in file:///shared/folder");
    }
    try {
      return new FolderRendezvous(Path.of(URI.create("file:" + path)));
    } catch (IllegalArgumentException e) {
      // People type paths, spaces and all, and seldom escape them.
      return new FolderRendezvous(Path.of(path));
    }
  }

  @Override
  public Optional<String> read(String job) {
    try (InputStream in = Files.newInputStream(file(job))) {
      return Optional.of(new String(in.readNBytes(MAX_NOTE_BYTES), UTF_8));
    } catch (NoSuchFileException e) {
      return Optional.empty();
    } catch (IOException e) {
      throw unusable(e);
    }
  }

  @Override
  public void write(String job, String note) {
    Path draft = folder.resolve(".tutti-" + Long.toHexString(Protocol.randomId()));
    try {
      Files.createDirectories(folder);
      try {
        Files.writeString(draft, note);
        Files.move(draft, file(job), StandardCopyOption.ATOMIC_MOVE);
      } finally {
        Files.deleteIfExists(draft);
      }
    } catch (IOException e) {
      throw unusable(e);
    }
  }

  @Override
  public void remove(String job, String note) {
    try {
      if (read(job).equals(Optional.of(note))) {
        Files.deleteIfExists(file(job));
      }
    } catch (IOException e) {
      throw unusable(e);
    }
  }

  @Override
  public Optional<HostPort> landmark() {
    return Optional.empty();
  }

  @Override
  public String toString() {
    return "the folder " + folder;
  }

  /** A job's name is any text, so it must not become a path. */
  private Path file(String job) {
    return folder.resolve("tutti-" + Hashing.farmHashFingerprint64().hashString(job, UTF_8));
  }

  private TuttiException unusable(IOException cause) {
    return new TuttiException("cannot meet in " + this + " (TUTTI_RENDEZVOUS): " + cause, cause);
  }
}
