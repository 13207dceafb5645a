package io.tutti.internal.worker.kernel;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.tutti.DType;
import io.tutti.ReduceOp;
import java.lang.foreign.Arena;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class KernelsTest {

  /** Compiled code is other code than the interpreter runs, so its results are checked again. */
  @ParameterizedTest
  @EnumSource(names = {"FLOAT32", "BFLOAT16", "UINT8"})
  void compiledKernelsAllocateNothingAndAreRight(DType type) {
    int count = 4099;
    Random random = new Random(2);
    long[] left = random.longs(count).toArray();
    long[] right = random.longs(count).toArray();
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    Reducer reducer = new Reducer();
    Kernels.warmUp();
    try (Arena arena = Arena.ofConfined()) {
      long[] sources = {
        new Buffer(arena, type, 1, left).address(), new Buffer(arena, type, 2, right).address()
      };
      Buffer target = new Buffer(arena, type, 3, new long[count]);

      Awaitility.await()
          .pollInSameThread()
          .pollInterval(Duration.ofMillis(10))
          .atMost(Duration.ofSeconds(100))
          .until(
              () -> {
                long before = threads.getCurrentThreadAllocatedBytes();
                for (int call = 0; call < 50; call++) {
                  reducer.fold(type, ReduceOp.SUM, target.address(), sources, 2, count);
                }
                return threads.getCurrentThreadAllocatedBytes() == before;
              });

      long[] expected = new long[count];
      Arrays.setAll(
          expected, i -> Reference.fold(type, ReduceOp.SUM, new long[] {left[i], right[i]}));
      assertThat(target.elements()).isEqualTo(expected);
    }
  }

  @Test
  void fallsBackWithOneWarningWithoutTheVectorModule(@TempDir Path reducer) throws Exception {
    Path log = reducer.resolve("log");
    Process process =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                System.getProperty("java.class.path"),
                WithoutVectors.class.getName())
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();
    try {
      assertThat(process.waitFor(100, TimeUnit.SECONDS)).isTrue();
    } finally {
      process.destroyForcibly();
    }
    assertThat(Files.readString(log))
        .containsOnlyOnce("slower, scalar kernels")
        .contains("scalar (add --add-modules jdk.incubator.vector): 6.0");
  }

  /** Runs in a JVM that lacks the module. */
  static final class WithoutVectors {
    private WithoutVectors() {}

    public static void main(String[] args) {
      Kernels.warmUp();
      try (Arena arena = Arena.ofConfined()) {
        long[] threes = new long[100];
        Arrays.fill(threes, Reference.bits(DType.BFLOAT16, 3));
        Buffer buffer = new Buffer(arena, DType.BFLOAT16, 0, threes);
        long address = buffer.address();
        new Reducer()
            .fold(
                DType.BFLOAT16,
                ReduceOp.SUM,
                address,
                new long[] {address, address},
                2,
                threes.length);
        System.out.println(
            Kernels.description() + ": " + Reference.value(DType.BFLOAT16, buffer.elements()[0]));
      }
    }
  }
}
