package io.tutti.internal.launch;

import com.google.common.base.Strings;
import io.tutti.TuttiException;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.settings.WorkerOptions;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/**
 * Worker daemons that are this process's children. Each stops, with no draining, when its standard
 * input ends: when this is closed, or when the process dies.
 */
public final class Daemons implements AutoCloseable {
  private static final String MAIN_CLASS = "io.tutti.internal.cli.ChildWorker";
  private static final Duration READY_LIMIT = Duration.ofMinutes(5);

  private sealed interface Event {}

  private record Ready(String line) implements Event {}

  private record Ended(String name, ChildProcess child, int exitCode) implements Event {}

  private final List<ChildProcess> children = new ArrayList<>();

  /** Gets two events from each daemon, at most. */
  private final BlockingQueue<Event> events = new LinkedBlockingQueue<>();

  private final boolean heedSignals;

  private Daemons(boolean heedSignals) {
    this.heedSignals = heedSignals;
  }

  /** Returns daemons that a signal stops too. */
  public static Daemons standing() {
    return new Daemons(true);
  }

  /** Returns daemons that outlast a signal to a whole job, whose ranks need them to wind down. */
  public static Daemons forOneJob() {
    return new Daemons(false);
  }

  /**
   * Starts daemons, all at once, and waits until they are ready.
   *
   * @param variables the daemons' settings
   * @return their ready lines, in the order of their names
   */
  public List<String> start(int count, HostPort coordinator, Map<String, String> variables)
      throws IOException, InterruptedException {
    // Ranks are placed by name, and w10 would come before w2.
    int digits = Integer.toString(count - 1).length();
    for (int index = 0; index < count; index++) {
      startOne("w" + Strings.padStart("" + index, digits, '0'), coordinator, variables);
    }
    List<String> lines = new ArrayList<>();
    while (lines.size() < count) {
      switch (events.poll(READY_LIMIT.toSeconds(), TimeUnit.SECONDS)) {
        case Ready ready -> lines.add(ready.line());
        case Ended ended -> throw new TuttiException(describe(ended) + " during start-up");
        case null -> throw new TuttiException("the workers did not get ready in 5 minutes");
      }
    }
    return lines.stream().sorted().toList();
  }

  /** Waits until another daemon ends, and says which and how. */
  public String awaitEnd() throws InterruptedException {
    return describe((Ended) events.take());
  }

  @Override
  public void close() {
    for (ChildProcess child : children) {
      try {
        child.process().getOutputStream().close();
      } catch (IOException _) {
        // It has ended already.
      }
    }
    ChildProcess.reap(children);
  }

  private void startOne(String name, HostPort coordinator, Map<String, String> variables)
      throws IOException {
    ProcessBuilder command = ChildProcess.command(Installation.serviceCommand());
    command.command().addAll(List.of(MAIN_CLASS, "--name", name, Boolean.toString(heedSignals)));
    command.environment().putAll(variables);
    command.environment().put(WorkerOptions.COORDINATOR.variable(), coordinator.toString());
    command.environment().put(WorkerOptions.DRAIN_TIMEOUT.variable(), "0s");
    Process process = command.start();
    ChildProcess child =
        new ChildProcess(
            process,
            new Relay(process.getInputStream(), text -> hear(name, text)),
            new Relay(process.getErrorStream(), text -> hear(name, text)));
    children.add(child);
    var _ = child.exit().thenAccept(code -> events.add(new Ended(name, child, code)));
  }

  private boolean hear(String name, String text) {
    for (String line : text.lines().toList()) {
      if (line.startsWith("worker ready ")) {
        events.add(new Ready(line));
      } else {
        // A prefix would spoil a line of JSON, which names its process anyway.
        Outlet.ERR.write(this, (line.startsWith("{") ? "" : "[" + name + "] ") + line + "\n");
      }
    }
    return true;
  }

  private static String describe(Ended ended) {
    ChildProcess.finishOutput(List.of(ended.child()));
    return "worker " + ended.name() + " ended with exit code " + ended.exitCode();
  }
}
