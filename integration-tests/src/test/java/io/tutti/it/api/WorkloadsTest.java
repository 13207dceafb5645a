package io.tutti.it.api;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.harness.Child;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Programs that people run on other libraries. Each checks its own results. */
@ParameterizedClass
@ValueSource(strings = {"cpu", "cuda"})
final class WorkloadsTest {
  @RegisterExtension final Rig rig = new Rig();

  @Parameter String device;

  @BeforeEach
  void provideTheDevice() {
    if (device.equals("cuda")) {
      rig.useStandInGpus();
    }
  }

  @Test
  void pipelineStagesRunOnAnyThreads() {
    Child run = rig.tutti("run", "-n", "2", example("PipelineStages").toString(), device).succeed();
    assertThat(run.out().lines())
        .hasSize(6)
        .allMatch(line -> line.matches("(messages|broadcasts) on [017] helper threads: right"));
  }

  @Test
  void tensorsAndObjectsGatherToTheRoot() {
    Map<String, String> master =
        Map.of("MASTER_ADDR", "127.0.0.1", "MASTER_PORT", "" + Rig.freePort(), "WORLD_SIZE", "2");
    List<Child> ranks =
        IntStream.range(0, 2)
            .mapToObj(
                rank ->
                    rig.java25(example("GatherObjects"), device)
                        .env(master)
                        .env("RANK", "" + rank)
                        .start())
            .toList();
    assertThat(ranks).allMatch(rank -> rank.exitCode() == 0);
    assertThat(ranks.getFirst().out())
        .contains("UINT8[2] on " + device, "[rank 0, rank 1]", "[INT64[1, 2], INT64[2, 2]]");
  }

  @Test
  void nestedContainersReduceStackAndCat() {
    String program = example("NestedContainers").toString();
    Child run = rig.tutti("run", "-n", "4", "--embedded", program, device).succeed();
    assertThat(run.out().lines()).hasSize(7);
    assertThat(run.out())
        .contains("reduce AVG: {a=INT64[3] on " + device, "stack: {a=INT64[4, 3]", "FLOAT32[22]");
  }

  private static Path example(String name) {
    return Project.root().resolve("client-sdk/examples/" + name + ".java");
  }
}
