package io.tutti.internal.worker.link.tcp;

import io.tutti.internal.rpc.NativeTls;
import io.tutti.internal.worker.link.transport.ByteStream;
import io.tutti.internal.worker.link.transport.Sockets;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import tlschannel.BufferAllocator;
import tlschannel.ClientTlsChannel;
import tlschannel.HeapBufferAllocator;
import tlschannel.NeedsReadException;
import tlschannel.ServerTlsChannel;
import tlschannel.TlsChannel;
import tlschannel.TlsChannelBuilder;
import tlschannel.WouldBlockException;

/** TLS over a socket. Its own handshake happens with the first read or write. */
public final class TlsStream implements ByteStream {
  private final SocketChannel socket;
  private final SSLEngine engine;
  private final RecordBatches batches;
  private final TlsChannel channel;
  private final ByteBuffer[] single = new ByteBuffer[1];
  private boolean libraryHoldsUnsent;
  private boolean mayHoldUnread = true;

  public TlsStream(SocketChannel socket, SSLEngine engine) {
    this.socket = socket;
    this.engine = engine;
    batches = new RecordBatches(socket);
    // The context is null because the library would only pass it to the engine factory.
    channel =
        engine.getUseClientMode()
            ? buffered(ClientTlsChannel.newBuilder(batches, engine)).build()
            : buffered(ServerTlsChannel.newBuilder(batches, (SSLContext) null))
                .withEngineFactory(_ -> engine)
                .build();
  }

  /** Buffers are kept, and lie where the cipher works in place: the JDK's does on the heap. */
  private <B extends TlsChannelBuilder<B>> B buffered(B builder) {
    BufferAllocator place =
        NativeTls.isNative(engine) ? new NativeBuffers() : new HeapBufferAllocator();
    return builder
        .withEncryptedBufferAllocator(place)
        .withPlainBufferAllocator(place)
        .withReleaseBuffers(false);
  }

  /**
   * Allocates the batches. Called after the handshake, so that an unproven peer costs no memory.
   */
  public void startBatching() {
    batches.start();
  }

  @Override
  public int read(ByteBuffer target) throws IOException {
    int start = target.position();
    try {
      if (!mayHoldUnread && batches.fill() == 0) {
        return 0; // Most polls find nothing, which the library would report by a costly exception.
      }
      mayHoldUnread = true;
      // The library yields one record at a time.
      while (channel.read(target) >= 0) {
        if (!target.hasRemaining() || !batches.holdsUnread()) {
          return target.position() - start;
        }
      }
      return target.position() > start ? target.position() - start : -1;
    } catch (WouldBlockException e) {
      // Only an empty socket shows that no whole record is left in the buffers.
      mayHoldUnread = !(e instanceof NeedsReadException);
      return target.position() - start;
    } catch (IOException e) {
      if (target.position() == start) {
        throw e;
      }
      // Deliver what was read before the error, which the next read will meet again.
      return target.position() - start;
    }
  }

  @Override
  public void write(ByteBuffer source) throws IOException {
    single[0] = source;
    write(single);
  }

  @Override
  public void write(ByteBuffer[] sources) throws IOException {
    try {
      channel.write(sources);
      libraryHoldsUnsent = false;
      batches.flush();
    } catch (WouldBlockException e) {
      libraryHoldsUnsent = true;
    }
  }

  @Override
  public boolean holdsUnsent() {
    return libraryHoldsUnsent || batches.holdsUnsent();
  }

  @Override
  public boolean mayHoldUnread() {
    return mayHoldUnread;
  }

  @Override
  public SocketChannel socket() {
    return socket;
  }

  String provider() {
    return NativeTls.isNative(engine) ? "BoringSSL" : "the JDK";
  }

  /** Frees the cipher's native memory, and leaves the socket open. */
  public void discard() {
    NativeTls.release(engine);
  }

  /** Sends no closing alert, which could block. A link says its own goodbye. */
  @Override
  public void close() {
    Sockets.close(socket);
    discard();
  }

  /** The library's own frees them by {@code Unsafe}, at which the JVM prints a warning. */
  private static final class NativeBuffers implements BufferAllocator {
    @Override
    public ByteBuffer allocate(int size) {
      return ByteBuffer.allocateDirect(size);
    }

    @Override
    public void free(ByteBuffer buffer) {}
  }
}
