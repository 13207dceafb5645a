package io.tutti.internal.worker.kernel;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.worker.kernel.Buffer.Place;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Arrays;
import java.util.Random;
import org.awaitility.Awaitility;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class KernelsTest {

  /** Compiled code is other code than the interpreter runs, so its results are checked again. */
  @ParameterizedTest
  @CsvSource({
    "FLOAT32, SUM, TYPED_ARRAY",
    "FLOAT32, AVG, NATIVE",
    "FLOAT64, MAX, BYTES",
    "FLOAT16, SUM, NATIVE",
    "BFLOAT16, SUM, TYPED_ARRAY",
    "UINT8, MIN, NATIVE",
    "INT16, PRODUCT, TYPED_ARRAY"
  })
  void compiledKernelsAllocateNothingAndAreRight(DType type, ReduceOp op, Place place) {
    int count = 4099;
    Random random = new Random(2);
    long[] left = random.longs(count).toArray();
    long[] right = random.longs(count).toArray();
    long[] expected = new long[count];
    Arrays.setAll(expected, i -> Reference.fold(type, op, new long[] {left[i], right[i]}));
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    Reducer reducer = new Reducer();
    try (Arena arena = Arena.ofConfined()) {
      Buffer original = new Buffer(arena, Place.NATIVE, type, 1, left);
      Buffer own = new Buffer(arena, place, type, 3, left);
      Buffer other = new Buffer(arena, Place.NATIVE, type, 8, right);
      @Nullable MemorySegment[] bases = {own.base(), null};
      long[] sources = {own.address(), other.address()};

      Awaitility.await()
          .pollInSameThread()
          .pollInterval(Duration.ofMillis(10))
          .atMost(Duration.ofSeconds(100))
          .until(
              () -> {
                long before = threads.getCurrentThreadAllocatedBytes();
                for (int call = 0; call < 2000; call++) {
                  reducer.convert(
                      type, type, bases[0], sources[0], null, original.address(), count, 1);
                  reducer.fold(type, op, bases[0], sources[0], bases, sources, 2, count);
                }
                return threads.getCurrentThreadAllocatedBytes() == before;
              });

      assertThat(own.elements()).isEqualTo(expected);
    }
  }
}
