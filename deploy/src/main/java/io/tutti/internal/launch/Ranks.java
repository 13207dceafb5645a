package io.tutti.internal.launch;

import io.tutti.TuttiException;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** The copies of a program that are this process's children. Closing stops those that remain. */
public final class Ranks implements AutoCloseable {
  /** The rank at fault may be slower to say why than the ranks that it took down. */
  private static final Duration LAST_WORDS = Duration.ofSeconds(2);

  private record Exit(int rank, int code) {}

  private final List<ChildJvm> children = new ArrayList<>();

  /** Gets one entry from each rank. */
  private final BlockingQueue<Exit> exits = new LinkedBlockingQueue<>();

  /** Starts the ranks. Rank 0 reads this process's standard input. */
  public void start(
      int size,
      UserProgram program,
      List<String> arguments,
      List<String> javaOptions,
      Map<String, String> variables)
      throws IOException {
    List<String> words = new ArrayList<>(javaOptions);
    words.addAll(
        List.of("-cp", program.classPath(), RankMain.class.getName(), program.mainClass()));
    words.addAll(arguments);
    for (int rank = 0; rank < size; rank++) {
      startOne(rank, size, ChildJvm.command(words), variables);
    }
  }

  /**
   * Waits for the ranks to end or, unless told to keep going, for one to fail.
   *
   * @throws TuttiException naming the ranks that failed
   */
  public void await(boolean keepGoing) throws InterruptedException {
    List<String> failures = new ArrayList<>();
    long deadlineNanos = 0;
    for (int running = children.size(); running > 0; running--) {
      Exit exit =
          keepGoing || failures.isEmpty()
              ? exits.take()
              : exits.poll(deadlineNanos - System.nanoTime(), TimeUnit.NANOSECONDS);
      if (exit == null) {
        failures.add("stopped the other " + (running == 1 ? "rank" : running + " ranks"));
        break;
      }
      if (exit.code() != 0) {
        if (failures.isEmpty()) {
          deadlineNanos = System.nanoTime() + LAST_WORDS.toNanos();
        }
        failures.add("rank " + exit.rank() + " failed with exit code " + exit.code());
      }
    }
    if (!failures.isEmpty()) {
      throw new TuttiException(String.join("; ", failures));
    }
  }

  @Override
  public void close() {
    ChildJvm.stop(children);
  }

  private void startOne(int rank, int size, ProcessBuilder command, Map<String, String> variables)
      throws IOException {
    Map<String, String> environment = command.environment();
    environment.remove("TUTTI_WORKER");
    environment.putAll(variables);
    environment.put("RANK", Integer.toString(rank));
    environment.put("LOCAL_RANK", Integer.toString(rank));
    environment.put("WORLD_SIZE", Integer.toString(size));
    if (rank == 0) {
      command.redirectInput(ProcessBuilder.Redirect.INHERIT);
    }
    ChildJvm child = new ChildJvm(command, Relay.to(System.out), Relay.to(System.err));
    children.add(child);
    var _ = child.exit().thenAccept(code -> exits.add(new Exit(rank, code)));
  }
}
