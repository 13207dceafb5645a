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
import java.util.function.Consumer;

/** Worker daemons that are this process's children. Closing stops them, with no draining. */
public final class Daemons implements AutoCloseable {
  private static final String MAIN_CLASS = "io.tutti.internal.cli.ChildWorker";
  private static final Duration READY_LIMIT = Duration.ofMinutes(5);

  private sealed interface Event {}

  private record Ready(String line) implements Event {}

  private record Ended(String name, ChildJvm child, int exitCode) implements Event {}

  private final List<ChildJvm> children = new ArrayList<>();

  /** Gets two events from each daemon, at most. */
  private final BlockingQueue<Event> events = new LinkedBlockingQueue<>();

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
    ChildJvm.stop(children);
  }

  private void startOne(String name, HostPort coordinator, Map<String, String> variables)
      throws IOException {
    ProcessBuilder command =
        ChildJvm.command(List.of("-cp", Installation.classPath(), MAIN_CLASS, "--name", name));
    command.environment().putAll(variables);
    command.environment().put(WorkerOptions.COORDINATOR.variable(), coordinator.toString());
    command.environment().put(WorkerOptions.DRAIN_TIMEOUT.variable(), "0s");
    // A prefix would spoil a line of JSON, which names its process anyway.
    Consumer<String> log =
        line -> Relay.to(System.err).accept(line.startsWith("{") ? line : "[" + name + "] " + line);
    Consumer<String> out =
        line -> {
          if (line.startsWith("worker ready ")) {
            events.add(new Ready(line.strip()));
          } else {
            log.accept(line);
          }
        };
    ChildJvm child = new ChildJvm(command, out, log);
    children.add(child);
    var _ = child.exit().thenAccept(code -> events.add(new Ended(name, child, code)));
  }

  private static String describe(Ended ended) {
    ended.child().finishOutput();
    return "worker " + ended.name() + " ended with exit code " + ended.exitCode();
  }
}
