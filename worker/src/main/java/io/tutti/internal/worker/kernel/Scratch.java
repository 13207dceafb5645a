package io.tutti.internal.worker.kernel;

import io.tutti.DType;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** One reducer's room for a block, in each of the places that a {@link Shape} tells apart. */
final class Scratch {
  /** Small enough to stay in the first-level cache while the sources stream past. */
  static final int BYTES = 8192;

  static final Class<? extends MemorySegment> CHARS = MemorySegment.ofArray(new char[0]).getClass();
  static final Class<? extends MemorySegment> FLOATS =
      MemorySegment.ofArray(new float[0]).getClass();
  static final Class<? extends MemorySegment> DOUBLES =
      MemorySegment.ofArray(new double[0]).getClass();

  /** Apart from every operand, since no tensor is an array of chars. */
  final MemorySegment chars = MemorySegment.ofArray(new char[BYTES / Character.BYTES]);

  final MemorySegment floats = MemorySegment.ofArray(new float[BYTES / Float.BYTES]);
  final MemorySegment doubles = MemorySegment.ofArray(new double[BYTES / Double.BYTES]);

  final float[] wideLeft = new float[BYTES / Float.BYTES];
  final float[] wideRight = new float[BYTES / Float.BYTES];
  final MemorySegment wideLeftSegment = MemorySegment.ofArray(wideLeft);
  final MemorySegment wideRightSegment = MemorySegment.ofArray(wideRight);

  final MemorySegment aligned = Arena.ofAuto().allocate(BYTES, 64);
  final Windows windows = new Windows();

  /** Returns room for a fold's partial results, which a loop that is given it uses for no other. */
  MemorySegment accumulator(DType type) {
    return switch (type) {
      case FLOAT32 -> floats;
      case FLOAT64 -> doubles;
      default -> chars;
    };
  }
}
