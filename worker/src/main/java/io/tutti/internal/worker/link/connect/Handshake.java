package io.tutti.internal.worker.link.connect;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.primitives.Bytes;
import com.google.common.primitives.Chars;
import com.google.common.primitives.Longs;
import io.tutti.internal.rpc.ForkMark;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Introduction;
import io.tutti.internal.rpc.Introduction.Port;
import io.tutti.internal.rpc.Refusal;
import io.tutti.internal.worker.link.Connection;
import io.tutti.internal.worker.link.LinkSettings;
import io.tutti.internal.worker.link.shm.RingTransport;
import io.tutti.internal.worker.link.tcp.PlainStream;
import io.tutti.internal.worker.link.tcp.SocketTransport;
import io.tutti.internal.worker.link.tcp.TlsStream;
import io.tutti.internal.worker.link.transport.ByteStream;
import io.tutti.internal.worker.link.transport.Setup;
import io.tutti.internal.worker.link.transport.Transport;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.LongPredicate;
import javax.net.ssl.SSLEngine;
import jdk.net.ExtendedSocketOptions;
import org.jspecify.annotations.Nullable;

/**
 * The blocking exchange that starts a link.
 *
 * <ol>
 *   <li>The sides make their {@link Introduction}, which may start TLS.
 *   <li>Each gives its id and name, the acceptor first. The acceptor admits the dialer, or not.
 *   <li>They try each kind of transport in turn, until one can join them.
 * </ol>
 */
final class Handshake implements AutoCloseable {
  static final Duration STRANGER_LIMIT = Duration.ofSeconds(5);

  /** Every kind of transport, the best first. The order is part of the protocol. */
  private static final List<Transport.Factory> TRANSPORTS =
      List.of(RingTransport::negotiate, SocketTransport::negotiate);

  private record Greeting(long id, String name) {}

  private final LinkSettings settings;
  private final SocketChannel socket;
  private final Conversation conversation;
  private @Nullable TlsStream encrypted;

  private Handshake(LinkSettings settings, SocketChannel socket) throws IOException {
    this.settings = settings;
    this.socket = socket;
    socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
    socket.setOption(ExtendedSocketOptions.TCP_KEEPCOUNT, ForkMark.KEEP_COUNT);
    conversation = new Conversation(new PlainStream(socket));
  }

  /**
   * Returns null if the peer is dialing this worker, and keeps its own connection.
   *
   * @param helloLimit how long whoever answers has to say hello
   * @throws Refusal if trying again will not help
   */
  static @Nullable Connection dial(
      LinkSettings settings,
      SocketChannel socket,
      HostPort address,
      long peerId,
      Duration helloLimit)
      throws IOException {
    Introduction introduction =
        Introduction.dialing(
            Port.DATA, settings.security(), address, local(socket), remote(socket));
    try (var handshake = new Handshake(settings, socket)) {
      return handshake.asDialer(introduction, peerId, helloLimit);
    } catch (Conversation.HangUp e) {
      throw introduction.explain(e).map(IOException.class::cast).orElse(e);
    }
  }

  /** Returns null if {@code admit} declines the peer's id. */
  static @Nullable Connection accept(
      LinkSettings settings, SocketChannel socket, LongPredicate admit) throws IOException {
    Introduction introduction =
        Introduction.accepting(Port.DATA, settings.security(), local(socket), remote(socket));
    try (var handshake = new Handshake(settings, socket)) {
      return handshake.asAcceptor(introduction, admit);
    }
  }

  /** Frees the cipher, unless a transport has taken it over. The socket is the caller's. */
  @Override
  public void close() {
    if (encrypted != null) {
      encrypted.discard();
    }
  }

