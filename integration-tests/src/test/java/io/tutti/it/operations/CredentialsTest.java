package io.tutti.it.operations;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.harness.Child;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

final class CredentialsTest {
  @RegisterExtension final Rig rig = new Rig();

  @Test
  void whoeverHadTheFileOpenSeesNothingOfTheKey() throws IOException {
    Path file = rig.write("tutti.pem", "old");
    Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rw-r--r--"));

    try (InputStream opened = Files.newInputStream(file)) {
      rig.tutti("credentials", "pem", file.toString()).succeed();
      assertThat(new String(opened.readAllBytes(), UTF_8)).isEqualTo("old");
    }
    assertThat(file).content().contains("PRIVATE KEY");
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(file)))
        .isEqualTo("rw-------");
  }

  @Test
  void aPipeTakesTheKeyButTheShellsFileAndAFolderDoNot() {
    Path file = rig.folder().resolve("reader.key");
    Child piped = inShell("\"$@\" | cat", file);
    Child redirected = inShell("\"$@\" >\"$0\"", file);

    assertThat(piped.out()).matches("[0-9a-f]{32}\n");
    assertThat(redirected.exitCode()).isNotZero();
    assertThat(redirected.err()).contains("leave out the >");
    assertThat(file).isEmptyFile();
    assertThat(inShell("\"$@\" \"$0\"", rig.folder()).err()).contains("name a file");
  }

  private Child inShell(String script, Path path) {
    return rig.tutti("credentials", "reader").prefix("bash", "-c", script, path.toString()).run();
  }
}
