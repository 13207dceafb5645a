package io.tutti.internal.launch;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.TuttiException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

final class UserProgramTest {
  @TempDir Path sources;
  @TempDir Path classes;

  @Test
  void compilesTheFilesThatAProgramUses() throws IOException {
    write("a/c/Helper.java", "package a.c; public class Helper {}");
    Path file =
        write("a/b/App.java", "package a.b; class App { void main() { new a.c.Helper(); } }");

    assertThat(UserProgram.prepare(file, "", classes).mainClass()).isEqualTo("a.b.App");
    assertThat(classes.resolve("a/c/Helper.class")).exists();
  }

  @Test
  void theMainClassNeedNotBeFirstOrNamedAfterTheFile() throws IOException {
    Path file = write("my-app.java", "record Point() {} public class App { void main() {} }");

    assertThat(UserProgram.prepare(file, "", classes).mainClass()).isEqualTo("App");
  }

  @Test
  void tuttisJarsComeFirstAndTheLibrariesLast() throws IOException {
    Path file = write("App.java", "void main() {}");

    assertThat(UserProgram.prepare(file, "a.jar:b.jar", classes).classPath())
        .isEqualTo(Installation.classPath() + ":" + classes + ":a.jar:b.jar");
  }

  @Test
  void refusesWhatCannotStart() throws IOException {
    Path bare = sources.resolve("bare.jar");
    new JarOutputStream(Files.newOutputStream(bare), new Manifest()).close();

    assertRefused(bare, "names no Main-Class");
    assertRefused(write("text.jar", "text"), "is not a jar");
    assertRefused(write("Library.java", "class Library {}"), "has no main method");
    assertRefused(write("Empty.java", ""), "has no main method");
  }

  private void assertRefused(Path file, String message) {
    assertThatThrownBy(() -> UserProgram.prepare(file, "", classes))
        .isInstanceOf(TuttiException.class)
        .hasMessageContainingAll(file.toString(), message);
  }

  private Path write(String name, String text) throws IOException {
    Files.createDirectories(sources.resolve(name).getParent());
    return Files.writeString(sources.resolve(name), text);
  }
}
