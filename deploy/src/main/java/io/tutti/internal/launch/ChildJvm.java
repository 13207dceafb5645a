package io.tutti.internal.launch;

import io.tutti.internal.settings.WorkerOptions;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** A JVM that this process has started, with its output relayed. */
final class ChildJvm {
  private static final Duration STOP_LIMIT = Duration.ofSeconds(5);

  private final Process process;
  private final Relay out;
  private final Relay err;

  ChildJvm(ProcessBuilder command, Consumer<String> outLines, Consumer<String> errLines)
      throws IOException {
    process = command.start();
    process.getOutputStream().close();
    out = new Relay(process.getInputStream(), outLines);
    err = new Relay(process.getErrorStream(), errLines);
  }

  /** Prepares a JVM with this one's variables, less those that would make children clash. */
  static ProcessBuilder command(List<String> arguments) {
    ProcessBuilder command = new ProcessBuilder(Installation.javaCommand());
    command.command().addAll(arguments);
    WorkerOptions.IDENTITY.forEach(setting -> command.environment().remove(setting.variable()));
    return command;
  }

  /** Completes with the exit code. */
  CompletableFuture<Integer> exit() {
    return process.onExit().thenApply(Process::exitValue);
  }

  /** Waits until a child that has ended has had its say. */
  void finishOutput() {
    out.finish();
    err.finish();
  }

  /** Asks children and their descendants to end, kills those that do not, and clears up. */
  static void stop(List<ChildJvm> children) {
    // Handles, because destroying a Process closes its pipes with output still in them.
    List<ProcessHandle> descendants =
        children.stream()
            .filter(child -> child.process.isAlive())
            .flatMap(child -> child.process.descendants())
            .toList();
    children.forEach(child -> child.process.toHandle().destroy());
    descendants.forEach(ProcessHandle::destroy);
    awaitExit(children);
    children.forEach(child -> child.process.toHandle().destroyForcibly());
    descendants.forEach(ProcessHandle::destroyForcibly);
    awaitExit(children);
    children.forEach(ChildJvm::finishOutput);
    SharedFolder.sweep();
  }

  private static void awaitExit(List<ChildJvm> children) {
    CompletableFuture.allOf(children.stream().map(ChildJvm::exit).toArray(CompletableFuture[]::new))
        .thenApply(_ -> true)
        .completeOnTimeout(false, STOP_LIMIT.toMillis(), TimeUnit.MILLISECONDS)
        .join();
  }
}
