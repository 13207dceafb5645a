package io.tutti.internal.worker.kernel;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * AVG of INT64, whose sum no type is wide enough for. Beside the sum that wraps it keeps the sum of
 * the values' upper halves, which cannot, and the two together give the whole. Not thread-safe.
 */
final class LongMean {
  /** Both sums of a block stay in the first-level cache. */
  private static final int BLOCK_COUNT = 512;

  private static final int HALF = Integer.SIZE;
  private static final long LOWER_HALF = 0xffff_ffffL;

  private final long[] sums = new long[BLOCK_COUNT];
  private final long[] upperSums = new long[BLOCK_COUNT];

  /** Writes the sources' mean, truncated toward zero. The target may be exactly any of them. */
  void fold(
      MemorySegment targetBase,
      long target,
      @Nullable MemorySegment[] sourceBases,
      long[] sources,
      int sourceCount,
      long count) {
    for (long done = 0; done < count; done += BLOCK_COUNT) {
      int length = (int) Math.min(BLOCK_COUNT, count - done);
      Arrays.fill(sums, 0, length, 0);
      Arrays.fill(upperSums, 0, length, 0);
      for (int source = 0; source < sourceCount; source++) {
        add(Reducer.segment(sourceBases[source]), sources[source] + done * Long.BYTES, length);
      }
      divide(targetBase, target + done * Long.BYTES, length, sourceCount);
    }
  }

  private void add(MemorySegment base, long source, int length) {
    for (int i = 0; i < length; i++) {
      long value = base.get(JAVA_LONG_UNALIGNED, source + (long) i * Long.BYTES);
      sums[i] += value;
      upperSums[i] += value >> HALF;
    }
  }

  private void divide(MemorySegment base, long target, int length, int divisor) {
    for (int i = 0; i < length; i++) {
      long mean = quotient(sums[i], upperSums[i], divisor);
      base.set(JAVA_LONG_UNALIGNED, target + (long) i * Long.BYTES, mean);
    }
  }

  private static long quotient(long sum, long upperSum, int divisor) {
    long lowerSum = sum - (upperSum << HALF);
    long upper = upperSum + (lowerSum >>> HALF);
    if (upper == (int) upper) {
      return sum / divisor;
    }
    // Long division in two digits rounds down, so a negative sum with a remainder gets one more.
    long upperQuotient = Math.floorDiv(upper, divisor);
    long rest = (upper - upperQuotient * divisor) << HALF | (sum & LOWER_HALF);
    return (upperQuotient << HALF) + (upper < 0 ? rest + divisor - 1 : rest) / divisor;
  }
}
