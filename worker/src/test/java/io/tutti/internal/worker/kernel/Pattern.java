package io.tutti.internal.worker.kernel;

import io.tutti.DType;
import io.tutti.ReduceOp;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntToLongFunction;
import java.util.random.RandomGenerator;

/**
 * Elements that repeat without end, so that a long tensor's {@link Reference} result is as cheap as
 * a short one's.
 */
public final class Pattern {
  /** A prime, so that data which is a chunk or a piece out of place differs. */
  private static final int PERIOD = 31;

  private final DType type;
  private final long[] elements = new long[PERIOD];

  private Pattern(DType type, IntToLongFunction element) {
    this.type = type;
    Arrays.setAll(elements, element);
  }

  /** Floats differ widely in size, so that a sum in another order has other bits. */
  public static Pattern random(DType type, RandomGenerator random) {
    if (!Reference.isFloat(type)) {
      return new Pattern(type, _ -> type == DType.BOOL ? random.nextInt(2) : random.nextLong());
    }
    return new Pattern(
        type,
        _ -> {
          double size = Math.scalb(random.nextDouble(1, 2), random.nextInt(-8, 8));
          return Reference.bits(type, random.nextBoolean() ? size : -size);
        });
  }

  public static boolean canFold(DType type, ReduceOp op) {
    return Reference.isDefined(type, op);
  }

  public static Pattern fold(ReduceOp op, List<Pattern> sources) {
    DType type = sources.getFirst().type;
    long[] column = new long[sources.size()];
    return new Pattern(
        type,
        index -> {
          Arrays.setAll(column, source -> sources.get(source).elements[index]);
          return Reference.fold(type, op, column);
        });
  }

  public static Pattern identity(DType type, ReduceOp op) {
    boolean isFloat = Reference.isFloat(type);
    long greatest =
        switch (type) {
          case BOOL -> 1;
          case INT8 -> Byte.MAX_VALUE;
          case UINT8 -> 255;
          case INT16 -> Short.MAX_VALUE;
          case INT32 -> Integer.MAX_VALUE;
          default -> isFloat ? Reference.bits(type, Double.POSITIVE_INFINITY) : Long.MAX_VALUE;
        };
    long least = type == DType.BOOL || type == DType.UINT8 ? 0 : -greatest - 1;
    long element =
        switch (op) {
          case PRODUCT -> isFloat ? Reference.bits(type, 1) : 1;
          case MIN -> greatest;
          case MAX -> isFloat ? Reference.bits(type, Double.NEGATIVE_INFINITY) : least;
          case BAND -> type == DType.BOOL ? 1 : -1;
          default -> 0;
        };
    return new Pattern(type, _ -> element);
  }

  public Pattern convert(DType to, int divisor) {
    return new Pattern(to, index -> Reference.convert(type, to, elements[index], divisor));
  }

  /** Returns some of the elements, as they lie in memory. */
  public byte[] bytes(long first, long count) {
    int width = type.bytes();
    byte[] bytes = new byte[Math.toIntExact(count * width)];
    int done = Math.min(bytes.length, PERIOD * width);
    for (int at = 0; at < done; at += width) {
      long element = elements[(int) ((first + at / width) % PERIOD)];
      for (int part = 0; part < width; part++) {
        bytes[at + part] = (byte) (element >>> (Byte.SIZE * part));
      }
    }
    for (; done < bytes.length; done *= 2) {
      System.arraycopy(bytes, 0, bytes, done, Math.min(done, bytes.length - done));
    }
    return bytes;
  }
}
