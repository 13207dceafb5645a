package io.tutti.internal.embedding;

import static io.tutti.internal.spi.ProcessEmbedding.ANSWER;
import static io.tutti.internal.spi.ProcessEmbedding.REFUSAL;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.settings.Values;
import io.tutti.internal.settings.WorkerOptions;
import io.tutti.internal.spi.Embedding;
import io.tutti.internal.worker.Worker;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.Writer;
import java.time.Duration;
import java.util.Base64;
import java.util.Map;

/** One service, as the child of a JVM that is too old to embed it. It ends with its input. */
final class ServiceMain {
  private ServiceMain() {}

  /** Takes {@code coordinator LISTEN}, or {@code worker COORDINATOR NAME}. */
  static void main(String[] arguments) throws IOException {
    var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    try {
      if (arguments[0].equals("coordinator")) {
        coordinate(HostPort.parse(arguments[1]), input);
      } else {
        work(arguments[1], arguments[2], input);
      }
    } catch (RuntimeException e) {
      answer(REFUSAL + String.valueOf(e.getMessage()).replace('\n', ' '));
    }
    System.exit(0);
  }

  /**
   * Each line of input is how long to wait for the jobs to end, and is answered by whether they
   * did.
   */
  private static void coordinate(HostPort listen, BufferedReader input) throws IOException {
    try (Embedding.Coordinator coordinator =
        new ServerEmbedding().startCoordinator(listen, System.getenv())) {
      answer(coordinator.address());
      for (String line; (line = input.readLine()) != null; ) {
        Duration limit = Duration.parse(line);
        // Meanwhile the input may end.
        Thread.startVirtualThread(() -> answer(coordinator.awaitIdle(limit)));
      }
    }
  }

  private static void work(String coordinator, String name, BufferedReader input)
      throws IOException {
    Map<String, String> flags =
        Map.of(WorkerOptions.COORDINATOR.flag(), coordinator, WorkerOptions.NAME.flag(), name);
    try (Worker worker = Worker.start(WorkerOptions.daemon(new Values(System.getenv(), flags)))) {
      answer(Base64.getEncoder().encodeToString(worker.info().toByteArray()));
      input.transferTo(Writer.nullWriter());
    }
  }

  private static void answer(Object text) {
    System.out.println(ANSWER + text);
  }
}
