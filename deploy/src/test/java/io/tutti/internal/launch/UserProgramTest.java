package io.tutti.internal.launch;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.TuttiException;
import io.tutti.internal.logging.LogLevel;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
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

    assertThat(command(file, "")).endsWith("a.b.App");
    assertThat(classes.resolve("a/c/Helper.class")).exists();
  }

  @Test
  void theMainClassNeedNotBeFirstOrNamedAfterTheFile() throws IOException {
    Path file = write("my-app.java", "record Point() {} public class App { void main() {} }");

    assertThat(command(file, "")).endsWith("App");
  }

  @Test
  void aLibraryOrLoggerThatTheProgramBringsIsNotSupplied() throws IOException {
    write("own/App.class", "");
    String own = sources.resolve("own").toString();
    assertThat(String.join(" ", command("App", own)))
        .contains("logger.options", "slf4j-api", "slf4j-simple", "protobuf-java", "jcuda.jar")
        .doesNotContain("jvm.options", "sqlite");

    write("own/simplelogger.properties", "");
    assertThat(String.join(" ", command("App", own)))
        .contains("slf4j-simple")
        .doesNotContain("logger.options", "simpleLogger");

    write("own/org/slf4j/Logger.class", "");
    write("own/org/slf4j/impl/StaticLoggerBinder.class", "");
    write("own/com/google/protobuf/Parser.class", "");
    write("own/jcuda/driver/JCudaDriver.class", "");
    assertThat(String.join(" ", command("App", own)))
        .doesNotContain("slf4j", "protobuf-java", "jcuda");
  }

  @Test
  void aJarGetsWhatItsManifestOpens() throws IOException {
    String text =
        """
        Manifest-Version: 1.0
        Main-Class: a.App
        Add-Opens: java.base/java.nio java.base/java.lang
        """;
    Manifest manifest = new Manifest(new ByteArrayInputStream(text.getBytes(UTF_8)));
    Path jar = sources.resolve("app.jar");
    new JarOutputStream(Files.newOutputStream(jar), manifest).close();

    assertThat(command(jar, ""))
        .contains(
            "--add-opens=java.base/java.nio=ALL-UNNAMED",
            "--add-opens=java.base/java.lang=ALL-UNNAMED")
        .endsWith("a.App");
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
    assertThatThrownBy(() -> command(file, ""))
        .isInstanceOf(TuttiException.class)
        .hasMessageContainingAll(file.toString(), message);
  }

  private List<String> command(Object program, String libraries) throws IOException {
    return UserProgram.prepare(program.toString(), libraries, classes)
        .command(List.of(), LogLevel.INFO);
  }

  private Path write(String name, String text) throws IOException {
    Files.createDirectories(sources.resolve(name).getParent());
    return Files.writeString(sources.resolve(name), text);
  }
}
