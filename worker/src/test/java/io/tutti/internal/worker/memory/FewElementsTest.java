package io.tutti.internal.worker.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class FewElementsTest {
  private static final int BYTES = 64;

  private final Random random = new Random(1);

  @Test
  void everyShortRangeOfEveryKindOfArrayIsCopiedAsTheJdkDoes() {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment memory = arena.allocate(BYTES);
      for (Object values :
          List.of(
              new byte[64],
              new short[32],
              new int[16],
              new float[16],
              new long[8],
              new double[8])) {
        MemorySegment array = Segments.ofArray(values);
        for (int offset = 0; offset <= 16; offset++) {
          for (int bytes = 0; bytes <= 32; bytes++) {
            byte[] expected = scramble(memory);
            System.arraycopy(scramble(array), offset, expected, 3, bytes);
            Raw.copy(array, offset, null, memory.address() + 3, bytes);
            assertThat(memory.toArray(JAVA_BYTE)).isEqualTo(expected);

            expected = scramble(array);
            System.arraycopy(scramble(memory), 3, expected, offset, bytes);
            Raw.copy(null, memory.address() + 3, array, offset, bytes);
            assertThat(array.toArray(JAVA_BYTE)).isEqualTo(expected);
          }
        }
      }
    }
  }

  private byte[] scramble(MemorySegment segment) {
    byte[] bytes = new byte[BYTES];
    random.nextBytes(bytes);
    segment.copyFrom(MemorySegment.ofArray(bytes));
    return bytes;
  }
}
