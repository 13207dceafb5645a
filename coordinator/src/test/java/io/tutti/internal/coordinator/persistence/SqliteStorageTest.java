package io.tutti.internal.coordinator.persistence;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

final class SqliteStorageTest extends StorageContract.Durable {
  private static final String AWKWARD_NAME = "new folder?mode=ro#%41";

  @TempDir Path folder;

  @Override
  StorageSpec spec() {
    return StorageSpec.parse("file:" + folder.resolve(AWKWARD_NAME) + "/");
  }

  @Test
  void onlyItsOwnerCanReadTheFiles() throws IOException {
    storage.commit(Map.of("key", text("secret")));

    for (String file : List.of("state.db", "state.db-wal")) {
      assertThat(Files.getPosixFilePermissions(folder.resolve(AWKWARD_NAME).resolve(file)))
          .isEqualTo(PosixFilePermissions.fromString("rw-------"));
    }
    assertThat(Files.getPosixFilePermissions(folder.resolve(AWKWARD_NAME)))
        .isEqualTo(PosixFilePermissions.fromString("rwx------"));
  }

  @Test
  void aCopyThatOthersCouldReadIsClosedToThem() throws IOException {
    Path file = Files.createFile(folder.resolve("state.db"));
    Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rw-r--r--"));

    StorageSpec.parse("file:" + folder).open().close();

    assertThat(Files.getPosixFilePermissions(file))
        .isEqualTo(PosixFilePermissions.fromString("rw-------"));
  }

  @Test
  void aFileThatIsNoDatabaseIsRefusedAndLeftAlone() throws IOException {
    String notes = "somebody's notes\n".repeat(100);
    Path file = Files.writeString(folder.resolve("state.db"), notes);

    assertThatThrownBy(StorageSpec.parse("file:" + folder)::open)
        .hasMessageContainingAll("not a database", "--state");
    assertThatThrownBy(StorageSpec.parse("file:" + file)::open).hasMessageContaining("--state");
    assertThat(file).hasContent(notes);
  }
}
