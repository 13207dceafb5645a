package io.tutti.internal.worker.memory;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Copies a few elements between an array of wide numbers and native memory. The JDK's copy asks a
 * segment for its array and offset by virtual calls, which is a fifth of a small call's time.
 */
final class FewElements {
  private static final Class<? extends MemorySegment> FLOATS =
      MemorySegment.ofArray(new float[0]).getClass();
  private static final Class<? extends MemorySegment> INTS =
      MemorySegment.ofArray(new int[0]).getClass();
  private static final Class<? extends MemorySegment> DOUBLES =
      MemorySegment.ofArray(new double[0]).getClass();
  private static final Class<? extends MemorySegment> LONGS =
      MemorySegment.ofArray(new long[0]).getClass();

  private FewElements() {}

  /** Takes the segment of a whole array. Returns false, having done nothing, if it cannot serve. */
  static boolean toNative(MemorySegment base, long offset, long address, long bytes) {
    Object array = arrayOf(base, offset | bytes);
    if (array instanceof float[] floats) {
      for (long at = 0; at != bytes; at += Float.BYTES) {
        Raw.putInt(address + at, Float.floatToRawIntBits(floats[(int) ((offset + at) >> 2)]));
      }
    } else if (array instanceof int[] ints) {
      for (long at = 0; at != bytes; at += Integer.BYTES) {
        Raw.putInt(address + at, ints[(int) ((offset + at) >> 2)]);
      }
    } else if (array instanceof double[] doubles) {
      for (long at = 0; at != bytes; at += Double.BYTES) {
        Raw.putLong(address + at, Double.doubleToRawLongBits(doubles[(int) ((offset + at) >> 3)]));
      }
    } else if (array instanceof long[] longs) {
      for (long at = 0; at != bytes; at += Long.BYTES) {
        Raw.putLong(address + at, longs[(int) ((offset + at) >> 3)]);
      }
    }
    return array != null;
  }

  /** The same, the other way. */
  static boolean fromNative(long address, MemorySegment base, long offset, long bytes) {
    Object array = arrayOf(base, offset | bytes);
    if (array instanceof float[] floats) {
      for (long at = 0; at != bytes; at += Float.BYTES) {
        floats[(int) ((offset + at) >> 2)] = Float.intBitsToFloat(Raw.getInt(address + at));
      }
    } else if (array instanceof int[] ints) {
      for (long at = 0; at != bytes; at += Integer.BYTES) {
        ints[(int) ((offset + at) >> 2)] = Raw.getInt(address + at);
      }
    } else if (array instanceof double[] doubles) {
      for (long at = 0; at != bytes; at += Double.BYTES) {
        doubles[(int) ((offset + at) >> 3)] = Double.longBitsToDouble(Raw.getLong(address + at));
      }
    } else if (array instanceof long[] longs) {
      for (long at = 0; at != bytes; at += Long.BYTES) {
        longs[(int) ((offset + at) >> 3)] = Raw.getLong(address + at);
      }
    }
    return array != null;
  }

  /** Returns null unless its elements are wide, and the bits are those of whole ones. */
  private static @Nullable Object arrayOf(MemorySegment base, long bits) {
    Class<?> kind = base.getClass();
    if (kind == FLOATS && bits % Float.BYTES == 0) {
      return FLOATS.cast(base).heapBase().orElse(null);
    } else if (kind == INTS && bits % Integer.BYTES == 0) {
      return INTS.cast(base).heapBase().orElse(null);
    } else if (kind == DOUBLES && bits % Double.BYTES == 0) {
      return DOUBLES.cast(base).heapBase().orElse(null);
    }
    return kind == LONGS && bits % Long.BYTES == 0
        ? LONGS.cast(base).heapBase().orElse(null)
        : null;
  }
}
