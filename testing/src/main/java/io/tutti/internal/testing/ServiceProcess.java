package io.tutti.internal.testing;

import static io.tutti.internal.spi.ProcessEmbedding.ANSWER;
import static io.tutti.internal.spi.ProcessEmbedding.REFUSAL;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.common.io.Resources;
import io.tutti.TuttiException;
import io.tutti.internal.rpc.Security;
import java.io.BufferedReader;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/**
 * A JVM 25 that runs one service from this JVM's class path. What it logs goes to standard error.
 */
final class ServiceProcess implements AutoCloseable {
  private static final long START_SECONDS = 120;
  private static final long STOP_SECONDS = 10;

  /** Follows {@code jdk.sh}. If there is no JDK, that says how to get one. */
  private static final String START =
      """
      jdk=$(tutti_jdk 2>&1) || { echo "%s%s${jdk#tutti: }"; exit; }
      exec "$jdk/bin/java" --enable-native-access=ALL-UNNAMED --sun-misc-unsafe-memory-access=allow \\
        -Dslf4j.internal.verbosity=ERROR -cp "$1" io.tutti.internal.embedding.ServiceMain "${@:2}"
      """
          .formatted(ANSWER, REFUSAL);

  private final String role;
  private final Process process;

  /** An empty one stands for the end of the output. */
  private final BlockingQueue<Optional<String>> answers = new LinkedBlockingQueue<>();

  ServiceProcess(Map<String, String> environment, String... arguments) {
    role = arguments[0];
    try {
      String script =
          Resources.toString(Resources.getResource(ServiceProcess.class, "jdk.sh"), UTF_8) + START;
      ProcessBuilder builder =
          new ProcessBuilder("bash", "-c", script, "bash", System.getProperty("java.class.path"));
      builder.command().addAll(List.of(arguments));
      builder.environment().putAll(environment);
      builder.environment().putAll(Security.fromEnvironment(environment).forChildren());
      builder.environment().putIfAbsent("TUTTI_WARM_UP", "0");
      process = builder.redirectErrorStream(true).start();
    } catch (IOException e) {
      throw new TuttiException("cannot start a " + role + ": " + e.getMessage(), e);
    }
    Thread reader = new Thread(this::read, "tutti-" + role + "-output");
    reader.setDaemon(true);
    reader.start();
  }

  /** Returns what it says once it serves. If it does not, it is stopped. */
  String awaitReady() {
    String answer =
        next(START_SECONDS).orElse(REFUSAL + "it gave no answer; see its output on standard error");
    if (answer.startsWith(REFUSAL)) {
      close();
      throw new TuttiException(
          "cannot start a %s: %s".formatted(role, answer.substring(REFUSAL.length())));
    }
    return answer;
  }

  /** Returns nothing if it has ended, or the thread is interrupted. */
  synchronized Optional<String> ask(String question) {
    try {
      process.outputWriter(UTF_8).append(question).append('\n').flush();
      return next(Long.MAX_VALUE);
    } catch (IOException ended) {
      return Optional.empty();
    }
  }

  @Override
  public void close() {
    try {
      process.getOutputStream().close();
    } catch (IOException ended) {
      // Then it needs no telling.
    }
    process.onExit().completeOnTimeout(process, STOP_SECONDS, SECONDS).join().destroyForcibly();
  }

  private Optional<String> next(long seconds) {
    try {
      return requireNonNullElse(answers.poll(seconds, SECONDS), Optional.empty());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return Optional.empty();
    }
  }

  private void read() {
    try (BufferedReader output = process.inputReader(UTF_8)) {
      for (String line; (line = output.readLine()) != null; ) {
        if (line.startsWith(ANSWER)) {
          answers.add(Optional.of(line.substring(ANSWER.length())));
        } else {
          System.err.println(line);
        }
      }
    } catch (IOException closed) {
      // As at its end.
    } finally {
      answers.add(Optional.empty());
    }
  }
}
