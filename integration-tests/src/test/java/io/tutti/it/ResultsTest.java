package io.tutti.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.Cluster;
import io.tutti.Device;
import io.tutti.Tutti;
import io.tutti.it.cases.Case;
import io.tutti.it.cases.Conformance;
import io.tutti.it.cases.RunCases;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Every operation gives the right bytes, on each transport and for each kind of client. */
@Tag("alone")
final class ResultsTest {
  private static final int WORKERS = 3;
  private static final Path TABLE =
      Project.root().resolve("integration-tests/src/test/resources/conformance/gloo-cases.tsv");

  @RegisterExtension static final Rig rig = new Rig();
  private static final Map<String, Daemons> clusters = new HashMap<>();

  @ParameterizedTest
  @ValueSource(strings = {"auto", "tcp"})
  void matchesGlooFromAJava17Client(String transport) {
    Daemons daemons = daemons(transport);
    Child client =
        rig.java17(Conformance.class, TABLE.toString(), daemons.address(), "cpu").succeed();

    assertThat(client.out()).isEqualToIgnoringNewLines("500 cases passed on Java 17");
    String received = "tutti_transport_bytes_total\\{[^}]*\"%s\"[^}]*} [1-9]";
    assertThat(daemons.worker(0).get("/metrics"))
        .containsPattern(received.formatted(transport.equals("tcp") ? "tcp" : "shm"))
        .doesNotContainPattern(received.formatted(transport.equals("tcp") ? "shm" : "tcp"));
  }

  static Stream<Arguments> passesOnDaemons() {
    return Stream.of("auto", "tcp")
        .flatMap(
            transport ->
                cases("arithmetic", "messages", "programs")
                    .map(check -> Arguments.of(transport, check)));
  }

  @ParameterizedTest(name = "{1} on {0}")
  @MethodSource
  void passesOnDaemons(String transport, Case check) throws Exception {
    try (Cluster cluster = Tutti.connect(daemons(transport).address())) {
      check.body().run(cluster, Device.cpu());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"auto", "tcp"})
  void passesEmbedded(String transport) {
    String[] suites = {"arithmetic", "messages", "programs"};
    Child program =
        rig.java25(RunCases.class, "local:4", "cpu")
            .args(suites)
            .env("TUTTI_TRANSPORT", transport)
            .optimized()
            .succeed();

    assertThat(program.out().lines()).containsExactlyElementsOf(names(suites));
    assertThat(program.err()).contains(transport.equals("tcp") ? "by TCP" : "by shared memory");
  }

  private static synchronized Daemons daemons(String transport) {
    return clusters.computeIfAbsent(transport, _ -> rig.daemons(WORKERS, "--transport", transport));
  }

  private static Stream<Case> cases(String... suites) {
    return Stream.of(suites).flatMap(suite -> RunCases.suite(suite).stream());
  }

  private static List<String> names(String... suites) {
    return cases(suites).map(Case::name).toList();
  }
}
