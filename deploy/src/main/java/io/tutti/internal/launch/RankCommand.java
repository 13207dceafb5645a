package io.tutti.internal.launch;

import com.google.common.base.Splitter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * How each rank is started.
 *
 * @param java the words that start a Java program, or none if the arguments are the whole command
 * @param arguments the last of this process's own
 */
public record RankCommand(List<String> java, List<String> arguments) {
  /** What a JVM reads for bytes that are not text in its locale. */
  private static final char UNREADABLE = '\uFFFD';

  /** Refuses a command that cannot be started. */
  public static RankCommand of(List<String> words) {
    String name = words.getFirst();
    boolean isPath = name.contains("/");
    String folders = isPath ? "" : System.getenv().getOrDefault("PATH", "/bin:/usr/bin");
    if (name.indexOf(UNREADABLE) < 0
        && Splitter.on(':')
            .splitToStream(folders)
            .map(folder -> Path.of(folder).resolve(name))
            .noneMatch(file -> Files.isRegularFile(file) && Files.isExecutable(file))) {
      throw new IllegalArgumentException(
          isPath ? name + " is not an executable file" : "no command " + name + " is on the PATH");
    }
    return new RankCommand(List.of(), words);
  }

  ProcessBuilder builder() {
    List<String> words = new ArrayList<>(java);
    if (arguments.stream().allMatch(argument -> argument.indexOf(UNREADABLE) < 0)) {
      words.addAll(arguments);
    } else {
      String script = Installation.file("raw-arguments.sh").toString();
      String pid = Long.toString(ProcessHandle.current().pid());
      words.addAll(0, List.of("bash", script, pid, Integer.toString(arguments.size())));
    }
    ProcessBuilder builder = ChildProcess.command(words);
    if (java.isEmpty()) {
      restoreLocale(builder.environment());
    }
    return builder;
  }

  /** Undoes what {@code launch.sh} did for the sake of JVMs. */
  private static void restoreLocale(Map<String, String> environment) {
    switch (System.getProperty("tutti.replaced.locale")) {
      case null -> {}
      case "" -> environment.remove("LC_ALL");
      case String locale -> environment.put("LC_ALL", locale);
    }
  }
}
