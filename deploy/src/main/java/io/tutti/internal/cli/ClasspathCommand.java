package io.tutti.internal.cli;

import io.tutti.internal.launch.Installation;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "classpath",
    description = "Prints the class path that a client needs, on Java 17 or later.",
    footer = {
      "  java -cp \"$(tutti classpath)\" Driver.java",
      "  java -cp \"$(tutti classpath --embedded)\" App.java"
    })
final class ClasspathCommand implements Callable<Integer> {
  @Option(
      names = "--embedded",
      description = "Adds the jars for embedding a worker or a coordinator, on Java 25.")
  private boolean embedded;

  @Override
  public Integer call() {
    System.out.println(
        embedded ? Installation.embeddingClassPath() : Installation.clientClassPath());
    return 0;
  }
}
