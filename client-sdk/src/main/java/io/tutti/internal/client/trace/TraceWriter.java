package io.tutti.internal.client.trace;

import io.tutti.internal.client.trace.TraceFormat.Outcome;
import io.tutti.internal.client.trace.TraceFormat.Owner;
import io.tutti.internal.client.trace.TraceFormat.Sample;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Writes a {@link TraceFormat} file. Any thread may use it. */
final class TraceWriter {
  private static final Logger logger = LoggerFactory.getLogger(TraceWriter.class);
  private static final int CALLS_PER_PIECE = 1024;
  private static final int PIECE_BYTES = CALLS_PER_PIECE * TraceFormat.CALL_BYTES;

  private final Path path;
  private final ByteBuffer header;
  private final AtomicReferenceArray<@Nullable ByteBuffer> pieces =
      new AtomicReferenceArray<>(TraceFormat.MOST_CALLS / CALLS_PER_PIECE);
  private final AtomicLong lastSerial = new AtomicLong();
  private volatile boolean stopped;
  private long samples;

  TraceWriter(Path path, Owner owner) throws IOException {
    this.path = Files.createFile(path);
    try {
      header = extend(0, TraceFormat.HEADER_BYTES);
    } catch (IOException e) {
      Files.deleteIfExists(path);
      throw e;
    }
    owner.write(header);
  }

  synchronized void add(Sample sample) {
    int at =
        TraceFormat.SAMPLES_AT
            + (int) (samples++ % TraceFormat.MOST_SAMPLES) * TraceFormat.SAMPLE_BYTES;
    header
        .position(at)
        .putLong(sample.nanos())
        .putLong(sample.offsetNanos())
        .putLong(sample.roundTripNanos());
  }

  /** Returns the first of so many serials. */
  long reserve(int calls) {
    return lastSerial.getAndAdd(calls) + 1;
  }

  void begin(long serial, byte[] label, long collective, long times, long nowNanos) {
    ByteBuffer piece = pieceFor(serial);
    if (piece != null) {
      int at = place(serial);
      piece
          .put(at + TraceFormat.LABEL, label)
          .putLong(at + TraceFormat.START, nowNanos)
          .putLong(at + TraceFormat.COLLECTIVE, collective)
          .putLong(at + TraceFormat.TIMES, times)
          .putLong(at + TraceFormat.SERIAL, serial);
    }
  }

  void end(long serial, Outcome outcome, long nowNanos) {
    ByteBuffer piece = holder(serial);
    if (piece != null) {
      piece
          .putLong(place(serial) + TraceFormat.END, nowNanos)
          .put(place(serial) + TraceFormat.OUTCOME, TraceFormat.code(outcome));
    }
  }

  /** Records what a receive has matched. */
  void matched(long serial, int from, int tag, long bytes) {
    ByteBuffer piece = holder(serial);
    if (piece != null) {
      int at = place(serial);
      piece
          .putInt(at + TraceFormat.FROM, from)
          .putInt(at + TraceFormat.TAG, tag)
          .putLong(at + TraceFormat.BYTES, bytes);
    }
  }

  /** Returns the piece with this call's record, unless later calls have taken its place. */
  private @Nullable ByteBuffer holder(long serial) {
    ByteBuffer piece = pieces.get(index(serial));
    return piece != null && piece.getLong(place(serial) + TraceFormat.SERIAL) == serial
        ? piece
        : null;
  }

  private @Nullable ByteBuffer pieceFor(long serial) {
    ByteBuffer piece = pieces.get(index(serial));
    return stopped ? null : piece != null ? piece : addPiece(index(serial));
  }

  private synchronized @Nullable ByteBuffer addPiece(int index) {
    if (pieces.get(index) == null && !stopped) {
      // An interrupt would close the channel, and is for the rank's call to see.
      boolean interrupted = Thread.interrupted();
      try {
        pieces.set(
            index, extend(TraceFormat.HEADER_BYTES + (long) index * PIECE_BYTES, PIECE_BYTES));
      } catch (IOException e) {
        stopped = true;
        logger.warn("the trace in {} ends here, since it cannot grow: {}", path, e.toString());
      } finally {
        if (interrupted) {
          Thread.currentThread().interrupt();
        }
      }
    }
    return pieces.get(index);
  }

  /** The zeros are written, since a full disk would otherwise show as a fault in a later call. */
  private ByteBuffer extend(long offset, int bytes) throws IOException {
    try (RandomAccessFile file = new RandomAccessFile(path.toFile(), "rw")) {
      file.seek(offset);
      file.write(new byte[bytes]);
      return file.getChannel()
          .map(FileChannel.MapMode.READ_WRITE, offset, bytes)
          .order(ByteOrder.LITTLE_ENDIAN);
    }
  }

  private static int index(long serial) {
    return (int) ((serial - 1) % TraceFormat.MOST_CALLS) / CALLS_PER_PIECE;
  }

  private static int place(long serial) {
    return (int) ((serial - 1) % CALLS_PER_PIECE) * TraceFormat.CALL_BYTES;
  }
}
