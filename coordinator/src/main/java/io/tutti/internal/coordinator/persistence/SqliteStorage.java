package io.tutti.internal.coordinator.persistence;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import io.tutti.internal.rpc.PrivateFiles;
import io.tutti.internal.rpc.TemporaryFolders;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.sqlite.NativeLibraryNotFoundException;
import org.sqlite.SQLiteConfig;
import org.sqlite.SQLiteErrorCode;

/** State in one table of an SQLite database, whose file lock keeps other coordinators out. */
final class SqliteStorage implements StateStorage {
  private static final Logger LOG = LoggerFactory.getLogger(SqliteStorage.class);
  private static final int PRIMARY_CODE_MASK = 0xff;

  private static final String LIBRARY_FOLDER = "org.sqlite.tmpdir";

  private final StorageSpec.Folder spec;
  private final Connection connection;

  SqliteStorage(StorageSpec.Folder spec) {
    this.spec = spec;
    try {
      SQLiteConfig config = new SQLiteConfig();
      // Long enough for a coordinator that was just killed to lose its lock.
      config.setBusyTimeout(500);
      config.setGetGeneratedKeys(false);
      Path file = createFile(spec.path());
      TemporaryFolders.offerTo(LIBRARY_FOLDER);
      // Where no temporary folder lets a library load, as in a strict container, this one may.
      System.getProperties().putIfAbsent(LIBRARY_FOLDER, spec.path().toAbsolutePath().toString());
      connection = config.createConnection("jdbc:sqlite:" + file.toUri());
    } catch (SQLException e) {
      throw e.getCause() instanceof NativeLibraryNotFoundException
              && TemporaryFolders.forLibraries().isEmpty()
          ? new StorageException("SQLite cannot be unpacked: " + TemporaryFolders.problem(), e)
          : explain(e);
    } catch (IOException e) {
      throw new StorageException("cannot use " + spec + " (" + e + "): choose another --state", e);
    }
    try {
      // Exclusive from the start, the log needs no mapped index, which a full disk could fault in.
      execute("PRAGMA locking_mode = EXCLUSIVE");
      execute("PRAGMA journal_mode = WAL");
      execute("PRAGMA synchronous = FULL");
      execute("PRAGMA journal_size_limit = 8388608");
      execute("CREATE TABLE IF NOT EXISTS records (key BLOB PRIMARY KEY, value BLOB NOT NULL)");
    } catch (SQLException e) {
      close();
      throw explain(e);
    }
  }

  @Override
  public Map<String, ByteString> load() {
    Map<String, ByteString> values = new HashMap<>();
    try (Statement query = connection.createStatement();
        ResultSet rows = query.executeQuery("SELECT key, value FROM records")) {
      while (rows.next()) {
        values.put(new String(rows.getBytes(1), UTF_8), ByteString.copyFrom(rows.getBytes(2)));
      }
    } catch (SQLException e) {
      throw explain(e);
    }
    return values;
  }

  @Override
  public void commit(Map<String, Optional<ByteString>> changes) {
    try (PreparedStatement put = connection.prepareStatement("REPLACE INTO records VALUES (?, ?)");
        PreparedStatement delete =
            connection.prepareStatement("DELETE FROM records WHERE key = ?")) {
      execute("BEGIN IMMEDIATE");
      for (Map.Entry<String, Optional<ByteString>> change : changes.entrySet()) {
        Optional<ByteString> value = change.getValue();
        PreparedStatement statement = value.isPresent() ? put : delete;
        statement.setBytes(1, change.getKey().getBytes(UTF_8));
        if (value.isPresent()) {
          statement.setBytes(2, value.get().toByteArray());
        }
        statement.executeUpdate();
      }
      execute("COMMIT");
    } catch (SQLException e) {
      try {
        execute("ROLLBACK");
      } catch (SQLException alreadyRolledBack) {
        e.addSuppressed(alreadyRolledBack);
      }
      throw explain(e);
    }
  }

  @Override
  public void close() {
    try {
      connection.close();
    } catch (SQLException e) {
      LOG.warn("cannot close {}: {}", spec, e.getMessage());
    }
  }

  @Override
  public String toString() {
    return spec.toString();
  }

  /** Creates the database for its owner's eyes only, because it holds the ranks' secrets. */
  private static Path createFile(Path folder) throws IOException {
    Path file = PrivateFiles.createFolder(folder).resolve("state.db");
    try {
      Files.createFile(file, PrivateFiles.FILE_MODE);
    } catch (FileAlreadyExistsException fromAnEarlierRun) {
      // A copy from a backup may be open to all. SQLite gives a new log the database's mode.
      PrivateFiles.restrict(file);
      PrivateFiles.restrict(folder.resolve("state.db-wal"));
    }
    return file;
  }

  private void execute(String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.execute(sql);
    }
  }

  private StorageException explain(SQLException cause) {
    return switch (SQLiteErrorCode.getErrorCode(cause.getErrorCode() & PRIMARY_CODE_MASK)) {
      case SQLITE_BUSY, SQLITE_LOCKED -> StorageException.inUse(spec);
      case SQLITE_FULL ->
          new StorageException(
              "the disk that holds %s is full: free some space, or choose another --state"
                  .formatted(spec),
              cause);
      default ->
          new StorageException(
              "cannot use %s (%s): mend it, or choose another --state"
                  .formatted(spec, cause.getMessage()),
              cause);
    };
  }
}
