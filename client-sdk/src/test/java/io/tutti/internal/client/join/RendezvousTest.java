package io.tutti.internal.client.join;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import io.tutti.TuttiException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

final class RendezvousTest {
  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(
      strings = {"file:///a b/c", " FILE:///a%20b/c/ ", "file:/a b/c/", "file://localhost/a b/c"})
  void foldersAreReadAsTyped(String uri) {
    assertThat(RendezvousPoint.parse(uri)).isEqualTo(new FolderRendezvous(Path.of("/a b/c")));
  }

  @Test
  void redisAddressesAreReadAsTyped() {
    assertThat(RendezvousPoint.parse(" Redis://[::1]:7000/runs/7/"))
        .hasToString("redis://[::1]:7000/runs/7");
    assertThat(RendezvousPoint.parse("rediss://:secret@localhost?db=2"))
        .hasToString("rediss://localhost:6379/tutti?db=2");
  }

  @Test
  void aNoteIsRemovedOnlyByItsWriter() {
    RendezvousPoint place = new FolderRendezvous(folder.resolve("new"));
    assertThat(place.read("job")).isEmpty();
    place.write("job", "first");
    place.write("job", "second");
    place.remove("job", "first");
    assertThat(place.read("job")).contains("second");
    assertThat(place.read("other job")).isEmpty();
    place.remove("job", "second");
    assertThat(folder.resolve("new")).isEmptyDirectory();
  }

  @Test
  void aJobsNameIsNeverAPath() {
    RendezvousPoint place = new FolderRendezvous(folder.resolve("inner"));
    place.write("../up/" + "x".repeat(500), "note");
    assertThat(folder.toFile().list()).containsExactly("inner");
    assertThat(folder.resolve("inner").toFile().list()).hasSize(1);
  }

  @Test
  void anUnusableFolderIsNamed() throws IOException {
    Path file = Files.createFile(folder.resolve("file"));
    assertThatExceptionOfType(TuttiException.class)
        .isThrownBy(() -> new FolderRendezvous(file).write("job", "note"))
        .withMessageContainingAll(file.toString(), "TUTTI_RENDEZVOUS");
  }
}
