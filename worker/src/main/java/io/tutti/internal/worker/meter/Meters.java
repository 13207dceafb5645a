package io.tutti.internal.worker.meter;

import com.google.common.base.Ascii;
import com.google.common.primitives.Longs;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.WorkerMetrics;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.link.transport.Medium;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/** The engine's totals, as plain fields: a metrics library's atomics would slow a small call. */
public final class Meters {
  /** The last bounded bucket ends at 4^13 microseconds, about a minute. */
  private static final int BUCKETS = 14;

  private static final long FIRST_BUCKET_NANOS = 4000;

  /** The calls of one kind that succeeded. */
  public static final class Totals {
    private long bytes;
    private long nanos;

    /** The first bucket, which is quicker to reach here than in the array. */
    private long quickCalls;

    private final long[] buckets = new long[BUCKETS];

    /** Counts a call. One that ended before its clock was read takes 0 nanoseconds. */
    public void add(long callBytes, long callNanos) {
      bytes += callBytes;
      nanos += callNanos;
      if (callNanos <= FIRST_BUCKET_NANOS) {
        quickCalls++;
      } else {
        buckets[bucket(callNanos)]++;
      }
    }

    private long[] histogram() {
      long[] all = buckets.clone();
      all[0] = quickCalls;
      return all;
    }
  }

  private final long[] paths = new long[DataPath.values().length];

  private final Totals[] operations = new Totals[Kind.values().length];
  private final long[] receivedBytes = new long[Medium.values().length];
  private final Map<String, Long> errors =
      new HashMap<>(Map.of("mismatch", 0L, "rank_failed", 0L, "timeout", 0L, "other", 0L));

  public Meters() {
    Arrays.setAll(operations, kind -> new Totals());
  }

  /** May be called without the lock. */
  public Totals of(Kind kind) {
    return operations[kind.ordinal()];
  }

  private static int bucket(long nanos) {
    int bits = Long.SIZE - Long.numberOfLeadingZeros((nanos - 1) / 1000);
    return Math.min((bits - 1) / 2, BUCKETS - 1);
  }

  public void failed(Failure.Kind kind) {
    errors.merge(FailureException.label(kind), 1L, Long::sum);
  }

  public void count(DataPath path) {
    paths[path.ordinal()]++;
  }

  public void received(Medium medium, long bytes) {
    receivedBytes[medium.ordinal()] += bytes;
  }

  /** Takes the one count that links keep themselves. */
  public WorkerMetrics.Builder snapshot(long loans) {
    WorkerMetrics.Builder metrics = WorkerMetrics.newBuilder().putAllErrors(errors);
    for (Kind kind : Kind.values()) {
      if (kind.hasParts()) {
        // Its parts are counted.
        continue;
      }
      Totals totals = of(kind);
      long[] histogram = totals.histogram();
      metrics.addOperations(
          WorkerMetrics.Operation.newBuilder()
              .setName(Ascii.toLowerCase(kind.method()))
              .setCalls(Arrays.stream(histogram).sum())
              .setBytes(totals.bytes)
              .setNanos(totals.nanos)
              .addAllLatencyBuckets(Longs.asList(histogram)));
    }
    for (Medium medium : Medium.values()) {
      metrics.putTransportBytes(medium.label(), receivedBytes[medium.ordinal()]);
    }
    // A short call is too quick to count twice.
    paths[DataPath.SHORT.ordinal()] =
        metrics.getOperationsList().stream().mapToLong(WorkerMetrics.Operation::getCalls).sum()
            - paths[DataPath.GENERAL.ordinal()];
    paths[DataPath.LOAN.ordinal()] = loans;
    for (DataPath path : DataPath.values()) {
      metrics.putPaths(Ascii.toLowerCase(path.name()), paths[path.ordinal()]);
    }
    return metrics;
  }
}
