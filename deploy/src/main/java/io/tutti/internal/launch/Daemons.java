package io.tutti.internal.launch;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Strings;
import com.google.common.collect.Maps;
import io.tutti.TuttiException;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.settings.WorkerOptions;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/**
 * Worker daemons that are this process's children. Each stops, with no draining, when its standard
 * input ends: when this is closed, or when the process dies.
 */
public final class Daemons implements AutoCloseable {
  private static final String MAIN_CLASS = "io.tutti.internal.cli.ChildWorker";
  private static final Duration READY_LIMIT = Duration.ofMinutes(5);

  sealed interface Event {}

  private record Ready(String line) implements Event {}

  /** Which daemon has ended, and how. */
  public record End(String name, int exitCode) implements Event {
    @Override
    public String toString() {
      return "worker " + name + " ended with exit code " + exitCode;
    }
  }

  private record Daemon(ChildProcess child, Map<String, String> variables) {}

  private final Map<String, Daemon> byName = new ConcurrentHashMap<>();

  /** Gets two events from each start of a daemon, at most. */
  private final BlockingQueue<Event> events = new LinkedBlockingQueue<>();

  private final boolean heedSignals;
  private boolean draining;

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

  /** Starts so many daemons with the same settings, which do not drain. */
  public List<String> start(int count, HostPort coordinator, Map<String, String> variables)
      throws IOException, InterruptedException {
    Map<String, String> all = new HashMap<>(variables);
    all.put(WorkerOptions.COORDINATOR.variable(), coordinator.toString());
    all.put(WorkerOptions.DRAIN_TIMEOUT.variable(), "0s");
    // Ranks are placed by name, and w10 would come before w2.
    int digits = Integer.toString(count - 1).length();
    List<String> names =
        IntStream.range(0, count)
            .mapToObj(at -> "w" + Strings.padStart("" + at, digits, '0'))
            .toList();
    return start(Maps.toMap(names, _ -> all));
  }

  /**
   * Starts daemons, all at once, and waits until they are ready.
   *
   * @param variables each daemon's settings, by its name
   * @return their ready lines, in the order of their names
   */
  public List<String> start(Map<String, Map<String, String>> variables)
      throws IOException, InterruptedException {
    for (Map.Entry<String, Map<String, String>> daemon : variables.entrySet()) {
      startOne(daemon.getKey(), daemon.getValue());
    }
    List<String> lines = new ArrayList<>();
    while (lines.size() < variables.size()) {
      switch (events.poll(READY_LIMIT.toSeconds(), TimeUnit.SECONDS)) {
        case Ready ready -> lines.add(ready.line());
        case End end -> throw new TuttiException(heardOut(end) + " during start-up");
        case null -> throw new TuttiException("the workers did not get ready in 5 minutes");
      }
    }
    return lines.stream().sorted().toList();
  }

  /** Waits until another daemon ends. */
  public End awaitEnd() throws InterruptedException {
    while (true) {
      if (events.take() instanceof End end) {
        return heardOut(end);
      }
    }
  }

  /** Starts a daemon again, and returns true, unless they are draining. */
  public synchronized boolean restart(End end) throws IOException {
    if (!draining) {
      startOne(end.name(), requireNonNull(byName.get(end.name())).variables());
    }
    return !draining;
  }

  /** Sends every daemon SIGTERM, and waits until all have ended. */
  public void drain() {
    synchronized (this) {
      draining = true;
    }
    // Handles, because destroying a Process also ends its input.
    children().forEach(child -> child.process().toHandle().destroy());
    children().forEach(child -> child.exit().join());
  }

  private List<ChildProcess> children() {
    return byName.values().stream().map(Daemon::child).toList();
  }

  @Override
  public void close() {
    List<ChildProcess> children = children();
    for (ChildProcess child : children) {
      try {
        child.process().getOutputStream().close();
      } catch (IOException _) {
        // It has ended already.
      }
    }
    ChildProcess.reap(children);
  }

  private void startOne(String name, Map<String, String> variables) throws IOException {
    ProcessBuilder command = ChildProcess.command(Installation.serviceCommand());
    command.command().addAll(List.of(MAIN_CLASS, "--name", name, Boolean.toString(heedSignals)));
    command.environment().putAll(variables);
    Process process = command.start();
    ChildProcess child =
        new ChildProcess(
            process,
            new Relay(process.getInputStream(), text -> hear(name, text)),
            new Relay(process.getErrorStream(), text -> hear(name, text)));
    byName.put(name, new Daemon(child, variables));
    var _ = child.exit().thenAccept(code -> events.add(new End(name, code)));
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

  private End heardOut(End end) {
    ChildProcess.finishOutput(List.of(requireNonNull(byName.get(end.name())).child()));
    return end;
  }
}
