package io.tutti.internal.worker.kernel;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.worker.memory.Raw;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import org.jspecify.annotations.Nullable;

/**
 * Folds, converts and fills native memory, by the arithmetic that {@link ReduceOp} states.
 *
 * <p>Addresses may have any alignment. The caller has checked their ranges, and keeps them mapped.
 * Nothing is allocated once a kernel is compiled. Not thread-safe: each executor has its own.
 */
public final class Reducer {
  /** Small enough to stay in the first-level cache while the sources stream past. */
  private static final int ACCUMULATOR_BYTES = 8192;

  private static final int TYPES = DType.values().length;
  private static final int OPS = ReduceOp.values().length;

  private final boolean vectorised;
  private final MemorySegment accumulator = Arena.ofAuto().allocate(ACCUMULATOR_BYTES, 64);
  private final LongMean longMean = new LongMean();
  private final @Nullable Kernel[] steps = new Kernel[TYPES * OPS * 4];
  private final @Nullable Kernel[] conversions = new Kernel[TYPES * TYPES * 2];

  /** Creates a reducer that uses vector instructions if this JVM offers them. */
  public Reducer() {
    this(Kernels.vectorised());
  }

  Reducer(boolean vectorised) {
    this.vectorised = vectorised;
  }

  /**
   * Writes the left fold of the first {@code sourceCount} sources, of which there is at least one.
   * AVG divides by that number. The target may be exactly any of the sources.
   */
  public void fold(
      DType type, ReduceOp op, long target, long[] sources, int sourceCount, long count) {
    if (type == DType.INT64 && op == ReduceOp.AVG && sourceCount > 1) {
      longMean.fold(target, sources, sourceCount, count);
    } else if (sourceCount == 2) {
      step(type, op, true, true).run(target, sources[0], sources[1], count, 2);
    } else if (sourceCount > 2) {
      foldInBlocks(type, op, target, sources, sourceCount, count);
    } else if (sourceCount == 1) {
      Recipe.checkDefined(type, op);
      convert(type, type, target, sources[0], count, 1);
    } else {
      throw new IllegalArgumentException("a fold needs a source, but has " + sourceCount);
    }
  }

  /**
   * Folds operands that may be on the heap. With a null base, an operand's number is an address.
   * Otherwise it is an offset in bytes into the base, which is a whole array.
   */
  public void fold(
      DType type,
      ReduceOp op,
      @Nullable MemorySegment targetBase,
      long target,
      @Nullable MemorySegment[] sourceBases,
      long[] sources,
      int sourceCount,
      long count) {
    try (Arena arena = Arena.ofConfined()) {
      long bytes = count * type.bytes();
      long[] staged = new long[sourceCount];
      for (int i = 0; i < sourceCount; i++) {
        staged[i] = arena.allocate(bytes).address();
        MemorySegment.copy(orAll(sourceBases[i]), sources[i], Raw.ALL, staged[i], bytes);
      }
      long result = arena.allocate(bytes).address();
      fold(type, op, result, staged, sourceCount, count);
      MemorySegment.copy(Raw.ALL, result, orAll(targetBase), target, bytes);
    }
  }

  /** Converts between operands that may be on the heap. */
  public void convert(
      DType from,
      DType to,
      @Nullable MemorySegment targetBase,
      long target,
      @Nullable MemorySegment sourceBase,
      long source,
      long count,
      int divisor) {
    try (Arena arena = Arena.ofConfined()) {
      long staged = arena.allocate(count * from.bytes()).address();
      long result = arena.allocate(count * to.bytes()).address();
      MemorySegment.copy(orAll(sourceBase), source, Raw.ALL, staged, count * from.bytes());
      convert(from, to, result, staged, count, divisor);
      MemorySegment.copy(Raw.ALL, result, orAll(targetBase), target, count * to.bytes());
    }
  }

  private static MemorySegment orAll(@Nullable MemorySegment base) {
    return base == null ? Raw.ALL : base;
  }

  private void foldInBlocks(
      DType type, ReduceOp op, long target, long[] sources, int sourceCount, long count) {
    Kernel first = step(type, op, true, false);
    Kernel middle = step(type, op, false, false);
    Kernel last = step(type, op, false, true);
    long partial = accumulator.address();
    int blockCount = ACCUMULATOR_BYTES / Recipe.accumulator(type, op).bytes();
    try {
      for (long done = 0; done < count; done += blockCount) {
        long length = Math.min(blockCount, count - done);
        long offset = done * type.bytes();
        first.run(partial, sources[0] + offset, sources[1] + offset, length, 1);
        for (int source = 2; source < sourceCount - 1; source++) {
          middle.run(partial, partial, sources[source] + offset, length, 1);
        }
        last.run(target + offset, partial, sources[sourceCount - 1] + offset, length, sourceCount);
      }
    } finally {
      Reference.reachabilityFence(accumulator);
    }
  }

  /**
   * Writes {@code source / divisor}, by AVG's arithmetic. The types are equal, or a 16-bit float
   * and FLOAT32, or an integer type and INT64, in either direction. If they are equal, the target
   * may be exactly the source.
   */
  public void convert(DType from, DType to, long target, long source, long count, int divisor) {
    if (divisor < 1) {
      throw new IllegalArgumentException("the divisor must be positive, but is " + divisor);
    }
    if (from != to || divisor > 1 || from == DType.BOOL) {
      conversion(from, to, divisor > 1).run(target, source, source, count, divisor);
    } else if (target != source) {
      MemorySegment.copy(Raw.ALL, source, Raw.ALL, target, count * from.bytes());
    }
  }

  /**
   * Writes the low {@code width} bytes of a pattern, which are 1, 2, 4 or 8, {@code count} times.
   */
  public void fill(long target, long count, int width, long pattern) {
    long word =
        switch (width) {
          case 1 -> (pattern & 0xffL) * 0x0101_0101_0101_0101L;
          case 2 -> (pattern & 0xffffL) * 0x0001_0001_0001_0001L;
          case 4 -> (pattern & 0xffff_ffffL) * 0x0000_0001_0000_0001L;
          case 8 -> pattern;
          default -> throw new IllegalArgumentException("no element has a width of " + width);
        };
    long bytes = count * width;
    long seeded = Math.min(bytes, Long.BYTES);
    for (int i = 0; i < seeded; i++) {
      Raw.ALL.set(JAVA_BYTE, target + i, (byte) (word >>> (Byte.SIZE * i)));
    }
    // Copying is fast even before it is compiled. The start doubles, and is then repeated from
    // cache.
    for (long done = seeded; done < bytes; ) {
      long length = Math.min(Math.min(done, ACCUMULATOR_BYTES), bytes - done);
      MemorySegment.copy(Raw.ALL, target, Raw.ALL, target + done, length);
      done += length;
    }
  }

  private Kernel step(DType type, ReduceOp op, boolean first, boolean last) {
    int index = (type.ordinal() * OPS + op.ordinal()) * 4 + (first ? 2 : 0) + (last ? 1 : 0);
    Kernel kernel = steps[index];
    if (kernel == null) {
      kernel = Kernel.of(Recipe.step(type, op, first, last), vectorised);
      steps[index] = kernel;
    }
    return kernel;
  }

  private Kernel conversion(DType from, DType to, boolean divides) {
    int index = (from.ordinal() * TYPES + to.ordinal()) * 2 + (divides ? 1 : 0);
    Kernel kernel = conversions[index];
    if (kernel == null) {
      kernel = Kernel.of(Recipe.conversion(from, to, divides), vectorised);
      conversions[index] = kernel;
    }
    return kernel;
  }
}
