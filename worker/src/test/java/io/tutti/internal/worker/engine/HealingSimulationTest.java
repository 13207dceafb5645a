package io.tutti.internal.worker.engine;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Multiset;
import com.google.common.collect.TreeMultiset;
import java.io.IOException;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Runs {@code -Dtutti.seeds=N} simulations of healing, starting at {@code -Dtutti.firstSeed=S}. */
class HealingSimulationTest {
  private static final long USUAL_SEEDS = 150;
  private static final long FIRST_SEED = Long.getLong("tutti.firstSeed", 0);
  private static final long SEEDS = Long.getLong("tutti.seeds", USUAL_SEEDS);

  @Test
  @Timeout(value = 1, unit = TimeUnit.HOURS) // A hang is found in simulated time.
  void aRestoredGroupIsUntouchedByTheLivesThatItReplaced() throws IOException {
    Multiset<String> covered = TreeMultiset.create();
    for (long seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
      try (HealingSimulation simulation = new HealingSimulation(seed, covered)) {
        try {
          simulation.run();
        } catch (RuntimeException | AssertionError e) {
          throw new AssertionError(
              "%s; replay with -Dtutti.firstSeed=%d -Dtutti.seeds=1\n%s"
                  .formatted(e.getMessage(), seed, simulation.describe()),
              e);
        }
      }
    }
    if (SEEDS >= USUAL_SEEDS) {
      System.out.println(SEEDS + " seeds have passed, with " + covered);
      assertThat(covered.elementSet()).containsAll(HealingSimulation.HAZARDS);
    }
  }
}
