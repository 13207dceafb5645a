package io.tutti.internal.spi;

import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import java.util.List;

/**
 * Digests of shapes, short enough for every message to carry. Together with the count, one tells a
 * matrix's shape exactly: it is the number of rows. Any other is a hash, with the top bit set.
 */
public final class Shapes {
  /** Stands for fewer than two dimensions, and agrees with every shape. */
  public static final int FLAT = 0;

  /** The width of a digest. */
  public static final int BITS = 22;

  /** Marks what carries an object, so that no tensor can meet it. */
  public static final int OBJECT = (1 << BITS) - 1;

  private static final int HASHED = 1 << (BITS - 1);

  private Shapes() {}

  public static int digest(long[] shape) {
    if (shape.length < 2) {
      return FLAT;
    }
    return shape.length == 2 && shape[0] > 0 && shape[0] < HASHED ? (int) shape[0] : hash(shape);
  }

  /** Returns the digest of tensors that travel end to end, which is flat if they all are. */
  public static int digest(List<Span> spans) {
    boolean flat = spans.stream().allMatch(span -> span.shape() == FLAT);
    return flat ? FLAT : hash(spans.stream().mapToLong(Span::shape).toArray());
  }

  private static int hash(long[] numbers) {
    Hasher hasher = Hashing.murmur3_32_fixed().newHasher();
    for (long number : numbers) {
      hasher.putLong(number);
    }
    return HASHED + Math.floorMod(hasher.hash().asInt(), HASHED - 1);
  }

  /** Returns whether two tensors of one count may meet in a call. */
  public static boolean agree(int first, int second) {
    return first == second || (Math.min(first, second) == FLAT && first + second != OBJECT);
  }

  /** Returns what follows a count in a message, such as {@code " in shape [2, 3]"}. */
  public static String describe(int digest, long count) {
    if (digest == FLAT) {
      return "";
    } else if (digest == OBJECT) {
      return " for an object";
    }
    return digest < HASHED
        ? " in shape [" + digest + ", " + count / digest + "]"
        : " in a shape with digest " + Integer.toHexString(digest);
  }
}
