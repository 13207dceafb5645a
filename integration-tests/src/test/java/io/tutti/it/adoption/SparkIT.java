package io.tutti.it.adoption;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Runs the k-means example on real Spark: executor processes on Java 17, and worker daemons. */
final class SparkIT {
  @RegisterExtension final Rig rig = new Rig();

  @Test
  void aRetriedBarrierStageFindsTheCentroidsThatTreeAggregateFinds() throws IOException {
    Daemons daemons = rig.daemons(2);
    Path output = rig.folder().resolve("centroids");

    String printed =
        rig.command("spark-example/run.sh")
            .env("JAVA_HOME", Project.java17Home().toString())
            .env("JAVA_TOOL_OPTIONS", "-XX:+UseSerialGC") // starts sooner
            .env("SPARK_LOCAL_DIRS", rig.folder().toString())
            .args("--conf", "spark.kmeans.coordinator=" + daemons.address())
            .args("--conf", "spark.kmeans.output=" + output)
            .args("--conf", "spark.kmeans.points=1001")
            .args("--conf", "spark.kmeans.clusters=5")
            .args("--conf", "spark.kmeans.iterations=4")
            .args("--conf", "spark.kmeans.failOnce=true")
            .succeedWithin(Duration.ofMinutes(8))
            .out();

    assertThat(printed).contains("on Java 17", "the centroids are equal");
    List<String> centroids = Files.readAllLines(output.resolve("allReduce.csv"));
    assertThat(centroids)
        .hasSize(5)
        .doesNotHaveDuplicates()
        .isEqualTo(Files.readAllLines(output.resolve("treeAggregate.csv")));
    assertThat(centroids.getFirst())
        .as("means, where the start was whole")
        .containsPattern("\\.[1-9]");

    Child status = rig.tutti("status", "--coordinator", daemons.address(), "--json").succeed();
    assertThat(status.out())
        .contains("\"attempt\": 0", "\"attempt\": 2")
        .doesNotContain("\"attempt\": 1");
  }
}
