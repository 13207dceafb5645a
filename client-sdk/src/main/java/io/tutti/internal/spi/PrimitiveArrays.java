package io.tutti.internal.spi;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.reflect.Array;
import java.nio.ByteBuffer;

/** Copies between little-endian byte buffers and primitive arrays of any type but char. */
public final class PrimitiveArrays {
  private PrimitiveArrays() {}

  /** Returns the size of the array's elements. */
  static int width(Object array) {
    if (array instanceof float[] || array instanceof int[]) {
      return Integer.BYTES;
    } else if (array instanceof double[] || array instanceof long[]) {
      return Long.BYTES;
    } else if (array instanceof short[]) {
      return Short.BYTES;
    } else if (array instanceof byte[] || array instanceof boolean[]) {
      return Byte.BYTES;
    }
    throw new IllegalArgumentException("cannot copy a " + array.getClass().getSimpleName());
  }

  /** Returns the size of the array's elements, having checked that it holds this range of them. */
  public static int checkedWidth(Object array, int from, int count) {
    int width = width(array);
    int length = Array.getLength(array);
    if (from < 0 || count < 0 || count > length - from) {
      throw new IllegalArgumentException(
          "%d elements from index %d do not fit in an array of %d".formatted(count, from, length));
    }
    return width;
  }

  /** Fills the target, from its position, with whole elements from an index of the array. */
  public static void put(ByteBuffer target, Object array, int from) {
    int bytes = target.remaining();
    if (array instanceof float[] values) {
      target.asFloatBuffer().put(values, from, bytes / Float.BYTES);
    } else if (array instanceof double[] values) {
      target.asDoubleBuffer().put(values, from, bytes / Double.BYTES);
    } else if (array instanceof int[] values) {
      target.asIntBuffer().put(values, from, bytes / Integer.BYTES);
    } else if (array instanceof long[] values) {
      target.asLongBuffer().put(values, from, bytes / Long.BYTES);
    } else if (array instanceof short[] values) {
      target.asShortBuffer().put(values, from, bytes / Short.BYTES);
    } else if (array instanceof boolean[] values) {
      for (int i = 0, start = target.position(); i < bytes; i++) {
        target.put(start + i, (byte) (values[from + i] ? 1 : 0));
      }
    } else {
      target.put(target.position(), (byte[]) array, from, bytes);
    }
  }

  /** Copies the source's remaining elements to the array, starting at an index. */
  public static void get(ByteBuffer source, Object array, int from) {
    int bytes = source.remaining();
    if (array instanceof float[] values) {
      source.asFloatBuffer().get(values, from, bytes / Float.BYTES);
    } else if (array instanceof double[] values) {
      source.asDoubleBuffer().get(values, from, bytes / Double.BYTES);
    } else if (array instanceof int[] values) {
      source.asIntBuffer().get(values, from, bytes / Integer.BYTES);
    } else if (array instanceof long[] values) {
      source.asLongBuffer().get(values, from, bytes / Long.BYTES);
    } else if (array instanceof short[] values) {
      source.asShortBuffer().get(values, from, bytes / Short.BYTES);
    } else if (array instanceof boolean[] values) {
      for (int i = 0, start = source.position(); i < bytes; i++) {
        values[from + i] = source.get(start + i) != 0;
      }
    } else {
      source.get(source.position(), (byte[]) array, from, bytes);
    }
  }

  /**
   * Copies between a buffer's remaining bytes and the array's, from any byte of it, and advances
   * the buffer's position past them.
   */
  static void copy(ByteBuffer buffer, Object array, long offset, boolean toArray) {
    int width = width(array);
    while (buffer.hasRemaining()) {
      int index = (int) (offset / width);
      int skipped = (int) (offset % width);
      int at = buffer.position();
      int bytes = skipped == 0 ? buffer.remaining() & -width : 0;
      if (bytes == 0) {
        bytes = Math.min(width - skipped, buffer.remaining());
        ByteBuffer element = ByteBuffer.allocate(width).order(LITTLE_ENDIAN);
        put(element, array, index);
        if (toArray) {
          get(element.put(skipped, buffer, at, bytes), array, index);
        } else {
          buffer.put(at, element, skipped, bytes);
        }
      } else if (toArray) {
        get(buffer.slice(at, bytes).order(LITTLE_ENDIAN), array, index);
      } else {
        put(buffer.slice(at, bytes).order(LITTLE_ENDIAN), array, index);
      }
      buffer.position(at + bytes);
      offset += bytes;
    }
  }
}
