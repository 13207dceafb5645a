package io.tutti.internal.worker.link;

import io.tutti.internal.worker.link.transport.Transport;
import java.util.List;

/** Makes a worker's connections: over sockets, or in a simulation. */
public interface Connector {
  /** Told of outcomes, without the lock. */
  interface Listener {
    void connected(Connection connection);

    /** The reason completes "its worker ...". */
    void unreachable(Link link, String reason);
  }

  /** Returns a new transport from this worker to itself. */
  Transport loopback();

  /** Starts accepting connections. */
  void start(Listener listener);

  /** Tries until the link is up or has ended, or the peer refuses. */
  void dial(Link link, List<String> addresses);

  /** Allows a new connection to a peer whose last one has ended. */
  void release(long peerId);

  /** Stops accepting connections. */
  void close();
}
