package io.tutti.it.api;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.harness.Child;
import io.tutti.it.harness.Rig;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The example of a halo exchange, beside a plain loop over the whole plate. */
final class HeatEquationTest {
  /** Three ranks get unequal strips, and the heat has time to reach every edge. */
  private static final int SIDE = 50;

  private static final int STEPS = 1001;

  @RegisterExtension final Rig rig = new Rig();

  @Test
  void threeRanksGiveTheBitsOfOneProcess() {
    Child run =
        rig.tutti("run", "-n", "3", "--embedded", "client-sdk/examples/HeatEquation.java")
            .args("" + SIDE, "" + STEPS)
            .succeed();
    assertThat(run.out().lines()).containsExactlyElementsOf(solveAlone());
  }

  private static List<String> solveAlone() {
    List<String> lines = new ArrayList<>();
    double[][] plate = new double[SIDE + 2][SIDE];
    for (int y = SIDE / 4; y < SIDE / 2; y++) {
      Arrays.fill(plate[y + 1], SIDE / 4, 3 * SIDE / 4, 100);
    }
    for (int step = 1; step <= STEPS; step++) {
      double[][] next = new double[SIDE + 2][SIDE];
      double change = 0;
      for (int y = 1; y <= SIDE; y++) {
        for (int x = 1; x < SIDE - 1; x++) {
          double around = plate[y - 1][x] + plate[y + 1][x] + plate[y][x - 1] + plate[y][x + 1];
          next[y][x] = plate[y][x] + 0.2 * (around - 4 * plate[y][x]);
          change = Math.max(change, Math.abs(next[y][x] - plate[y][x]));
        }
      }
      plate = next;
      if (step % 500 == 0) {
        lines.add(String.format(Locale.ROOT, "step %d largest change %.6e", step, change));
      }
    }
    double[] all = Arrays.stream(plate, 1, SIDE + 1).flatMapToDouble(Arrays::stream).toArray();
    double mean = Arrays.stream(all).average().orElseThrow();
    lines.add(String.format(Locale.ROOT, "mean %.6f checksum %08x", mean, Arrays.hashCode(all)));
    return lines;
  }
}
