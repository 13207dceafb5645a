package io.tutti.internal.remote;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import com.google.common.math.LongMath;
import java.io.IOException;
import java.lang.invoke.VarHandle;
import java.math.RoundingMode;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicLong;

/**
 * One of a worker's shared-memory files, mapped whole. A {@code ByteBuffer} ends at 2 GiB, so the
 * mapping is a row of windows. They overlap by a piece, so that no piece spans two.
 */
final class MappedFile {
  /** The most that is copied at once, which also keeps safepoints near. */
  static final int PIECE_BYTES = 16 << 20;

  private static final long WINDOW_STRIDE = 1L << 30;

  /** Dropped mappings wait for a collection, and Linux allows a process about 65,000. */
  private static final long OPENS_PER_COLLECTION = 16_000;

  private static final AtomicLong opens = new AtomicLong();

  private interface Mapper<T> {
    T map(FileChannel channel) throws IOException;
  }

  private final Path path;
  private final long bytes;
  private final ByteBuffer[] windows;

  private MappedFile(Path path, FileChannel channel) throws IOException {
    this.path = path;
    bytes = channel.size();
    windows = new ByteBuffer[(int) LongMath.divide(bytes, WINDOW_STRIDE, RoundingMode.CEILING)];
    for (int i = 0; i < windows.length; i++) {
      long start = i * WINDOW_STRIDE;
      long length = Math.min(bytes - start, WINDOW_STRIDE + PIECE_BYTES);
      windows[i] = channel.map(FileChannel.MapMode.READ_WRITE, start, length);
    }
  }

  static MappedFile open(Path path) throws IOException {
    return map(path, channel -> new MappedFile(path, channel));
  }

  /** Maps a range anew. Every slice and duplicate of the result keeps it reachable. */
  ByteBuffer mapAgain(long offset, int length) throws IOException {
    return map(path, channel -> channel.map(FileChannel.MapMode.READ_WRITE, offset, length));
  }

  /** An interrupt closes a channel, so it is held back until the mapping is done. */
  private static <T> T map(Path path, Mapper<T> mapper) throws IOException {
    if (opens.incrementAndGet() % OPENS_PER_COLLECTION == 0) {
      System.gc();
    }
    boolean interrupted = false;
    try {
      while (true) {
        try (FileChannel channel = FileChannel.open(path, READ, WRITE, NOFOLLOW_LINKS)) {
          return mapper.map(channel);
        } catch (ClosedByInterruptException e) {
          interrupted |= Thread.interrupted();
        }
      }
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  /** Returns whether a buffer can lie here: within the file, and after its first word. */
  boolean holds(long offset, long length) {
    return offset >= Integer.BYTES && offset <= bytes && length <= bytes - offset;
  }

  /** Returns a little-endian view of at most {@link #PIECE_BYTES}. */
  ByteBuffer piece(long offset, int length) {
    return windows[(int) (offset / WINDOW_STRIDE)]
        .slice((int) (offset % WINDOW_STRIDE), length)
        .order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Sets the word that tells other workers not to trust what they read from this file. */
  void disown() {
    piece(0, Integer.BYTES).putInt(0, 1);
    VarHandle.fullFence();
  }
}
