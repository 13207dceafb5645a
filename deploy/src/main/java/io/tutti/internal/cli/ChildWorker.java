package io.tutti.internal.cli;

import java.util.Map;

/**
 * {@code tutti worker} as another command starts it. It has one flag and so needs no parser, whose
 * classes are too old for the JVM to cache.
 */
final class ChildWorker {
  private ChildWorker() {}

  /**
   * Takes {@code --name NAME}, and whether a signal stops it as the end of its standard input does.
   * The other settings are variables.
   */
  static void main(String[] arguments) {
    if (Boolean.parseBoolean(arguments[2])) {
      Signals.interruptOnStop();
    } else {
      Signals.ignoreStop();
    }
    Signals.interruptAtEndOfInput();
    try {
      new WorkerCommand().runWith(Map.of(arguments[0], arguments[1]));
      System.exit(0);
    } catch (Exception e) {
      System.exit(Main.failed(e, "worker"));
    }
  }
}
