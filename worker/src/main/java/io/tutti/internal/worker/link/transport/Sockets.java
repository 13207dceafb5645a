package io.tutti.internal.worker.link.transport;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.SocketChannel;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Closes sockets and selectors. A failure means that one was broken already, and is only logged.
 */
public final class Sockets {
  private static final Logger log = LoggerFactory.getLogger(Sockets.class);

  private Sockets() {}

  public static void close(@Nullable Closeable closeable) {
    try (closeable) {
      // The JDK closes a registered channel only at the next select, so tell the peer now.
      if (closeable instanceof SocketChannel socket && socket.isConnected()) {
        socket.shutdownOutput();
      }
    } catch (IOException e) {
      log.debug("closing failed", e);
    }
  }
}
