package io.tutti.internal.worker.operation;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.worker.memory.Memory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Native memory full of a reduction's identity, to copy from. There are a few dozen at most. */
final class Identities {
  /** More than any range that the short path writes. */
  private static final int BYTES = 64 << 10;

  /** By the word that fills it. */
  private static final Map<Long, MemorySegment> BLOCKS = new ConcurrentHashMap<>();

  private Identities() {}

  static long addressOf(DType type, ReduceOp op) {
    int bits = Byte.SIZE * type.bytes();
    long word = bitsOf(type, op) & (-1L >>> -bits);
    for (; bits < Long.SIZE; bits *= 2) {
      word |= word << bits;
    }
    return BLOCKS.computeIfAbsent(word, Identities::fill).address();
  }

  /** Returns a reader that never runs out. */
  static Memory.Reader reader(DType type, ReduceOp op) {
    return new Endless(addressOf(type, op));
  }

  private static long bitsOf(DType type, ReduceOp op) {
    long sign = 1L << (Byte.SIZE * type.bytes() - 1);
    boolean unsigned = type == DType.UINT8 || type == DType.BOOL;
    return switch (op) {
      case SUM, AVG, BOR, BXOR -> 0;
      case PRODUCT -> one(type);
      case BAND -> type == DType.BOOL ? 1 : -1;
      case MIN -> greatest(type, sign);
      case MAX -> CallChecks.isFloat(type) ? sign | greatest(type, sign) : unsigned ? 0 : sign;
    };
  }

  private static long one(DType type) {
    return switch (type) {
      case FLOAT16 -> Float.floatToFloat16(1);
      case BFLOAT16 -> Float.floatToRawIntBits(1) >>> Short.SIZE;
      case FLOAT32 -> Float.floatToRawIntBits(1);
      case FLOAT64 -> Double.doubleToRawLongBits(1);
      case INT8, UINT8, INT16, INT32, INT64, BOOL -> 1;
    };
  }

  private static long greatest(DType type, long sign) {
    return switch (type) {
      case FLOAT16 -> Float.floatToFloat16(Float.POSITIVE_INFINITY);
      case BFLOAT16 -> Float.floatToRawIntBits(Float.POSITIVE_INFINITY) >>> Short.SIZE;
      case FLOAT32 -> Float.floatToRawIntBits(Float.POSITIVE_INFINITY);
      case FLOAT64 -> Double.doubleToRawLongBits(Double.POSITIVE_INFINITY);
      case INT8, INT16, INT32, INT64 -> sign - 1;
      case UINT8 -> -1;
      case BOOL -> 1;
    };
  }

  private static MemorySegment fill(long word) {
    MemorySegment block = Arena.global().allocate(BYTES, Long.BYTES);
    for (int offset = 0; offset < BYTES; offset += Long.BYTES) {
      block.set(JAVA_LONG, offset, word);
    }
    return block;
  }

  private record Endless(long address) implements Memory.Reader {
    @Override
    public long readable() {
      return BYTES;
    }

    @Override
    public void consume(long bytes) {}

    @Override
    public void close() {}
  }
}
