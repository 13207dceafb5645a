package io.tutti.it.cases;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.google.common.primitives.Bytes;
import io.tutti.DType;
import io.tutti.ReduceOp;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** What collectives must give, worked out one element at a time with none of Tutti's code. */
final class Model {
  static final List<DType> FLOATS =
      List.of(DType.FLOAT16, DType.BFLOAT16, DType.FLOAT32, DType.FLOAT64);

  private Model() {}

  /** Returns each rank's output. Where the operation works in place, that is its whole tensor. */
  static List<byte[]> outputs(Collective call, List<byte[]> inputs) {
    int size = call.size();
    int root = call.root();
    return switch (call.kind()) {
      case BARRIER -> inputs;
      case BROADCAST -> Collections.nCopies(size, inputs.get(root));
      case REDUCE -> each(size, rank -> rank == root ? fold(call, inputs) : inputs.get(rank));
      case ALL_REDUCE -> Collections.nCopies(size, fold(call, inputs));
      case GATHER -> each(size, rank -> rank == root ? join(inputs) : new byte[0]);
      case SCATTER -> each(size, rank -> block(call, inputs.get(root), rank));
      case ALL_GATHER -> Collections.nCopies(size, join(inputs));
      case REDUCE_SCATTER -> each(size, rank -> fold(call, blocks(call, inputs, rank)));
      case ALL_TO_ALL -> each(size, rank -> join(blocks(call, inputs, rank)));
      case SCAN -> each(size, rank -> fold(call, inputs.subList(0, rank + 1)));
      case EXCLUSIVE_SCAN ->
          each(size, rank -> rank == 0 ? identity(call) : fold(call, inputs.subList(0, rank)));
      default -> throw new IllegalArgumentException(call.kind() + " is not a collective");
    };
  }

  /**
   * Returns random elements. Floats have full mantissas, either sign and magnitudes from 1/8 to 8,
   * so that nearly every step of a fold rounds, and none overflows.
   */
  static byte[] random(DType type, int count, SplittableRandom random) {
    byte[] bytes = new byte[count * type.bytes()];
    if (!FLOATS.contains(type)) {
      random.nextBytes(bytes);
      return bytes;
    }
    ByteBuffer target = view(bytes);
    for (int i = 0; i < count; i++) {
      double magnitude = Math.scalb(1 + random.nextDouble(), random.nextInt(-3, 3));
      putFloat(type, target, random.nextBoolean() ? magnitude : -magnitude);
    }
    return bytes;
  }

  static <T> List<T> each(int size, IntFunction<T> ofRank) {
    return IntStream.range(0, size).mapToObj(ofRank).toList();
  }

  private static byte[] join(List<byte[]> parts) {
    return Bytes.concat(parts.toArray(byte[][]::new));
  }

  private static List<byte[]> blocks(Collective call, List<byte[]> inputs, int index) {
    return inputs.stream().map(input -> block(call, input, index)).toList();
  }

  private static byte[] block(Collective call, byte[] whole, int index) {
    int bytes = call.count() * call.type().bytes();
    return Arrays.copyOfRange(whole, index * bytes, (index + 1) * bytes);
  }

  private static byte[] identity(Collective call) {
    DType type = call.type();
    long greatest =
        type == DType.BOOL
            ? 1
            : type == DType.UINT8 ? 255 : Long.MAX_VALUE >> (64 - 8 * type.bytes());
    long least = type == DType.BOOL || type == DType.UINT8 ? 0 : -greatest - 1;
    boolean floats = FLOATS.contains(type);
    Number element =
        switch (call.reduction()) {
          case PRODUCT -> 1;
          case MIN -> floats ? (Number) Double.POSITIVE_INFINITY : (Number) greatest;
          case MAX -> floats ? (Number) Double.NEGATIVE_INFINITY : (Number) least;
          case BAND -> type == DType.BOOL ? 1 : -1;
          default -> 0;
        };
    byte[] result = new byte[call.count() * type.bytes()];
    for (ByteBuffer target = view(result); target.hasRemaining(); ) {
      if (floats) {
        putFloat(type, target, element.doubleValue());
      } else {
        putInteger(type, target, element.longValue());
      }
    }
    return result;
  }

