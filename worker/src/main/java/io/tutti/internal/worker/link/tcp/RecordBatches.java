package io.tutti.internal.worker.link.tcp;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.nio.channels.SocketChannel;

/**
 * Moves many TLS records in one system call, where the library alone would make one for each 16
 * KiB. That saves more than its one copy costs.
 */
final class RecordBatches implements ByteChannel {
  /** Small enough for the peer to decrypt one batch while this side encrypts the next. */
  private static final int BYTES = 128 << 10;

  private final SocketChannel socket;

  // Each holds its bytes between its position and its limit.
  private ByteBuffer unread = ByteBuffer.allocate(0);
  private ByteBuffer unsent = ByteBuffer.allocate(0);
  private boolean started;

  /** Until it is started, bytes pass straight through. */
  RecordBatches(SocketChannel socket) {
    this.socket = socket;
  }

  void start() {
    unread = ByteBuffer.allocateDirect(BYTES).limit(0);
    unsent = ByteBuffer.allocateDirect(BYTES).limit(0);
    started = true;
  }

  @Override
  public int read(ByteBuffer target) throws IOException {
    if (!started) {
      return socket.read(target);
    }
    int held = fill();
    return held <= 0 ? held : move(unread, target);
  }

  /** Reads the socket if nothing is held. Returns how much is held, or -1 at the stream's end. */
  int fill() throws IOException {
    if (holdsUnread()) {
      return unread.remaining();
    }
    try {
      return socket.read(unread.clear());
    } finally {
      unread.flip();
    }
  }

  @Override
  public int write(ByteBuffer source) throws IOException {
    if (!started) {
      return socket.write(source);
    }
    if (unsent.limit() == BYTES) {
      flush();
    }
    int end = unsent.limit();
    int bytes = Math.min(source.remaining(), BYTES - end);
    unsent.limit(end + bytes).put(end, source, source.position(), bytes);
    source.position(source.position() + bytes);
    return bytes;
  }

  /** Sends as much as the socket takes. */
  void flush() throws IOException {
    if (holdsUnsent()) {
      socket.write(unsent);
    }
    if (!holdsUnsent()) {
      unsent.limit(0);
    }
  }

  boolean holdsUnread() {
    return unread.hasRemaining();
  }

  boolean holdsUnsent() {
    return unsent.hasRemaining();
  }

  @Override
  public boolean isOpen() {
    return socket.isOpen();
  }

  @Override
  public void close() throws IOException {
    socket.close();
  }

  private static int move(ByteBuffer from, ByteBuffer to) {
    int bytes = Math.min(from.remaining(), to.remaining());
    to.put(to.position(), from, from.position(), bytes).position(to.position() + bytes);
    from.position(from.position() + bytes);
    return bytes;
  }
}
