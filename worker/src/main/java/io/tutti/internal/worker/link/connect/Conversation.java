package io.tutti.internal.worker.link.connect;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.tutti.internal.worker.link.transport.ByteStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/**
 * Blocking messages over a stream. One deadline covers them all, so that a peer cannot hold a
 * thread by sending a byte now and then.
 */
final class Conversation {
  /** The connection ended, or failed TLS, before all was said. */
  static final class HangUp extends IOException {
    private static final long serialVersionUID = 1;

    HangUp(IOException cause) {
      super(cause);
    }
  }

  private volatile ByteStream stream;
  private CompletableFuture<Boolean> inTime = CompletableFuture.completedFuture(true);

  Conversation(ByteStream stream) {
    this.stream = stream;
  }

  /** Goes on over another stream on the same socket, under the same deadline. */
  void moveTo(ByteStream next) {
    stream = next;
  }

  /** Replaces the deadline, at which the stream is closed. */
  void allow(Duration limit) throws IOException {
    end();
    inTime = new CompletableFuture<>();
    var _ =
        inTime.completeOnTimeout(false, limit.toNanos(), NANOSECONDS).thenAccept(this::closeUnless);
  }

  private void closeUnless(boolean met) {
    if (!met) {
      stream.close();
    }
  }

  /** Lifts the deadline, or throws if it has passed. */
  void end() throws IOException {
    inTime.complete(true);
    if (!inTime.join()) {
      throw new SocketTimeoutException("the handshake took too long");
    }
  }

  void say(byte[] message) throws IOException {
    try {
      for (ByteBuffer unsent = ByteBuffer.wrap(message); unsent.hasRemaining(); ) {
        stream.write(unsent);
      }
    } catch (IOException e) {
      throw new HangUp(e);
    }
  }

  /** Reads exactly this much, so that no byte of the first frame is swallowed. */
  byte[] hear(int bytes) throws IOException {
    ByteBuffer heard = ByteBuffer.allocate(bytes);
    try {
      while (heard.hasRemaining()) {
        if (stream.read(heard) < 0) {
          throw new EOFException();
        }
      }
    } catch (IOException e) {
      throw new HangUp(e);
    }
    return heard.array();
  }
}
