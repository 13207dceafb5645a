package io.tutti.internal.worker.kernel;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.worker.memory.Raw;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Folds, converts and fills memory, by the arithmetic that {@link ReduceOp} states.
 *
 * <p>An operand is a base and a number, at any alignment. With no base, the number is an address.
 * Otherwise it is an offset in bytes into the base, which is a whole array of the elements' own
 * width, or of bytes. The caller has checked the ranges, and keeps them mapped. Nothing is
 * allocated after the first call of a kind. Not thread-safe: each executor has its own.
 */
public final class Reducer {
  private static final int TYPES = DType.values().length;
  private static final int OPS = ReduceOp.values().length;

  /** Once a fold has read this much, the compiler has had the time to see to its loops. */
  private static final long WARM_BYTES = 4 << 20;

  private final Scratch scratch = new Scratch();
  private final LongMean longMean = new LongMean();
  private final @Nullable Kernel[] steps = new Kernel[TYPES * OPS * 4];
  private final @Nullable Kernel[] conversions = new Kernel[TYPES * TYPES * 2];
  private final long[] foldedBytes = new long[TYPES * OPS];
  private @Nullable MemorySegment[] noBases = new MemorySegment[2];

  /** Guesses, from how little it has run here, whether a fold is still interpreted. */
  public boolean isCold(DType type, ReduceOp op) {
    return foldedBytes[type.ordinal() * OPS + op.ordinal()] < WARM_BYTES;
  }

  /** Folds native memory. */
  public void fold(
      DType type, ReduceOp op, long target, long[] sources, int sourceCount, long count) {
    if (noBases.length < sourceCount) {
      noBases = new MemorySegment[sourceCount];
    }
    fold(type, op, null, target, noBases, sources, sourceCount, count);
  }

  /**
   * Writes the left fold of the first {@code sourceCount} sources, of which there is at least one.
   * AVG divides by that number. The target may be exactly any of the sources.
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
    foldedBytes[type.ordinal() * OPS + op.ordinal()] += count * sourceCount * type.bytes();
    MemorySegment out = segment(targetBase);
    if (isLongMean(type, op) && sourceCount > 1) {
      longMean.fold(out, target, sourceBases, sources, sourceCount, count);
    } else if (sourceCount == 2) {
      MemorySegment left = segment(sourceBases[0]);
      MemorySegment right = segment(sourceBases[1]);
      step(type, op, true, true).run(out, target, left, sources[0], right, sources[1], count, 2);
    } else if (sourceCount > 2) {
      foldInBlocks(type, op, out, target, sourceBases, sources, sourceCount, count);
    } else if (sourceCount == 1) {
      Recipe.checkDefined(type, op);
      convert(type, type, out, target, sourceBases[0], sources[0], count, 1);
    } else {
      throw new IllegalArgumentException("a fold needs a source, but has " + sourceCount);
    }
  }

  /** Returns the same fold, of all the sources, with whatever can be looked up beforehand found. */
  public Fold prepare(
      DType type,
      ReduceOp op,
      @Nullable MemorySegment targetBase,
      long target,
      @Nullable MemorySegment[] sourceBases,
      long[] sources,
      int count) {
    if (sources.length != 2 || isLongMean(type, op)) {
      return at -> fold(type, op, targetBase, target, sourceBases, at, at.length, count);
    }
    MemorySegment left = segment(sourceBases[0]);
    MemorySegment right = segment(sourceBases[1]);
    return step(type, op, true, true)
        .prepare(segment(targetBase), target, left, sources[0], right, sources[1], count);
  }

  /**
   * Returns the type in which a fold may be interrupted, and go on elsewhere to the same bits, or
   * null if there is none. A mean goes on as a sum.
   */
  public static @Nullable DType partialType(DType type, ReduceOp op) {
    if (isLongMean(type, op)) {
      return null;
    }
    return op == ReduceOp.MIN || op == ReduceOp.MAX ? type : Recipe.accumulator(type, op);
  }

  private static boolean isLongMean(DType type, ReduceOp op) {
    return type == DType.INT64 && op == ReduceOp.AVG;
  }

  private void foldInBlocks(
      DType type,
      ReduceOp op,
      MemorySegment targetBase,
      long target,
      @Nullable MemorySegment[] sourceBases,
      long[] sources,
      int sourceCount,
      long count) {
    Kernel first = step(type, op, true, false);
    Kernel next = step(type, op, false, false);
    DType wide = Recipe.accumulator(type, op);
    MemorySegment partial = scratch.accumulator(wide);
    int divisor = op == ReduceOp.AVG ? sourceCount : 1;
    int blockCount = Scratch.BYTES / wide.bytes();
    MemorySegment left = segment(sourceBases[0]);
    MemorySegment right = segment(sourceBases[1]);
    for (long done = 0; done < count; done += blockCount) {
      long length = Math.min(blockCount, count - done);
      long offset = done * type.bytes();
      first.run(partial, 0, left, sources[0] + offset, right, sources[1] + offset, length, 1);
      for (int source = 2; source < sourceCount; source++) {
        MemorySegment base = segment(sourceBases[source]);
        next.run(partial, 0, partial, 0, base, sources[source] + offset, length, 1);
      }
      convert(wide, type, targetBase, target + offset, partial, 0, length, divisor);
    }
  }

  /** Converts native memory. */
  public void convert(DType from, DType to, long target, long source, long count, int divisor) {
    convert(from, to, null, target, null, source, count, divisor);
  }

  /**
   * Writes {@code source / divisor}, by AVG's arithmetic. The types are equal, or both floats, or
   * an integer type and INT64, in either direction. If they are equal, the target may be exactly
   * the source.
   */
  public void convert(
      DType from,
      DType to,
      @Nullable MemorySegment targetBase,
      long target,
      @Nullable MemorySegment sourceBase,
      long source,
      long count,
      int divisor) {
    if (divisor < 1) {
      throw new IllegalArgumentException("the divisor must be positive, but is " + divisor);
    }
    MemorySegment out = segment(targetBase);
    MemorySegment in = segment(sourceBase);
    if (from != to || divisor > 1 || from == DType.BOOL) {
      conversion(from, to, divisor > 1).run(out, target, in, source, in, source, count, divisor);
    } else if (target != source || !out.equals(in)) {
      MemorySegment.copy(in, source, out, target, count * from.bytes());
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
      long length = Math.min(Math.min(done, Scratch.BYTES), bytes - done);
      MemorySegment.copy(Raw.ALL, target, Raw.ALL, target + done, length);
      done += length;
    }
  }

  /** Returns the segment in which an operand's number is an offset. */
  static MemorySegment segment(@Nullable MemorySegment base) {
    return base == null ? Raw.ALL : base;
  }

  private Kernel step(DType type, ReduceOp op, boolean first, boolean last) {
    int index = (type.ordinal() * OPS + op.ordinal()) * 4 + (first ? 2 : 0) + (last ? 1 : 0);
    Kernel kernel = steps[index];
    if (kernel == null) {
      kernel = new Kernel(Recipe.step(type, op, first, last), scratch);
      steps[index] = kernel;
    }
    return kernel;
  }

  private Kernel conversion(DType from, DType to, boolean divides) {
    int index = (from.ordinal() * TYPES + to.ordinal()) * 2 + (divides ? 1 : 0);
    Kernel kernel = conversions[index];
    if (kernel == null) {
      kernel = new Kernel(Recipe.conversion(from, to, divides), scratch);
      conversions[index] = kernel;
    }
    return kernel;
  }
}
