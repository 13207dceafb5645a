package io.tutti.internal.launch;

import io.tutti.internal.settings.WorkerOptions;
import io.tutti.internal.worker.memory.SharedFolder;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** A process that this one has started, with its output relayed. */
record ChildProcess(Process process, Relay out, Relay err) {
  private static final Duration EXIT_LIMIT = Duration.ofSeconds(5);

  /**
   * Prepares a command with this process's variables, less those that would make children clash.
   */
  static ProcessBuilder command(List<String> words) {
    ProcessBuilder command = new ProcessBuilder(words);
    WorkerOptions.IDENTITY.forEach(setting -> command.environment().remove(setting.variable()));
    return command;
  }

  /** Completes with the exit code. */
  CompletableFuture<Integer> exit() {
    return process.onExit().thenApply(Process::exitValue);
  }

  /** Waits until children that have ended have had their say. */
  static void finishOutput(List<ChildProcess> children) {
    Relay.finish(children.stream().flatMap(child -> Stream.of(child.out, child.err)).toList());
  }

  /** Waits for children that were told to end, kills those that do not, and clears up. */
  static void reap(List<ChildProcess> children) {
    awaitExit(children);
    // Handles, because destroying a Process closes its pipes with output still in them.
    children.forEach(child -> child.process.toHandle().destroyForcibly());
    awaitExit(children);
    finishOutput(children);
    SharedFolder.sweep();
  }

  private static void awaitExit(List<ChildProcess> children) {
    CompletableFuture.allOf(
            children.stream().map(ChildProcess::exit).toArray(CompletableFuture[]::new))
        .thenApply(_ -> true)
        .completeOnTimeout(false, EXIT_LIMIT.toMillis(), TimeUnit.MILLISECONDS)
        .join();
  }
}
