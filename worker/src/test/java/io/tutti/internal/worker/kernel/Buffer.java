package io.tutti.internal.worker.kernel;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.tutti.DType;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Elements between guard bytes. */
final class Buffer {
  /** Native memory and bytes hold elements at any alignment. */
  enum Place {
    NATIVE,
    BYTES,
    TYPED_ARRAY
  }

  private static final int GUARD_BYTES = 64;
  private static final byte GUARD = 0x5a;

  private final DType type;
  private final int count;
  private final MemorySegment memory;
  private final int start;

  Buffer(Arena arena, Place place, DType type, int misalignment, long... elements) {
    this.type = type;
    count = elements.length;
    start = GUARD_BYTES + (place == Place.TYPED_ARRAY ? misalignment * type.bytes() : misalignment);
    byte[] bytes = new byte[start + count * type.bytes() + GUARD_BYTES];
    Arrays.fill(bytes, GUARD);
    for (int i = 0; i < count * type.bytes(); i++) {
      bytes[start + i] = (byte) (elements[i / type.bytes()] >>> (i % type.bytes() * 8));
    }
    memory =
        switch (place) {
          case NATIVE -> arena.allocate(bytes.length, 64);
          case BYTES -> MemorySegment.ofArray(new byte[bytes.length]);
          case TYPED_ARRAY -> array(type, bytes.length / type.bytes());
        };
    memory.copyFrom(MemorySegment.ofArray(bytes));
  }

  static MemorySegment array(DType type, int length) {
    return switch (type) {
      case FLOAT32 -> MemorySegment.ofArray(new float[length]);
      case FLOAT64 -> MemorySegment.ofArray(new double[length]);
      case INT32 -> MemorySegment.ofArray(new int[length]);
      case INT64 -> MemorySegment.ofArray(new long[length]);
      case INT16, FLOAT16, BFLOAT16 -> MemorySegment.ofArray(new short[length]);
      case INT8, UINT8, BOOL -> MemorySegment.ofArray(new byte[length]);
    };
  }

  @Nullable MemorySegment base() {
    return memory.isNative() ? null : memory;
  }

  @Nullable MemorySegment readOnlyBase() {
    return memory.isNative() ? null : memory.asReadOnly();
  }

  /** Returns the first element's address, or its offset in the base. */
  long address() {
    return memory.address() + start;
  }

  /** Returns the {@linkplain Reference#canonical canonical} elements, if the guards are intact. */
  long[] elements() {
    byte[] bytes = memory.toArray(JAVA_BYTE);
    long[] elements = new long[count];
    for (int i = 0; i < bytes.length; i++) {
      int at = i - start;
      if (at >= 0 && at < count * type.bytes()) {
        elements[at / type.bytes()] |= (bytes[i] & 0xffL) << (at % type.bytes() * 8);
      } else if (bytes[i] != GUARD) {
        throw new AssertionError("byte " + at + " was written, outside " + count + " " + type);
      }
    }
    Arrays.setAll(elements, i -> Reference.canonical(type, elements[i]));
    return elements;
  }
}
