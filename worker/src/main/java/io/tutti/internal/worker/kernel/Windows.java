package io.tutti.internal.worker.kernel;

import io.tutti.internal.worker.memory.Raw;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Buffers over the address space, a gibibyte apart, through which loops read native floats.
 *
 * <p>A segment reads a float as an int and then reinterprets it, which the compiler of Java 25
 * cannot vectorise. A direct buffer reads the float itself. Not thread-safe.
 */
final class Windows {
  /** Reaches a block past the start of the next window. */
  record Window(long start, FloatBuffer floats, DoubleBuffer doubles) {}

  static final int STRIDE = 1 << 30;

  private final @Nullable Window[] recent = new Window[256];

  /** Returns an address's offset in its window. */
  static int offset(long address) {
    return (int) address & (STRIDE - 1);
  }

  Window around(long address) {
    int slot = (int) (address / STRIDE) & (recent.length - 1);
    long start = address & -STRIDE;
    Window window = recent[slot];
    if (window == null || window.start != start) {
      window = open(start);
      recent[slot] = window;
    }
    return window;
  }

  private static Window open(long start) {
    ByteBuffer bytes = Raw.view(start, STRIDE + Scratch.BYTES).order(ByteOrder.nativeOrder());
    return new Window(start, bytes.asFloatBuffer(), bytes.asDoubleBuffer());
  }
}
