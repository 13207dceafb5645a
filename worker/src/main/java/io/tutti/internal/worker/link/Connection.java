package io.tutti.internal.worker.link;

import io.tutti.internal.worker.memory.Pool;
import org.jspecify.annotations.Nullable;

/** What a handshake yields: a wire, and files if the peer shares this host. */
record Connection(long peerId, String peerName, Wire wire, @Nullable LinkFiles files) {
  Transport toTransport(Pool pool) {
    return files == null ? new SocketTransport(wire, pool) : new RingTransport(files, wire);
  }

  /** Closes one that will never become a transport. */
  void discard() {
    wire.close();
    if (files != null) {
      files.close();
    }
  }
}
