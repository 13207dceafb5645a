package io.tutti.internal.launch;

import static com.google.common.util.concurrent.Uninterruptibles.sleepUninterruptibly;

import io.tutti.TuttiException;
import io.tutti.internal.rpc.Units;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.function.Supplier;

/**
 * The copies of a program that are this process's children. Closing stops those that remain, and
 * whatever they have started.
 */
public final class Ranks implements AutoCloseable {
  /** How far a job has got. Before any rank has joined, there is no place to take over. */
  public enum Stage {
    NOT_BEGUN,
    BEGUN,
    ENDED
  }

  /** The rank at fault may be slower to say why than the ranks that it took down. */
  private static final Duration LAST_WORDS = Duration.ofSeconds(2);

  /** A stop that takes less than this is not worth a message. */
  private static final Duration PROMPT_STOP = Duration.ofSeconds(1);

  /** Longer than a JVM takes to hand a signal on. */
  private static final Duration SIGNAL_DELAY = Duration.ofSeconds(1);

  private static final Duration KILL_LIMIT = Duration.ofSeconds(5);
  private static final Duration POLL_INTERVAL = Duration.ofMillis(50);

  private record Exit(int rank, int code) {}

  /** Every copy that has been started, replaced ones too. */
  private final List<ChildProcess> children = new ArrayList<>();

  private IntFunction<ProcessBuilder> copies = _ -> new ProcessBuilder();

  /** Gets one entry from each copy. */
  private final BlockingQueue<Exit> exits = new LinkedBlockingQueue<>();

  private final Watchdog watchdog;
  private final Duration stopTimeout;
  private final Consumer<String> notices;

  /**
   * Starts no rank yet.
   *
   * @param scratch a folder to remove if this process is killed
   * @param stopTimeout how long ranks have between a signal to stop and SIGKILL
   * @param notices gets what the user should be told of a stop
   */
  public Ranks(Path scratch, Duration stopTimeout, Consumer<String> notices) throws IOException {
    this.watchdog = new Watchdog(scratch);
    this.stopTimeout = stopTimeout;
    this.notices = notices;
  }

  /** Starts the ranks. Rank 0 reads this process's standard input. */
  public void start(int size, RankCommand command, Map<String, String> variables)
      throws IOException {
    copies = rank -> prepare(rank, size, command.builder(), variables);
    for (int rank = 0; rank < size; rank++) {
      startOne(rank, copies.apply(rank));
    }
  }

  /**
   * Waits for the ranks to end or, unless told to keep going, for one to fail for good.
   *
   * @param restarts how many replacements it may start for copies that fail
   * @param stage tells how far the job has got
   * @throws TuttiException naming the ranks that failed, and any output that was lost
   */
  public void await(boolean keepGoing, int restarts, Supplier<Stage> stage)
      throws InterruptedException, IOException {
    List<String> failures = new ArrayList<>();
    long deadlineNanos = 0;
    int running = children.size();
    for (int replaced = 0; running > 0; ) {
      boolean goesOn = keepGoing || failures.isEmpty();
      Exit exit =
          goesOn
              ? exits.take()
              : exits.poll(deadlineNanos - System.nanoTime(), TimeUnit.NANOSECONDS);
      if (exit == null) {
        failures.add("stopped the other " + (running == 1 ? "rank" : running + " ranks"));
        break;
      }
      if (watchdog.groupWasSignalled()) {
        // The rank has ended of a signal that is about to interrupt this thread.
        Thread.sleep(SIGNAL_DELAY);
      }
      String failure = "rank " + exit.rank() + " failed with exit code " + exit.code();
      Stage now = exit.code() != 0 && goesOn && replaced < restarts ? stage.get() : Stage.ENDED;
      if (now != Stage.ENDED) {
        tell(
            "%s; starting a replacement (%s of at most %s)"
                .formatted(failure, ++replaced, restarts));
        ProcessBuilder replacement = copies.apply(exit.rank());
        replacement.environment().put("TUTTI_REPLACEMENT", "true");
        if (now == Stage.NOT_BEGUN) {
          replacement.environment().put("TUTTI_LAUNCH_NOT_BEGUN", "true");
        }
        startOne(exit.rank(), replacement);
        continue;
      }
      running--;
      if (exit.code() != 0) {
        if (failures.isEmpty()) {
          deadlineNanos = System.nanoTime() + LAST_WORDS.toNanos();
        }
        failures.add(
            failure
                + (restarts > 0 && replaced == restarts ? ", and --max-restarts is used up" : ""));
      }
    }
    if (running == 0) {
      ChildProcess.finishOutput(children);
    }
    stop();
    Outlet.OUT.failure().ifPresent(why -> failures.addFirst("cannot write the output: " + why));
    Outlet.ERR.failure().ifPresent(why -> failures.addFirst("cannot write the errors: " + why));
    if (!failures.isEmpty()) {
      throw new TuttiException(String.join("; ", failures));
    }
  }

