package io.tutti.internal.worker.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CacheLinesTest {
  private static final int MARGIN = 200;

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 64, 65, 4000, 65_536, 65_537, 300_001})
  void eachLineOfTheRangeIsTouchedAndNothingElse(int bytes) {
    check(bytes, address -> CacheLines.claim(address, bytes));
    check(bytes, address -> CacheLines.handBack(address, bytes));
  }

  private static void check(int bytes, LongConsumer touch) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment memory = arena.allocate(bytes + 2 * MARGIN).fill((byte) 1);
      touch.accept(memory.address() + MARGIN);
      IntStream spoiled =
          IntStream.range(-MARGIN, bytes + MARGIN)
              .filter(offset -> memory.get(JAVA_BYTE, MARGIN + offset) != 1);
      assertThat(spoiled.toArray())
          .isEqualTo(IntStream.range(0, bytes).filter(offset -> offset % 64 == 0).toArray());
    }
  }
}
