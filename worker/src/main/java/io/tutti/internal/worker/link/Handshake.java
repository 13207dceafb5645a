package io.tutti.internal.worker.link;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.primitives.Bytes;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Introduction;
import io.tutti.internal.rpc.Introduction.Port;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Refusal;
import io.tutti.internal.worker.memory.Region;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.time.Duration;
import java.util.Optional;
import java.util.function.LongPredicate;
import javax.net.ssl.SSLEngine;
import org.jspecify.annotations.Nullable;

/**
 * The blocking exchange that starts a link.
 *
 * <ol>
 *   <li>The sides make their {@link Introduction}, which may start TLS.
 *   <li>Each gives its id and a nonce, the acceptor first. The acceptor admits the dialer, or not.
 *   <li>Each names a ring file, and says whether it could map the other's and found the nonce
 *       there. That alone proves a shared host.
 * </ol>
 */
final class Handshake {
  private static final Duration STRANGER_LIMIT = Duration.ofSeconds(5);

  private record Greeting(long id, long nonce) {}

  private final LinkSettings settings;
  private final SocketChannel socket;
  private final Conversation conversation;
  private final Greeting own;
  private @Nullable TlsWire encrypted;

  private Handshake(LinkSettings settings, SocketChannel socket) throws IOException {
    this.settings = settings;
    this.socket = socket;
    socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
    conversation = new Conversation(new PlainWire(socket));
    own = new Greeting(settings.workerId(), Protocol.randomId());
  }

  /**
   * Returns null if the peer is dialing this worker, and keeps its own connection.
   *
   * @throws Refusal if trying again will not help
   */
  static @Nullable Connection dial(
      LinkSettings settings, SocketChannel socket, HostPort address, long peerId)
      throws IOException {
    Introduction introduction =
        Introduction.dialing(
            Port.DATA, settings.security(), address, local(socket), remote(socket));
    try {
      return new Handshake(settings, socket).asDialer(introduction, peerId);
    } catch (Conversation.HangUp e) {
      throw introduction.explain(e).map(IOException.class::cast).orElse(e);
    }
  }

  /** Returns null if {@code admit} declines the peer's id. */
  static @Nullable Connection accept(
      LinkSettings settings, SocketChannel socket, LongPredicate admit) throws IOException {
    Introduction introduction =
        Introduction.accepting(Port.DATA, settings.security(), local(socket), remote(socket));
    return new Handshake(settings, socket).asAcceptor(introduction, admit);
  }

  private @Nullable Connection asDialer(Introduction introduction, long peerId) throws IOException {
    conversation.allow(settings.liveness().get());
    exchangeHellos(introduction);
    conversation.say(out -> out.write(introduction.proof()));
    if (!introduction.isProof(hear(Introduction.PROOF_BYTES))) {
      throw introduction.anotherSecret();
    }
    Greeting peer = readGreeting();
    if (peer.id() != peerId) {
      throw new Refusal("is gone: another worker answers at its address");
    }
    greet();
    return hearYes() ? finish(peer) : null;
  }

  private @Nullable Connection asAcceptor(Introduction introduction, LongPredicate admit)
      throws IOException {
    conversation.allow(STRANGER_LIMIT);
    exchangeHellos(introduction);
    if (!introduction.isProof(hear(Introduction.PROOF_BYTES))) {
      conversation.say(out -> out.write(Introduction.noProof()));
      throw introduction.anotherSecret();
    }
    conversation.allow(settings.liveness().get());
    conversation.say(out -> out.write(introduction.proof()));
    greet();
    Greeting peer = readGreeting();
    boolean admitted = peer.id() != own.id() && admit.test(peer.id());
    conversation.say(out -> out.writeBoolean(admitted));
    return admitted ? finish(peer) : null;
  }

  private void exchangeHellos(Introduction introduction) throws IOException {
    conversation.say(out -> out.write(introduction.hello()));
    byte[] opening = hear(Introduction.OPENING_BYTES);
    if (!Port.DATA.isNamedBy(opening)) {
      throw new Refusal("is gone: something else answers at its address");
    }
    Introduction.checkVersion(opening);
    byte[] hello = Bytes.concat(opening, hear(Introduction.HELLO_BYTES - opening.length));
    Optional<SSLEngine> engine = introduction.hear(hello);
    if (engine.isPresent()) {
      encrypted = new TlsWire(socket, engine.get());
      conversation.moveTo(encrypted);
    }
  }

  private void greet() throws IOException {
    conversation.say(
        out -> {
          out.writeLong(own.id());
          out.writeLong(own.nonce());
        });
  }

  private Greeting readGreeting() throws IOException {
    ByteBuffer in = conversation.hear(2 * Long.BYTES);
    return new Greeting(in.getLong(), in.getLong());
  }

  private byte[] hear(int count) throws IOException {
    byte[] bytes = new byte[count];
    conversation.hear(count).get(bytes);
    return bytes;
  }

  private boolean hearYes() throws IOException {
    return conversation.hear(1).get() != 0;
  }

  private Connection finish(Greeting peer) throws IOException {
    boolean near = !settings.tcpOnly() && Files.isDirectory(SharedFolder.of(peer.id()));
    LinkFiles files = near ? LinkFiles.create(settings.folder(), own.nonce()) : null;
    boolean shared = false;
    try {
      byte[] ownName = settings.workerName().getBytes(UTF_8);
      conversation.say(
          out -> {
            out.writeChar(ownName.length);
            out.write(ownName);
            out.writeLong(files == null ? Region.PRIVATE : files.ring().id());
          });
      int nameBytes = conversation.hear(Character.BYTES).getChar();
      String name = UTF_8.decode(conversation.hear(nameBytes)).toString();
      long peerRingId = conversation.hear(Long.BYTES).getLong();
      boolean mapped = files != null && files.mapPeer(peer.id(), peerRingId, peer.nonce());
      conversation.say(out -> out.writeBoolean(mapped));
      boolean mappedByPeer = hearYes();
      conversation.end();
      socket.configureBlocking(false);
      shared = files != null && files.agree(mappedByPeer);
      // Beside rings, the socket carries only wake-ups, which have no content to protect.
      return shared
          ? new Connection(peer.id(), name, new PlainWire(socket), files)
          : new Connection(peer.id(), name, dataWire(), null);
    } finally {
      if (!shared && files != null) {
        files.close();
      }
    }
  }

  private Wire dataWire() {
    if (encrypted == null) {
      return new PlainWire(socket, NativeSocket.find(socket));
    }
    encrypted.startBatching();
    return encrypted;
  }

  private static InetSocketAddress local(SocketChannel socket) throws IOException {
    return (InetSocketAddress) socket.getLocalAddress();
  }

  private static InetSocketAddress remote(SocketChannel socket) throws IOException {
    return (InetSocketAddress) socket.getRemoteAddress();
  }
}
