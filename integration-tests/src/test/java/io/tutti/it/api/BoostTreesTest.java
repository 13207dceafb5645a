package io.tutti.it.api;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The example of gradient-boosted trees. */
final class BoostTreesTest {
  @RegisterExtension final Rig rig = new Rig();

  /** Three ranks get unequal shares of the test images. */
  @Test
  void threeRanksLearnExactlyWhatOneProcessDoes() {
    List<String> alone = train(1);
    assertThat(alone).hasSize(2);
    assertThat(alone.getLast()).matches("round 2 test loss 0\\.7\\d+ accuracy 0\\.(79|8)\\d+");
    assertThat(train(3)).isEqualTo(alone);
  }

  private List<String> train(int ranks) {
    return rig.tutti("run", "-n", "" + ranks, "--embedded", "client-sdk/examples/BoostTrees.java")
        .args(Project.fashionMnist().toString(), "2")
        .succeed()
        .out()
        .lines()
        .toList();
  }
}
