package io.tutti.internal.worker.link.transport;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.SocketChannel;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Closes what can only fail to close by being broken already. */
public final class Sockets {
  private static final Logger log = LoggerFactory.getLogger(Sockets.class);

  private Sockets() {}

  public static void close(@Nullable Closeable closeable) {
    try (closeable) {
      // A registered channel stays open until its selectors run, and the peer must not wait.
      if (closeable instanceof SocketChannel socket && socket.isConnected()) {
        socket.shutdownOutput();
      }
    } catch (IOException e) {
      log.debug("closing failed", e);
    }
  }
}
