package io.tutti.internal.embedding;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.spi.Embedding;
import io.tutti.internal.spi.WorkerBackend;
import java.util.Map;
import java.util.ServiceLoader;
import org.junit.jupiter.api.Test;

final class ServerEmbeddingTest {
  private static final HostPort ANY_PORT = new HostPort("127.0.0.1", 0);

  private final Embedding embedding = ServiceLoader.load(Embedding.class).findFirst().orElseThrow();

  @Test
  void aWorkerReadsTheCommandsVariablesButServesNoClients() {
    Map<String, String> variables =
        Map.of("TUTTI_TRANSPORT", "TCP", "TUTTI_LISTEN", "127.0.0.1:0", "TUTTI_MEMORY_LIMIT", "");
    try (Embedding.Coordinator coordinator = embedding.startCoordinator(ANY_PORT, variables);
        WorkerBackend worker = embedding.startWorker("inside", coordinator.address(), variables)) {
      assertThat(worker.info().getName()).isEqualTo("inside");
      assertThat(worker.info().getTcpOnly()).isTrue();
      assertThat(worker.info().getGrpcAddress()).isEmpty();
      assertThat(worker.info().getMetricsAddress()).isEmpty();
    }
  }

  @Test
  void aPortInUseIsBlamedOnTheVariableThatChoseIt() {
    try (Embedding.Coordinator first = embedding.startCoordinator(ANY_PORT, Map.of())) {
      assertThatThrownBy(() -> embedding.startCoordinator(first.address(), Map.of()))
          .hasMessageContainingAll("port " + first.address().port() + " is in use", "MASTER_PORT");
    }
  }

  @Test
  void aBadVariableIsNamed() {
    assertThatThrownBy(
            () -> embedding.startWorker("w", ANY_PORT, Map.of("TUTTI_MEMORY_LIMIT", "x")))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageStartingWith("TUTTI_MEMORY_LIMIT: ");
  }
}
