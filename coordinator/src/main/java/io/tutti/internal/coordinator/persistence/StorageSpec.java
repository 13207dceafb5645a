package io.tutti.internal.coordinator.persistence;

import io.tutti.internal.rpc.RedisUrl;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A value of {@code --state}. */
public sealed interface StorageSpec {
  /** Takes hold of the storage, or throws {@link StorageException}. */
  StateStorage open();

  /** Reads {@code memory}, {@code file:DIR} or a {@link RedisUrl}. */
  static StorageSpec parse(String text) {
    String bare = text.strip();
    Matcher folder = Folder.SYNTAX.matcher(bare);
    if (bare.equalsIgnoreCase("memory")) {
      return new Memory();
    } else if (folder.matches()) {
      return Folder.of(folder.group("path"));
    } else if (RedisUrl.isMeant(bare)) {
      try {
        return new Redis(RedisUrl.parse(bare));
      } catch (IllegalArgumentException e) {
        throw new IllegalArgumentException("--state: " + e.getMessage(), e);
      }
    }
    throw new IllegalArgumentException(
        "--state must be memory, file:DIR or redis://HOST:PORT/PREFIX, not \"%s\""
            .formatted(bare.replaceFirst("(?s).*@", "...@")));
  }

  /** State that ends with the process. */
  record Memory() implements StorageSpec {
    @Override
    public StateStorage open() {
      return new MemoryStorage();
    }

    @Override
    public String toString() {
      return "memory";
    }
  }

  /** A folder that holds an SQLite database. */
  record Folder(Path path) implements StorageSpec {
    private static final Pattern SYNTAX = Pattern.compile("(?i)file:\\s*(?<path>.+)");

    private static Folder of(String path) {
      // A shell leaves the tilde in file:~/state as it is.
      String expanded =
          path.startsWith("~/") ? System.getProperty("user.home") + path.substring(1) : path;
      return new Folder(Path.of(expanded).toAbsolutePath().normalize());
    }

    @Override
    public StateStorage open() {
      return new SqliteStorage(this);
    }

    @Override
    public String toString() {
      return "file:" + path;
    }
  }

  /** Keys under a prefix in a Redis server. */
  record Redis(RedisUrl url) implements StorageSpec {
    @Override
    public StateStorage open() {
      return new RedisStorage(this);
    }

    @Override
    public String toString() {
      return url.toString();
    }
  }
}
