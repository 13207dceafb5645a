package io.tutti.internal.worker.memory;

import java.lang.foreign.MemorySegment;

/** Shows Java arrays of numbers as memory. */
public final class Segments {
  private Segments() {}

  public static MemorySegment ofArray(Object array) {
    return switch (array) {
      case float[] values -> MemorySegment.ofArray(values);
      case double[] values -> MemorySegment.ofArray(values);
      case int[] values -> MemorySegment.ofArray(values);
      case long[] values -> MemorySegment.ofArray(values);
      case short[] values -> MemorySegment.ofArray(values);
      case byte[] values -> MemorySegment.ofArray(values);
      default -> throw new IllegalArgumentException("not an array of numbers: " + array.getClass());
    };
  }

  public static MemorySegment ofArray(Object array, int from, int count) {
    MemorySegment whole = ofArray(array);
    long width = whole.maxByteAlignment();
    return whole.asSlice(from * width, count * width);
  }
}
