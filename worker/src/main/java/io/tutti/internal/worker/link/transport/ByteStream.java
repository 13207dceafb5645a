package io.tutti.internal.worker.link.transport;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import org.jspecify.annotations.Nullable;

/** A byte stream to a peer. Once its handshake is over, it never blocks. */
public interface ByteStream {
  /** Returns how many bytes were read, which may be none, or -1 at the stream's end. */
  int read(ByteBuffer target) throws IOException;

  /** Takes as much as there is room for, after sending what it {@link #holdsUnsent}. */
  void write(ByteBuffer source) throws IOException;

  void write(ByteBuffer[] sources) throws IOException;

  /** Returns whether it has taken bytes that only another write will send. */
  default boolean holdsUnsent() {
    return false;
  }

  /** Returns whether reading may yield bytes though the socket has none. */
  default boolean mayHoldUnread() {
    return false;
  }

  /** Returns the socket whose traffic, or end, should wake a sleeping worker. */
  @Nullable SocketChannel socket();

  void close();
}
