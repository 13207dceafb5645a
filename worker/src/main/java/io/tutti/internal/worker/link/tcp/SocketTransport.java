package io.tutti.internal.worker.link.tcp;

import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.transport.ByteStream;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.link.transport.Setup;
import io.tutti.internal.worker.link.transport.Transport;
import io.tutti.internal.worker.memory.Pool;
import io.tutti.internal.worker.memory.Raw;
import io.tutti.internal.worker.memory.Region;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import org.jspecify.annotations.Nullable;

/**
 * Frames over a non-blocking socket, a header and its payload in one system call.
 *
 * <p>What the socket does not take at once is copied aside, or left with the {@link Lender}. So an
 * abort never cuts a frame short.
 *
 * <p>A message waits behind one chunk of bulk data at most ({@link Turns}), and behind what the
 * kernel holds ({@link UnsentLimit}).
 */
public final class SocketTransport implements Transport {
  /** Up to here, copying a payload behind its header is cheaper than a gathering write. */
  private static final int COPIED_BYTES = 8 << 10;

  private static final int UNSENT_BYTES = Frame.HEADER_BYTES + Medium.TCP.maxPayloadBytes();

  /** The link's rate is looked at, with a system call, once for this many bytes. */
  private static final int ADJUSTMENT_BYTES = 256 << 10;

  /** On a link whose limit is lower, one loan would hold up other frames for over 40 ms. */
  private static final int LEAST_LIMIT_FOR_LOANS = MAX_LOAN_BYTES / 4;

  private final ByteStream stream;
  private final @Nullable NativeSocket socket;
  private final UnsentLimit limit = new UnsentLimit(System.nanoTime());
  private final Turns turns = new Turns();
  private final @Nullable Lender lender;
  private final Pool pool = new Pool();
  private final long readAddress;
  private final FrameReader reader;
  private final long unsentAddress;
  private final ByteBuffer unsent;
  private final ByteBuffer[] parts = new ByteBuffer[2];
  private final BufferViews views = new BufferViews();
  private int bytesSinceAdjustment;

  public SocketTransport(ByteStream stream) {
    this.stream = stream;
    SocketChannel channel = stream.socket();
    socket = channel == null ? null : NativeSocket.find(channel);
    lender = socket != null && stream instanceof PlainStream ? new Lender(socket) : null;
    if (socket != null) {
      socket.apply(limit);
    }
    readAddress = pool.take(FrameReader.BUFFER_BYTES);
    reader = new FrameReader(stream, readAddress);
    unsentAddress = pool.take(UNSENT_BYTES);
    unsent = Raw.view(unsentAddress, UNSENT_BYTES).limit(0);
    parts[0] = unsent;
  }

  /** As {@link Transport.Factory#negotiate}. It joins any two workers. */
  public static Transport negotiate(Setup setup) throws IOException {
    return new SocketTransport(setup.finish());
  }

  @Override
  public @Nullable SocketChannel socket() {
    return stream.socket();
  }

  @Override
  public String toString() {
    return stream instanceof TlsStream tls ? "TCP with TLS, from " + tls.provider() : "TCP";
  }

  @Override
  public Medium medium() {
    return Medium.TCP;
  }

  @Override
  public boolean tryWrite(Frame frame) {
    flush();
    if (!admit(frame)) {
      return false;
    }
    Raw.putInt(unsentAddress, frame.encode(unsentAddress));
    unsent.clear().limit(Frame.HEADER_BYTES);
    int bytes = frame.payloadBytes;
    boolean gathers = bytes > COPIED_BYTES && frame.payloadBase == null;
    int sent = gathers ? writeGathered(views.of(frame.payload, bytes)) : 0;
    Raw.copy(
        frame.payloadBase,
        frame.payload + sent,
        null,
        unsentAddress + Frame.HEADER_BYTES,
        bytes - sent);
    unsent.limit(Frame.HEADER_BYTES + bytes - sent);
    if (!gathers) {
      flush();
    }
    return true;
  }

  private boolean admit(Frame frame) {
    if (!turns.admit(frame, flushed())) {
      return false;
    }
    bytesSinceAdjustment += frame.payloadBytes;
    if (bytesSinceAdjustment >= ADJUSTMENT_BYTES && socket != null) {
      bytesSinceAdjustment = 0;
      socket.adjust(limit);
    }
    return true;
  }

  /** Returns how much of the payload was sent. */
  private int writeGathered(ByteBuffer payload) {
    parts[1] = payload;
    int start = payload.position();
    try {
      stream.write(parts);
      return payload.position() - start;
    } catch (IOException e) {
      return 0;
    }
  }

  @Override
  public boolean suitsLoan(long bytes) {
    return lender != null && lender.pays(bytes);
  }

  @Override
  public boolean tryLend(Frame frame, Region region) {
    return lender != null
        && limit.bytes() >= LEAST_LIMIT_FOR_LOANS
        && !turns.isForMessages()
        && admit(frame)
        && lender.begin(frame, region);
  }

  @Override
  public void flush() {
    try {
      if (lender != null && !lender.flushed()) {
        lender.flush();
      } else if (!flushed()) {
        stream.write(unsent);
      }
    } catch (IOException e) {
      // Reading reports the broken connection, after whatever the peer said last.
    }
  }

  @Override
  public boolean flushed() {
    return !unsent.hasRemaining() && !stream.holdsUnsent() && (lender == null || lender.flushed());
  }

  @Override
  public boolean poll(Sink sink, boolean readSocket) throws IOException {
    return reader.poll(sink, readSocket || stream.mayHoldUnread());
  }

  @Override
  public void close() {
    if (lender != null) {
      lender.close();
    }
    stream.close();
    pool.give(readAddress, FrameReader.BUFFER_BYTES);
    pool.give(unsentAddress, UNSENT_BYTES);
    pool.close();
  }
}