  /**
   * Sees that every process of the ranks gets, once, a signal such as {@code INT} that this one has
   * got, and kills those that outlast the stop timeout. Once it has said that it waits, an
   * interrupt ends the wait.
   */
  public void passOn(String signal) {
    if (!watchdog.groupWasSignalled()) {
      sleepUninterruptibly(POLL_INTERVAL); // timeout signals this process first, and then its group
    }
    if (watchdog.groupWasSignalled()) {
      watchdog.signalOutsiders(signal);
    } else {
      var _ = watchdog.signal(signal);
    }
    finish(signal, true);
  }

  private void stop() {
    finish("TERM", watchdog.signal("TERM"));
  }

  private void finish(String signal, boolean anyMayRemain) {
    if (anyMayRemain && !endInTime(signal)) {
      tell("killing the ranks' processes that still run");
      long deadlineNanos = System.nanoTime() + KILL_LIMIT.toNanos();
      while (watchdog.signal("KILL") && System.nanoTime() - deadlineNanos < 0) {
        sleepUninterruptibly(POLL_INTERVAL);
      }
    }
    ChildProcess.reap(children);
    children.clear();
    Outlet.ERR.endLine();
  }

  /** Stops the ranks and this process, for Ctrl-Z. */
  public void suspend() {
    watchdog.suspend();
  }

  /** Lets suspended ranks go on. */
  public void resume() {
    var _ = watchdog.signal("CONT");
  }

  @Override
  public void close() {
    try (watchdog) {
      if (!children.isEmpty()) {
        stop();
      }
    }
  }

  private boolean endInTime(String signal) {
    long startNanos = System.nanoTime();
    boolean told = false;
    while (watchdog.anyRemain()) {
      Duration waited = Duration.ofNanos(System.nanoTime() - startNanos);
      // Some senders, such as timeout, signal twice at once, which is no sign of impatience.
      boolean impatient = Thread.interrupted() && told;
      if (impatient || waited.compareTo(stopTimeout) >= 0) {
        return false;
      }
      if (!told && waited.compareTo(PROMPT_STOP) >= 0) {
        told = true;
        tell(
            "the ranks have %s to end after SIG%s (--stop-timeout); another signal kills them now"
                .formatted(Units.formatDuration(stopTimeout), signal));
      }
      sleepUninterruptibly(POLL_INTERVAL);
    }
    return true;
  }

  private void tell(String notice) {
    Outlet.ERR.endLine();
    notices.accept(notice);
  }

  private static ProcessBuilder prepare(
      int rank, int size, ProcessBuilder command, Map<String, String> variables) {
    Map<String, String> environment = command.environment();
    environment.remove("TUTTI_WORKER");
    environment.remove("TUTTI_REPLACEMENT");
    environment.remove("TUTTI_LAUNCH_NOT_BEGUN");
    environment.putAll(variables);
    environment.put("RANK", Integer.toString(rank));
    environment.put("LOCAL_RANK", Integer.toString(rank));
    environment.put("WORLD_SIZE", Integer.toString(size));
    environment.put("LOCAL_WORLD_SIZE", Integer.toString(size));
    if (rank == 0) {
      command.redirectInput(ProcessBuilder.Redirect.INHERIT);
    }
    return command;
  }

  private void startOne(int rank, ProcessBuilder command) throws IOException {
    Process process = watchdog.start(command);
    ChildProcess child =
        new ChildProcess(
            process,
            Relay.to(Outlet.OUT, process.getInputStream()),
            Relay.to(Outlet.ERR, process.getErrorStream()));
    children.add(child);
    process.getOutputStream().close();
    var _ = child.exit().thenAccept(code -> exits.add(new Exit(rank, code)));
  }
}
