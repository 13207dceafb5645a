package io.tutti.internal.cli;

import io.tutti.internal.launch.Parent;
import java.util.Map;

/**
 * {@code tutti worker} as another command starts it. It has one flag and so needs no parser, whose
 * classes are too old for the JVM to cache.
 */
final class ChildWorker {
  private ChildWorker() {}

  /** Takes {@code --name NAME}. The other settings are variables. */
  static void main(String[] arguments) {
    Parent.watch();
    Signals.interruptOnStop();
    try {
      new WorkerCommand().runWith(Map.of(arguments[0], arguments[1]));
      System.exit(0);
    } catch (Exception e) {
      System.exit(Main.failed(e, "worker"));
    }
  }
}
