package io.tutti.internal.worker.kernel;

import io.tutti.DType;
import io.tutti.ReduceOp;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/**
 * Times one fold. From the project's root:
 *
 * <pre>{@code
 * mvn -q -Pjmh -pl worker -am test -DskipTests
 * mvn -q -Pjmh -pl worker -am test -DskipTests -Djmh.args="-p reduction=FLOAT32:SUM -p bytes=8"
 * }</pre>
 */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
@Warmup(iterations = 2, time = 1)
@Measurement(iterations = 3, time = 500, timeUnit = TimeUnit.MILLISECONDS)
@Fork(1)
public class FoldBenchmark {
  @Param({
    "FLOAT32:SUM", "FLOAT32:PRODUCT", "FLOAT32:MIN", "FLOAT32:MAX",
    "FLOAT32:AVG", "FLOAT64:SUM", "FLOAT64:PRODUCT", "FLOAT64:MIN",
    "FLOAT64:MAX", "FLOAT64:AVG", "FLOAT16:SUM", "FLOAT16:PRODUCT",
    "FLOAT16:MIN", "FLOAT16:MAX", "FLOAT16:AVG", "BFLOAT16:SUM",
    "BFLOAT16:PRODUCT", "BFLOAT16:MIN", "BFLOAT16:MAX", "BFLOAT16:AVG",
    "INT8:SUM", "INT8:PRODUCT", "INT8:MIN", "INT8:MAX",
    "INT8:AVG", "INT8:BAND", "INT8:BOR", "INT8:BXOR",
    "UINT8:SUM", "UINT8:PRODUCT", "UINT8:MIN", "UINT8:MAX",
    "UINT8:AVG", "UINT8:BAND", "UINT8:BOR", "UINT8:BXOR",
    "INT16:SUM", "INT16:PRODUCT", "INT16:MIN", "INT16:MAX",
    "INT16:AVG", "INT16:BAND", "INT16:BOR", "INT16:BXOR",
    "INT32:SUM", "INT32:PRODUCT", "INT32:MIN", "INT32:MAX",
    "INT32:AVG", "INT32:BAND", "INT32:BOR", "INT32:BXOR",
    "INT64:SUM", "INT64:PRODUCT", "INT64:MIN", "INT64:MAX",
    "INT64:AVG", "INT64:BAND", "INT64:BOR", "INT64:BXOR",
    "BOOL:SUM", "BOOL:PRODUCT", "BOOL:MIN", "BOOL:MAX",
    "BOOL:BAND", "BOOL:BOR", "BOOL:BXOR"
  })
  public String reduction;

  /** The size of each source. */
  @Param("67108864")
  public long bytes;

  @Param("2")
  public int sourceCount;

  /** Whether the target and the first source are arrays. */
  @Param("false")
  public boolean onHeap;

  /** Whether the target is the first source. Sums and products then drift to infinity. */
  @Param("false")
  public boolean inPlace;

  private final Reducer reducer = new Reducer();
  private final Arena arena = Arena.ofAuto();
  private DType type;
  private ReduceOp op;
  private long[] sources;
  private @Nullable MemorySegment[] bases;
  private @Nullable MemorySegment targetBase;
  private long target;

  @Setup
  public void allocate() {
    int colon = reduction.indexOf(':');
    type = DType.valueOf(reduction.substring(0, colon));
    op = ReduceOp.valueOf(reduction.substring(colon + 1));
    target = arena.allocate(bytes, 64).address();
    sources = new long[sourceCount];
    for (int i = 0; i < sourceCount; i++) {
      sources[i] = arena.allocate(bytes, 64).address();
      reducer.fill(sources[i], bytes / type.bytes(), type.bytes(), Reference.bits(type, i + 1));
    }
    bases = new MemorySegment[sourceCount];
    if (onHeap) {
      int count = Math.toIntExact(bytes / type.bytes());
      bases[0] = Buffer.array(type, count);
      reducer.convert(type, type, bases[0], 0, null, sources[0], count, 1);
      sources[0] = 0;
      targetBase = Buffer.array(type, count);
      target = 0;
    }
    if (inPlace) {
      targetBase = bases[0];
      target = sources[0];
    }
  }

  @Benchmark
  public void fold() {
    reducer.fold(type, op, targetBase, target, bases, sources, sourceCount, bytes / type.bytes());
  }
}
