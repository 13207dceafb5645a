package io.tutti.internal.launch;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

class WorkerJvmOptionsTest {
  /** The JVM says nothing of a method that has been renamed. */
  @Test
  void everyMethodThatTheCompilerIsToldOfExists() throws Exception {
    String options = Files.readString(Path.of("src/main/jvm/common.options"));
    List<MatchResult> methods =
        Pattern.compile("dontinline,([\\w.$]+)::(\\w+)").matcher(options).results().toList();

    assertThat(methods).isNotEmpty();
    for (MatchResult method : methods) {
      assertThat(
              Class.forName(method.group(1), false, getClass().getClassLoader())
                  .getDeclaredMethods())
          .extracting(Method::getName)
          .contains(method.group(2));
    }
  }
}
