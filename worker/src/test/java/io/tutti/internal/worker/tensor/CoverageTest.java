package io.tutti.internal.worker.tensor;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class CoverageTest {
  @Test
  void overlapsWhereAPlainListOfRangesDoes() {
    Random random = new Random(1);
    Coverage coverage = new Coverage();
    List<int[]> ranges = new ArrayList<>();
    for (int step = 0; step < 20_000; step++) {
      int start = random.nextInt(60);
      int end = start + 1 + random.nextInt(8);
      assertThat(coverage.overlaps(start, end))
          .isEqualTo(ranges.stream().anyMatch(range -> range[0] < end && start < range[1]));
      if (random.nextInt(12) >= ranges.size()) {
        coverage.change(start, end, 1);
        ranges.add(new int[] {start, end});
      } else {
        int[] range = ranges.remove(random.nextInt(ranges.size()));
        coverage.change(range[0], range[1], -1);
      }
    }
    ranges.forEach(range -> coverage.change(range[0], range[1], -1));
    assertThat(coverage.isEmpty()).isTrue();
  }
}
