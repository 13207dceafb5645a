package io.tutti;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Compiles the guides' Java snippets, each as a method's body. */
final class SnippetsTest {
  private static final Pattern SNIPPET = Pattern.compile("```java\n(.*?)```", Pattern.DOTALL);
  private static final String HEAD =
      """
      import io.tutti.*;
      import java.math.*;
      import java.nio.*;
      import java.nio.charset.*;
      import java.time.*;
      import java.util.*;
      import java.util.concurrent.*;

      class Snippets {
        Group world;
        Tensor tensor, in, out;
      """;

  @ParameterizedTest
  @ValueSource(strings = {"api.md", "joining.md", "migrating.md"})
  void compileOnJava17(String page, @TempDir Path folder) throws IOException {
    String text = Files.readString(Path.of("..", "docs", page));
    List<String> snippets = SNIPPET.matcher(text).results().map(it -> it.group(1)).toList();
    assertThat(snippets).isNotEmpty();
    StringBuilder source = new StringBuilder(HEAD);
    for (int index = 0; index < snippets.size(); index++) {
      source.append("void snippet%s() {%n%s}%n".formatted(index, snippets.get(index)));
    }
    Path file = Files.writeString(folder.resolve("Snippets.java"), source.append("}"));
    String[] arguments = {
      "--release=17", "-proc:none", "-cp", System.getProperty("java.class.path"), file.toString()
    };
    ByteArrayOutputStream messages = new ByteArrayOutputStream();
    int code = ToolProvider.getSystemJavaCompiler().run(null, messages, messages, arguments);
    assertThat(code).as("javac said: %s", messages.toString(UTF_8)).isZero();
  }
}
