package io.tutti.internal.worker.group;

import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/**
 * Times what each call pays for its rank's history. From the project's root:
 *
 * <pre>{@code
 * mvn -q -Pjmh -pl worker -am test -DskipTests -Djmh.args=LastCallsBenchmark
 * }</pre>
 */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@Warmup(iterations = 2, time = 1)
@Measurement(iterations = 3, time = 500, timeUnit = TimeUnit.MILLISECONDS)
@Fork(1)
public class LastCallsBenchmark {
  private final LastCalls calls = new LastCalls();
  private long number;

  @Benchmark
  public void repeatedCall() {
    calls.add("world", 1, 2, 0, ++number);
  }

  @Benchmark
  public void differentCalls() {
    calls.add("world", ++number, 2, 0, number);
  }
}
