package io.tutti.internal.worker.engine;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.memory.Segments;
import io.tutti.internal.worker.tensor.Allocation;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.random.RandomGenerator;

/** Memory of any kind for a simulated call, between guards that nothing may write. */
final class GuardedRange {
  enum Home {
    TENSOR,
    /** Of the elements' type, which for BOOL is {@code boolean[]}. */
    ARRAY,
    HEAP_BUFFER,
    DIRECT_BUFFER,
    ADDRESS
  }

  // As booleans, the first is true and the second false.
  private static final MemorySegment GUARD = filled(64, 0x7d);
  private static final MemorySegment SCRIBBLE = filled(16 << 10, 0x5c);

  final Home home;
  final Span span;

  private final int guardBytes;
  private final int bytes;

  /** The range with its guards, or a copy of the flags, which no segment can show. */
  private final MemorySegment whole;

  private boolean[] flags;

  /** Takes an arena that outlives the rank's worker. */
  GuardedRange(
      Home home,
      RankBackend rank,
      DType type,
      byte[] contents,
      Arena arena,
      RandomGenerator random) {
    this.home = home;
    boolean anyOffset = home == Home.HEAP_BUFFER || home == Home.DIRECT_BUFFER;
    guardBytes = anyOffset ? random.nextInt(1, 64) : type.bytes() * random.nextInt(1, 9);
    bytes = contents.length;
    int total = bytes + 2 * guardBytes;
    Buffer buffer =
        switch (home) {
          case TENSOR -> {
            Allocation tensor = (Allocation) rank.allocate(Device.cpu(), total);
            whole = Raw.ALL.asSlice(tensor.block().address(), total);
            yield tensor;
          }
          case ARRAY -> {
            Object array = newArray(type, total / type.bytes());
            flags = type == DType.BOOL ? new boolean[total] : null;
            whole = Segments.ofArray(array);
            yield CallerMemory.ofArray(flags != null ? flags : array);
          }
          case HEAP_BUFFER, DIRECT_BUFFER -> {
            whole = home == Home.HEAP_BUFFER ? filled(total, 0) : arena.allocate(total);
            yield CallerMemory.of(whole.asByteBuffer());
          }
          case ADDRESS -> {
            whole = arena.allocate(total, type.bytes());
            yield rank.wrap(whole.address(), total);
          }
        };
    span = new Span(buffer, type, guardBytes, bytes / type.bytes());
    MemorySegment.copy(GUARD, 0, whole, 0, guardBytes);
    MemorySegment.copy(contents, 0, whole, JAVA_BYTE, guardBytes, bytes);
    MemorySegment.copy(GUARD, 0, whole, guardBytes + bytes, guardBytes);
    storeFlags();
  }

  private static MemorySegment filled(int bytes, int value) {
    return MemorySegment.ofArray(new byte[bytes]).fill((byte) value);
  }

  private static Object newArray(DType type, int length) {
    return switch (type) {
      case FLOAT32 -> new float[length];
      case FLOAT64 -> new double[length];
      case INT32 -> new int[length];
      case INT64 -> new long[length];
      case FLOAT16, BFLOAT16, INT16 -> new short[length];
      case INT8, UINT8, BOOL -> new byte[length];
    };
  }

  /** Checks the guards, and the contents unless those are null. */
  void check(byte[] contents) {
    loadFlags();
    compare(-guardBytes, GUARD, guardBytes, "is a guard, but was written");
    compare(bytes, GUARD, guardBytes, "is a guard, but was written");
    if (contents != null) {
      compare(0, MemorySegment.ofArray(contents), bytes, "is wrong");
    }
  }

  void scribble() {
    whole.asSlice(guardBytes, bytes).fill(SCRIBBLE.get(JAVA_BYTE, 0));
    storeFlags();
  }

  void checkUntouched() {
    check(null);
    for (long at = 0; at < bytes; at += SCRIBBLE.byteSize()) {
      long length = Math.min(bytes - at, SCRIBBLE.byteSize());
      compare(at, SCRIBBLE, length, "was written after its call had ended");
    }
  }

  private void compare(long first, MemorySegment wanted, long length, String problem) {
    long start = guardBytes + first;
    long at = MemorySegment.mismatch(whole, start, start + length, wanted, 0, length);
    if (at >= 0) {
      byte found = whole.get(JAVA_BYTE, start + at);
      throw new AssertionError(
          "byte %d of %d in its %s %s: %02x, not %02x"
              .formatted(first + at, bytes, home, problem, found, wanted.get(JAVA_BYTE, at)));
    }
  }

  private void storeFlags() {
    for (int index = 0; flags != null && index < flags.length; index++) {
      flags[index] = (whole.get(JAVA_BYTE, index) & 1) != 0;
    }
  }

  /** Copies the flags that have changed since they were stored. */
  private void loadFlags() {
    for (int index = 0; flags != null && index < flags.length; index++) {
      if (flags[index] != ((whole.get(JAVA_BYTE, index) & 1) != 0)) {
        whole.set(JAVA_BYTE, index, (byte) (flags[index] ? 1 : 0));
      }
    }
  }
}
