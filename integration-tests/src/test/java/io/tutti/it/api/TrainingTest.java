package io.tutti.it.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.util.regex.Pattern;
import java.util.stream.DoubleStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The training example, with the kinds of worker that {@code RunTest} does not give it. */
final class TrainingTest {
  /** Loss and accuracy after each epoch, from PyTorch's DistributedDataParallel on Gloo. */
  private static final double[] PYTORCH = {
    0.6225, 0.7898, 0.5598, 0.8121, 0.5318, 0.8192, 0.5150, 0.8249, 0.5036, 0.8276
  };

  private static final Pattern FIGURES = Pattern.compile("test loss (\\S+) accuracy (\\S+)");

  @RegisterExtension final Rig rig = new Rig().optimize();

  @Test
  void fourEmbeddedRanksTrainAsPyTorchDoes() {
    assertTrainsAsPyTorchDoes(rig.tutti("run", "-n", "4", "--embedded"));
  }

  @Test
  void oneRankThatCannotMapItsDaemonTrainsAsPyTorchDoes() {
    assertTrainsAsPyTorchDoes(
        rig.tutti("run", "-n", "1", "--coordinator", rig.daemons(1).address())
            .env("TUTTI_SHM_DIR", rig.folder().toString()));
  }

  private static void assertTrainsAsPyTorchDoes(Launch run) {
    run.args("client-sdk/examples/TrainFashionMnist.java", Project.fashionMnist().toString());
    double[] figures =
        FIGURES
            .matcher(run.succeed().out())
            .results()
            .flatMapToDouble(
                epoch ->
                    DoubleStream.of(
                        Double.parseDouble(epoch.group(1)), Double.parseDouble(epoch.group(2))))
            .toArray();

    assertThat(figures).containsExactly(PYTORCH, within(0.001));
  }
}
