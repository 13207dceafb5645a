package io.tutti.internal.worker.engine;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Ascii;
import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import com.google.common.collect.TreeMultiset;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.meter.DataPath;
import io.tutti.internal.worker.schedule.Algorithm;
import java.io.IOException;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Runs {@code -Dtutti.seeds=N} simulations, starting at {@code -Dtutti.firstSeed=S}, as a test or
 * as a program.
 */
class FaultSimulationTest {
  /** As many as CI runs, and enough to cover everything. */
  private static final long USUAL_SEEDS = 600;

  private static final long FIRST_SEED = Long.getLong("tutti.firstSeed", 0);
  private static final long SEEDS = Long.getLong("tutti.seeds", USUAL_SEEDS);
  private static final long SEEDS_PER_REPORT = 2000;

  public static void main(String[] arguments) throws IOException {
    runSeeds();
  }

  @Test
  @Timeout(value = 1, unit = TimeUnit.HOURS) // A hang is found in simulated time.
  void everyCallEndsAndEveryResultIsRight() throws IOException {
    runSeeds();
  }

  private static void runSeeds() throws IOException {
    Multiset<String> covered = TreeMultiset.create();
    long startNanos = System.nanoTime();
    for (long done = 1; done <= SEEDS; done++) {
      simulate(FIRST_SEED + done - 1, covered);
      if (done % SEEDS_PER_REPORT == 0 || done == SEEDS) {
        double millis = (System.nanoTime() - startNanos) / 1e6 / done;
        System.out.printf("%d seeds have passed, at %.1f ms each%n", done, millis);
      }
    }
    if (SEEDS >= USUAL_SEEDS) {
      System.out.println("They ran " + covered);
      assertThat(covered.elementSet()).containsAll(everything());
    }
  }

  private static List<String> everything() {
    List<String> names = new ArrayList<>(List.of(FaultSimulation.LARGE_GROUP));
    // The simulation has no GPUs. Their two paths are counted in CudaEngineTest.
    EnumSet.complementOf(EnumSet.of(DataPath.IPC, DataPath.STAGED))
        .forEach(path -> names.add(Ascii.toLowerCase(path.name())));
    Stream.of(Kind.values())
        .filter(kind -> !kind.hasParts())
        .forEach(kind -> names.add(Ascii.toLowerCase(kind.method())));
    Stream.of(Algorithm.values()).forEach(algorithm -> names.add(algorithm.name()));
    return names;
  }

  /**
   * A mismatch with a rank that has left, a long backlog, and a failure with no link to tell it by.
   */
  @ParameterizedTest
  @ValueSource(longs = {2632, 59_594, 77_395})
  void rareSeedsPass(long seed) throws IOException {
    simulate(seed, HashMultiset.create());
  }

  @Test
  void aRunReplaysFromItsSeed() throws IOException {
    for (long seed = 0; seed < 20; seed++) {
      assertThat(trace(seed)).isEqualTo(trace(seed)).isNotEqualTo(trace(seed + 1));
    }
  }

  private static String trace(long seed) throws IOException {
    Multiset<String> covered = TreeMultiset.create();
    return simulate(seed, covered).describe() + covered;
  }

  private static FaultSimulation simulate(long seed, Multiset<String> covered) throws IOException {
    try (FaultSimulation simulation = new FaultSimulation(seed, covered)) {
      try {
        simulation.run();
      } catch (RuntimeException | AssertionError e) {
        throw new AssertionError(
            "%s; replay with -Dtutti.firstSeed=%d -Dtutti.seeds=1\n%s"
                .formatted(e.getMessage(), seed, simulation.describe()),
            e);
      }
      return simulation;
    }
  }
}
