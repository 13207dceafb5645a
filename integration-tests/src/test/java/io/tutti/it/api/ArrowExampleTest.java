package io.tutti.it.api;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/**
 * The example prints Arrow's vector, by Arrow's own code, and never writes to it after the call.
 */
final class ArrowExampleTest {
  private static final String EXAMPLE = "integration-tests/examples/ArrowColumn.java";

  @RegisterExtension final Rig rig = new Rig();

  @Test
  void daemonsSumAVectorThroughItsBuffer() throws IOException {
    assertEachVectorHoldsTheSum(runWithArrow().args(EXAMPLE));
  }

  @Test
  void embeddedWorkersSumAVectorAtItsAddress() throws IOException {
    assertEachVectorHoldsTheSum(runWithArrow().args("--embedded", EXAMPLE, "address"));
  }

  private Launch runWithArrow() throws IOException {
    Path jars = Project.root().resolve("integration-tests/target/arrow.classpath");
    return rig.tutti("run", "-n", "2", "--class-path", Files.readString(jars))
        .args("-J--add-opens=java.base/java.nio=ALL-UNNAMED");
  }

  private static void assertEachVectorHoldsTheSum(Launch run) {
    assertThat(run.succeed().out().lines())
        .containsExactlyInAnyOrder(
            "rank 0: [10.0, 12.0, 14.0, 16.0]", "rank 1: [10.0, 12.0, 14.0, 16.0]");
  }
}
