package io.tutti.internal.worker.link.connect;

import java.io.IOException;
import java.nio.channels.NetworkChannel;
import jdk.net.ExtendedSocketOptions;

/**
 * Marks the sockets by whose end peers see this process die. A forked copy of it, such as a Python
 * data loader, would keep them open, so it finds them by the mark and closes them.
 */
public final class ForkMark {
  /** As a socket's {@code TCP_KEEPIDLE}, which does nothing, since links have their own pulse. */
  public static final int VALUE = 29_401;

  private ForkMark() {}

  public static void put(NetworkChannel socket) throws IOException {
    socket.setOption(ExtendedSocketOptions.TCP_KEEPIDLE, VALUE);
  }
}
