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
 *
 * <p>Ranks stay in the daemons' session, although one of their own would be easier to track: Linux
 * may schedule by session, and a rank that waits could then not yield its core to a daemon.
 */
final class Watchdog implements AutoCloseable {
  private static final String MARK = "TUTTI_LAUNCH";

  private final String launch = Long.toString(Protocol.randomId() >>> 2 | 1L << 61);
  private final Process script;
  private GroupWitness witness = new GroupWitness();
  private boolean marked;

  /** Takes a folder to remove if this process is killed. */
  Watchdog(Path scratch) throws IOException {
    String file = Installation.file("watchdog.sh").toString();
    // In a session of its own, and with no outer launch's mark, it survives whatever kills this.
    ProcessBuilder command =
        new ProcessBuilder("setsid", "bash", file, MARK, launch, scratch.toString());
    command.environment().keySet().retainAll(List.of("PATH"));
    script = command.redirectError(Redirect.DISCARD).start();
  }

  /** Starts a rank. Every later child of this process counts as the ranks' too. */
  Process start(ProcessBuilder command) throws IOException {
    if (!marked) {
      var _ = order("mark");
      marked = true;
    }
    command.environment().put(MARK, launch);
    Process process = command.start();
    if (!witness.answers()) {
      // This rank has missed the signal.
      witness = new GroupWitness();
    }
    return process;
  }

  /** Returns whether this process's whole group has just been signalled to stop. */
  boolean groupWasSignalled() {
    return witness.wasSignalled();
  }

  /** Sends a signal such as {@code TERM} to every process, and returns whether there was any. */
  boolean signal(String name) {
    return order("signal " + name);
  }

  /** Sends a signal to the processes that have left this one's group. */
  void signalOutsiders(String name) {
    var _ = order("signal-outsiders " + name);
  }

  /** Stops every process, even one that has left the terminal's group, and then this one. */
  void suspend() {
    var _ = order("suspend");
  }

  boolean anyRemain() {
    return signal("0");
  }

  @Override
  public void close() {
    witness.close();
    script.destroyForcibly().onExit().join();
  }

  /** Returns whether the order reached any process. */
  private synchronized boolean order(String line) {
    try {
      script.outputWriter(US_ASCII).append(line).append('\n').flush();
      String count = script.inputReader(US_ASCII).readLine();
      return count != null && !count.equals("0");
    } catch (IOException _) {
      // Someone has killed it. The ranks can go on, and are still killed as this process's
      // children.
      return false;
    }
  }
}