  private static byte[] fold(Collective call, List<byte[]> inputs) {
    ByteBuffer[] sources = inputs.stream().map(Model::view).toArray(ByteBuffer[]::new);
    byte[] result = new byte[inputs.getFirst().length];
    ByteBuffer target = view(result);
    boolean floats = FLOATS.contains(call.type());
    while (target.hasRemaining()) {
      if (floats) {
        putFloat(call.type(), target, foldFloats(call.type(), call.reduction(), sources));
      } else {
        putInteger(call.type(), target, foldIntegers(call.type(), call.reduction(), sources));
      }
    }
    return result;
  }

  /** A double holds enough bits that rounding its result to float equals float arithmetic. */
  private static double foldFloats(DType type, ReduceOp op, ByteBuffer[] sources) {
    double folded = getFloat(type, sources[0]);
    for (int rank = 1; rank < sources.length; rank++) {
      double next = getFloat(type, sources[rank]);
      double exact =
          switch (op) {
            case SUM, AVG -> folded + next;
            case PRODUCT -> folded * next;
            case MIN -> Math.min(folded, next);
            case MAX -> Math.max(folded, next);
            default -> throw new IllegalArgumentException(op + " is not defined on floats");
          };
      folded = type == DType.FLOAT64 ? exact : (float) exact;
    }
    return op == ReduceOp.AVG ? folded / sources.length : folded;
  }

  private static long foldIntegers(DType type, ReduceOp op, ByteBuffer[] sources) {
    if (op == ReduceOp.AVG) {
      return mean(Arrays.stream(sources).mapToLong(source -> getInteger(type, source)).toArray());
    }
    long folded = getInteger(type, sources[0]);
    for (int rank = 1; rank < sources.length; rank++) {
      long next = getInteger(type, sources[rank]);
      folded =
          switch (op) {
            case SUM, AVG -> folded + next;
            case PRODUCT -> folded * next;
            case MIN -> Math.min(folded, next);
            case MAX -> Math.max(folded, next);
            case BAND -> folded & next;
            case BOR -> folded | next;
            case BXOR -> folded ^ next;
          };
    }
    return folded;
  }

  static long mean(long[] values) {
    return Arrays.stream(values)
        .mapToObj(BigInteger::valueOf)
        .reduce(BigInteger.ZERO, BigInteger::add)
        .divide(BigInteger.valueOf(values.length))
        .longValueExact();
  }

  private static double getFloat(DType type, ByteBuffer source) {
    return switch (type) {
      case FLOAT16 -> Float.float16ToFloat(source.getShort());
      case BFLOAT16 -> Float.intBitsToFloat(source.getShort() << 16);
      case FLOAT32 -> source.getFloat();
      default -> source.getDouble();
    };
  }

  private static void putFloat(DType type, ByteBuffer target, double value) {
    switch (type) {
      case FLOAT16 -> target.putShort(Float.floatToFloat16((float) value));
      case BFLOAT16 -> {
        int bits = Float.floatToIntBits((float) value);
        target.putShort((short) ((bits + 0x7fff + ((bits >>> 16) & 1)) >>> 16));
      }
      case FLOAT32 -> target.putFloat((float) value);
      default -> target.putDouble(value);
    }
  }

  private static long getInteger(DType type, ByteBuffer source) {
    return switch (type) {
      case INT8 -> source.get();
      case UINT8 -> Byte.toUnsignedInt(source.get());
      case INT16 -> source.getShort();
      case INT32 -> source.getInt();
      case INT64 -> source.getLong();
      case BOOL -> source.get() == 0 ? 0 : 1;
      default -> throw new IllegalArgumentException(type + " is not an integer type");
    };
  }

  private static void putInteger(DType type, ByteBuffer target, long value) {
    switch (type) {
      case BOOL -> target.put((byte) (value == 0 ? 0 : 1));
      case INT8, UINT8 -> target.put((byte) value);
      case INT16 -> target.putShort((short) value);
      case INT32 -> target.putInt((int) value);
      default -> target.putLong(value);
    }
  }

  private static ByteBuffer view(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(LITTLE_ENDIAN);
  }
}
