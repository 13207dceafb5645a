package io.tutti.internal.worker.link.tcp;

import io.tutti.internal.worker.link.transport.ByteStream;
import io.tutti.internal.worker.link.transport.Sockets;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;

/** A socket as it is. */
public record PlainStream(SocketChannel socket) implements ByteStream {
  @Override
  public int read(ByteBuffer target) throws IOException {
    return socket.read(target);
  }

  @Override
  public void write(ByteBuffer source) throws IOException {
    socket.write(source);
  }

  @Override
  public void write(ByteBuffer[] sources) throws IOException {
    socket.write(sources);
  }

  @Override
  public void close() {
    Sockets.close(socket);
  }
}
