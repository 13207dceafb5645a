package io.tutti.internal.launch;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.tutti.internal.rpc.Protocol;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Path;
import java.util.List;

/**
 * Drives {@code watchdog.sh}, which knows every process of the ranks and ends them all if this one
 * is killed. A rank may be any command, so nothing inside it could do that.
 */
final class Watchdog implements AutoCloseable {
  private static final String MARK = "TUTTI_LAUNCH";

  private final String launch = Long.toHexString(Protocol.randomId());
  private final Process script;

  /** Takes a folder to remove if this process is killed. */
  Watchdog(Path scratch) throws IOException {
    String file = Installation.file("watchdog.sh").toString();
    // In a session of its own, and with no outer launch's mark, it survives whatever kills this.
    ProcessBuilder command =
        new ProcessBuilder("setsid", "bash", file, MARK + "=" + launch, scratch.toString());
    command.environment().keySet().retainAll(List.of("PATH"));
    script = command.redirectError(Redirect.DISCARD).start();
  }

  /** Starts a command in a session of its own, where a terminal's signals do not reach it. */
  Process start(ProcessBuilder command) throws IOException {
    command.command().addAll(0, List.of("setsid", "--"));
    command.environment().put(MARK, launch);
    Process process = command.start();
    order("watch " + process.pid());
    return process;
  }

  /** Tells that a command has ended. */
  void forget(Process process) {
    order("forget " + process.pid());
  }

  /** Sends a signal such as {@code TERM} to every process, and returns whether there was any. */
  synchronized boolean signal(String name) {
    order("signal " + name);
    try {
      String count = script.inputReader(US_ASCII).readLine();
      return count != null && !count.equals("0");
    } catch (IOException _) {
      return false;
    }
  }

  boolean anyRemain() {
    return signal("0");
  }

  /** Stops every process and then this one, as Ctrl-Z would. */
  void suspend() {
    order("suspend");
  }

  @Override
  public void close() {
    script.destroyForcibly().onExit().join();
  }

  private synchronized void order(String line) {
    try {
      script.outputWriter(US_ASCII).append(line).append('\n').flush();
    } catch (IOException _) {
      // Someone has killed it. The ranks can go on, and are still killed as this process's
      // children.
    }
  }
}
