package io.tutti.internal.launch;

import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * A process that dies of any signal to stop this one's whole group, such as a terminal's Ctrl-C.
 * The ranks have then got that signal too, and must not get it twice.
 */
final class GroupWitness implements AutoCloseable {
  /** A death longer ago was not by the signal in question. */
  private static final Duration LATELY = Duration.ofSeconds(1);

  private final Process echo;
  private final CompletableFuture<Long> deathNanos;

  GroupWitness() throws IOException {
    // It sheds an outer launch's marks, whose signals do not reach this launch's ranks.
    // A terminal's other signals ask for a thread dump or a pause, and it must still answer.
    ProcessBuilder command =
        new ProcessBuilder("bash", "-c", "trap '' QUIT TSTP TTIN TTOU; ulimit -Sx hard; exec cat");
    command.environment().keySet().retainAll(List.of("PATH"));
    echo = command.redirectError(Redirect.DISCARD).start();
    deathNanos = echo.onExit().thenApply(_ -> System.nanoTime());
  }

  boolean wasSignalled() {
    return !answers() && System.nanoTime() - deathNanos.join() < LATELY.toNanos();
  }

  /** A signal that is on its way takes effect before the answer could. */
  boolean answers() {
    try {
      echo.getOutputStream().write(0);
      echo.getOutputStream().flush();
      return echo.getInputStream().read() >= 0;
    } catch (IOException _) {
      return false;
    }
  }

  @Override
  public void close() {
    echo.destroyForcibly().onExit().join();
  }
}
