package io.tutti.internal.worker.tensor;

import io.tutti.internal.worker.memory.Memory;
import io.tutti.internal.worker.memory.Pool;
import io.tutti.internal.worker.memory.Raw;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/**
 * A Java array, for those who need it at a native address: a piece at a time, through the pool. The
 * host copies and folds an array of numbers directly, so this serves booleans and other devices.
 *
 * @param values a heap segment, or a {@code boolean[]}, of which there is none
 */
record ArrayMemory(Object values, Pool pool) implements Memory {
  private static final int PIECE_BYTES = 64 << 10;

  @Override
  public void check() {}

  @Override
  public Reader read(long address, long bytes) {
    return new Window(address, bytes);
  }

  @Override
  public Writer write(long address, long bytes) {
    return new Window(address, bytes);
  }

  private final class Window implements Reader, Writer {
    private final long piece = pool.take(PIECE_BYTES);
    private final long end;
    private long position;
    private long loadedFrom;
    private long loadedTo;

    Window(long start, long bytes) {
      end = start + bytes;
      position = start;
      loadedFrom = start;
      loadedTo = start;
    }

    @Override
    public long readable() {
      if (position == loadedTo) {
        loadedFrom = position;
        loadedTo = position + writable();
        load((int) (loadedTo - position));
      }
      return loadedTo - position;
    }

    private void load(int bytes) {
      if (values instanceof boolean[] flags) {
        for (int index = 0; index < bytes; index++) {
          byte flag = (byte) (flags[(int) position + index] ? 1 : 0);
          Raw.ALL.set(ValueLayout.JAVA_BYTE, piece + index, flag);
        }
      } else {
        Raw.copy((MemorySegment) values, position, null, piece, bytes);
      }
    }

    @Override
    public long address() {
      return piece + position - loadedFrom;
    }

    @Override
    public void consume(long bytes) {
      position += bytes;
    }

    @Override
    public long writable() {
      return Math.min(end - position, PIECE_BYTES);
    }

    @Override
    public void commit(long bytes) {
      if (values instanceof boolean[] flags) {
        for (int index = 0; index < bytes; index++) {
          flags[(int) position + index] = Raw.ALL.get(ValueLayout.JAVA_BYTE, piece + index) != 0;
        }
      } else {
        Raw.copy(null, piece, (MemorySegment) values, position, bytes);
      }
      position += bytes;
      loadedFrom = position;
    }

    @Override
    public boolean isIdle() {
      return true;
    }

    @Override
    public void close() {
      pool.give(piece, PIECE_BYTES);
    }
  }
}
