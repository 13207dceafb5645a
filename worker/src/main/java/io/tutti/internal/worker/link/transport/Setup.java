package io.tutti.internal.worker.link.transport;

import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** What a transport is given to set itself up, once each end knows who the other is. It blocks. */
public interface Setup {
  long peerId();

  /** Returns this worker's shared memory, or null if the worker is to use sockets only. */
  @Nullable SharedFolder folder();

  /** Sends a word, and returns the one that the peer sent at the same step. */
  long exchange(long word) throws IOException;

  /** Ends the handshake, and returns its connection, encrypted if the ends agreed on that. */
  ByteStream finish() throws IOException;

  /** As {@link #finish}, but never encrypted: for wake-ups, which have no content to protect. */
  ByteStream finishUnencrypted() throws IOException;
}
