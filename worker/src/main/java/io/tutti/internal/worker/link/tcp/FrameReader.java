package io.tutti.internal.worker.link.tcp;

import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.link.transport.ByteStream;
import io.tutti.internal.worker.link.transport.Landing;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.link.transport.Transport;
import io.tutti.internal.worker.memory.Raw;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** Cuts a byte stream into frames. Bulk data is read straight to where it belongs. */
final class FrameReader {
  private static final int MAX_PAYLOAD_BYTES = Medium.TCP.maxPayloadBytes();

  static final int BUFFER_BYTES = 2 * MAX_PAYLOAD_BYTES;

  /** Read beyond what is known to be needed: many small frames, but little of any bulk data. */
  private static final int READ_AHEAD_BYTES = 16 << 10;

  private final ByteStream stream;
  private final long address;
  private final ByteBuffer buffer;
  private final Frame frame = new Frame();
  private final BufferViews views = new BufferViews();
  private int start;
  private int end;
  private int neededBytes;
  private long dataInflow;
  private int dataBytes;

  /** Creates a reader that borrows {@link #BUFFER_BYTES} at the address. */
  FrameReader(ByteStream stream, long address) {
    this.stream = stream;
    this.address = address;
    buffer = Raw.view(address, BUFFER_BYTES);
  }

  /** As {@link Transport#poll}. */
  boolean poll(Transport.Sink sink, boolean readStream) throws IOException {
    if (end > start && deliver(sink)) {
      return true;
    }
    if (!readStream) {
      return false;
    }
    boolean filled = arriving(sink) == null && fill();
    if (filled) {
      deliver(sink);
    }
    Landing landing = arriving(sink);
    return (landing != null && land(landing)) || filled;
  }

  /** Returns the landing that the stream's next bytes belong to, if any. */
  private @Nullable Landing arriving(Transport.Sink sink) {
    return dataBytes > 0 ? sink.landing(dataInflow) : null;
  }

  private boolean land(Landing landing) throws IOException {
    int bytes = read(views.of(landing.landingAddress(), landing.room(dataBytes)));
    if (bytes > 0) {
      landing.landed(bytes);
      dataBytes -= bytes;
    }
    return bytes > 0;
  }

  private boolean fill() throws IOException {
    int wanted =
        Math.clamp(dataBytes, neededBytes, MAX_PAYLOAD_BYTES + Frame.HEADER_BYTES)
            + READ_AHEAD_BYTES;
    if (start == end || start + wanted > BUFFER_BYTES) {
      Raw.copy(address + start, address, end - start);
      end -= start;
      start = 0;
    }
    int bytes = read(buffer.limit(start + wanted).position(end));
    end += bytes;
    return bytes > 0;
  }

  private int read(ByteBuffer target) throws IOException {
    int bytes = stream.read(target);
    if (bytes < 0) {
      throw new EOFException();
    }
    return bytes;
  }

  /** Returns whether it used any of the buffer. */
  private boolean deliver(Transport.Sink sink) {
    int before = start;
    neededBytes = 0;
    while (start < end && (dataBytes > 0 ? deliverData(sink) : deliverFrame(sink))) {
      // Each step consumes its own bytes.
    }
    return start > before;
  }

  private boolean deliverData(Transport.Sink sink) {
    int bytes = Math.min(dataBytes, end - start);
    Landing landing = sink.landing(dataInflow);
    if (landing != null) {
      landing.accept(address + start, bytes);
    }
    start += bytes;
    dataBytes -= bytes;
    return true;
  }

  private boolean deliverFrame(Transport.Sink sink) {
    if (end - start < Frame.HEADER_BYTES) {
      return false;
    }
    long header = address + start;
    int first = Raw.getInt(header);
    boolean loan = Frame.typeOf(first) == FrameType.LOAN;
    frame.decode(first, header, loan ? Transport.MAX_LOAN_BYTES : MAX_PAYLOAD_BYTES);
    if (frame.type.isBulk()) {
      Landing landing = loan ? sink.landing(frame.sequence) : null;
      if (landing != null) {
        landing.noteLoan();
      }
      dataInflow = frame.sequence;
      dataBytes = frame.payloadBytes;
      start += Frame.HEADER_BYTES;
      return true;
    }
    int frameBytes = Frame.HEADER_BYTES + frame.payloadBytes;
    if (end - start < frameBytes) {
      neededBytes = frameBytes;
      return false;
    }
    frame.payload = header + Frame.HEADER_BYTES;
    start += frameBytes;
    return sink.deliver(frame);
  }
}