  private @Nullable Connection asDialer(Introduction introduction, long peerId, Duration helloLimit)
      throws IOException {
    conversation.allow(helloLimit);
    exchangeHellos(introduction);
    conversation.allow(settings.liveness().get());
    conversation.say(introduction.proof());
    if (!introduction.isProof(conversation.hear(Introduction.PROOF_BYTES))) {
      throw introduction.anotherSecret();
    }
    Greeting peer = readGreeting();
    if (peer.id() != peerId) {
      throw new Refusal("is gone: another worker answers at its address");
    }
    greet();
    boolean admitted = conversation.hear(1)[0] != 0;
    return admitted ? chooseTransport(peer) : null;
  }

  private @Nullable Connection asAcceptor(Introduction introduction, LongPredicate admit)
      throws IOException {
    conversation.allow(STRANGER_LIMIT);
    exchangeHellos(introduction);
    if (!introduction.isProof(conversation.hear(Introduction.PROOF_BYTES))) {
      conversation.say(Introduction.noProof());
      throw introduction.anotherSecret();
    }
    conversation.allow(settings.liveness().get());
    conversation.say(introduction.proof());
    greet();
    Greeting peer = readGreeting();
    boolean admitted = peer.id() != settings.workerId() && admit.test(peer.id());
    conversation.say(new byte[] {(byte) (admitted ? 1 : 0)});
    return admitted ? chooseTransport(peer) : null;
  }

  private void exchangeHellos(Introduction introduction) throws IOException {
    conversation.say(introduction.hello());
    byte[] opening = conversation.hear(Introduction.OPENING_BYTES);
    if (!Port.DATA.isNamedBy(opening)) {
      throw new Refusal("is gone: something else answers at its address");
    }
    Introduction.checkVersion(opening);
    byte[] hello =
        Bytes.concat(opening, conversation.hear(Introduction.HELLO_BYTES - opening.length));
    Optional<SSLEngine> engine = introduction.hear(hello);
    if (engine.isPresent()) {
      encrypted = new TlsStream(socket, engine.get());
      conversation.moveTo(encrypted);
    }
  }

  private void greet() throws IOException {
    byte[] name = settings.workerName().getBytes(UTF_8);
    byte[] length = Chars.toByteArray((char) name.length);
    conversation.say(Bytes.concat(Longs.toByteArray(settings.workerId()), length, name));
  }

  private Greeting readGreeting() throws IOException {
    ByteBuffer in = ByteBuffer.wrap(conversation.hear(Long.BYTES + Character.BYTES));
    return new Greeting(in.getLong(), new String(conversation.hear(in.getChar()), UTF_8));
  }

  private Connection chooseTransport(Greeting peer) throws IOException {
    Setup setup = new LastStep(peer.id());
    for (Transport.Factory factory : TRANSPORTS) {
      Transport transport = factory.negotiate(setup);
      if (transport != null) {
        return new Connection(peer.id(), peer.name(), transport);
      }
    }
    throw new Refusal("has no transport in common with this one");
  }

  private final class LastStep implements Setup {
    private final long peerId;

    LastStep(long peerId) {
      this.peerId = peerId;
    }

    @Override
    public long peerId() {
      return peerId;
    }

    @Override
    public @Nullable SharedFolder folder() {
      return settings.tcpOnly() ? null : settings.folder();
    }

    @Override
    public long exchange(long word) throws IOException {
      conversation.say(Longs.toByteArray(word));
      return Longs.fromByteArray(conversation.hear(Long.BYTES));
    }

    @Override
    public ByteStream finish() throws IOException {
      ByteStream plain = finishUnencrypted();
      TlsStream taken = encrypted;
      if (taken == null) {
        return plain;
      }
      taken.startBatching();
      encrypted = null;
      return taken;
    }

    @Override
    public ByteStream finishUnencrypted() throws IOException {
      conversation.end();
      socket.configureBlocking(false);
      return new PlainStream(socket);
    }
  }

  private static InetSocketAddress local(SocketChannel socket) throws IOException {
    return (InetSocketAddress) socket.getLocalAddress();
  }

  private static InetSocketAddress remote(SocketChannel socket) throws IOException {
    return (InetSocketAddress) socket.getRemoteAddress();
  }
}
