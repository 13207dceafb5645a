package io.tutti.internal.worker.link;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.worker.memory.Region;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.Optional;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/**
 * The blocking exchange that starts a link, inside TLS if that is on.
 *
 * <ol>
 *   <li>Each side greets with its version, its id and a nonce, the dialer first.
 *   <li>The dialer proves that it knows the token, by an HMAC of both greetings. The acceptor gives
 *       its verdict and its own proof. The token itself never crosses.
 *   <li>Each side names a ring file, and says whether it could map the other's and found the nonce
 *       there. That alone proves a shared host.
 * </ol>
 */
final class Handshake {
  private static final long MAGIC = 0x5475_7474_694c_6e6bL; // "TuttiLnk"
  private static final int PROOF_BYTES = 32;
  private static final Duration STRANGER_LIMIT = Duration.ofSeconds(5);

  private static final int ACCEPTED = 1;
  private static final int CROSSED = 2;
  private static final int WRONG_TOKEN = 3;

  /** A failure that trying again will not mend. The message completes "its worker ...". */
  static final class Refusal extends IOException {
    private static final long serialVersionUID = 1;

    Refusal(String message) {
      super(message);
    }
  }

  private record Greeting(int version, long id, long nonceHigh, long nonceLow) {}

  private final LinkSettings settings;
  private final SocketChannel socket;
  private final Wire wire;
  private final Conversation conversation;
  private final Greeting own;

  private Handshake(LinkSettings settings, SocketChannel socket, Optional<Wire> encrypted)
      throws IOException {
    this.settings = settings;
    this.socket = socket;
    socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
    wire = encrypted.orElseGet(() -> new PlainWire(socket));
    conversation = new Conversation(wire);
    own =
        new Greeting(
            Protocol.VERSION, settings.workerId(), Protocol.randomId(), Protocol.randomId());
  }

  /** Returns null if the peer is dialing this worker, and keeps its own connection. */
  static @Nullable Connection dial(
      LinkSettings settings, SocketChannel socket, HostPort address, long peerId)
      throws IOException {
    Optional<Wire> encrypted =
        settings.security().tls().map(context -> TlsWire.dialing(socket, context, address));
    return new Handshake(settings, socket, encrypted).asDialer(peerId);
  }

  /** Returns null if {@code admit} declines the peer's id. */
  static @Nullable Connection accept(
      LinkSettings settings, SocketChannel socket, LongPredicate admit) throws IOException {
    boolean mutual = settings.security().mutualTls();
    Optional<Wire> encrypted =
        settings.security().tls().map(context -> TlsWire.accepting(socket, context, mutual));
    return new Handshake(settings, socket, encrypted).asAcceptor(admit);
  }

  private @Nullable Connection asDialer(long peerId) throws IOException {
    conversation.allow(settings.liveness().get());
    greet();
    Greeting peer = readGreeting();
    checkVersion(peer);
    if (peer.id() != peerId) {
      throw new Refusal("is gone: another worker answers at its address");
    }
    conversation.say(out -> out.write(proof(own, peer)));
    int verdict = conversation.hear(1).get();
    if (verdict == WRONG_TOKEN || !isProven(peer)) {
      throw new Refusal("has another TUTTI_TOKEN");
    }
    return verdict == ACCEPTED ? finish(peer) : null;
  }

  private @Nullable Connection asAcceptor(LongPredicate admit) throws IOException {
    conversation.allow(STRANGER_LIMIT);
    Greeting peer = readGreeting();
    greet();
    checkVersion(peer);
    if (!isProven(peer) || peer.id() == own.id()) {
      conversation.say(out -> out.write(WRONG_TOKEN));
      throw new Refusal("has another TUTTI_TOKEN");
    }
    conversation.allow(settings.liveness().get());
    boolean admitted = admit.test(peer.id());
    conversation.say(
        out -> {
          out.write(admitted ? ACCEPTED : CROSSED);
          out.write(proof(own, peer));
        });
    return admitted ? finish(peer) : null;
  }

  private void greet() throws IOException {
    conversation.say(
        out -> {
          out.writeLong(MAGIC);
          out.writeInt(own.version());
          out.writeLong(own.id());
          out.writeLong(own.nonceHigh());
          out.writeLong(own.nonceLow());
        });
  }

  /** Its layout is the same in every version, so that versions can refuse each other by name. */
  private Greeting readGreeting() throws IOException {
    if (conversation.hear(Long.BYTES).getLong() != MAGIC) {
      throw new Refusal("is gone: something else answers at its address");
    }
    ByteBuffer in = conversation.hear(Integer.BYTES + 3 * Long.BYTES);
    return new Greeting(in.getInt(), in.getLong(), in.getLong(), in.getLong());
  }

  private static void checkVersion(Greeting peer) throws Refusal {
    if (peer.version() != Protocol.VERSION) {
      throw new Refusal(
          "speaks protocol version %d, and this one %d; run one release of Tutti on all workers"
              .formatted(peer.version(), Protocol.VERSION));
    }
  }

  private boolean isProven(Greeting peer) throws IOException {
    byte[] given = new byte[PROOF_BYTES];
    conversation.hear(PROOF_BYTES).get(given);
    return MessageDigest.isEqual(given, proof(peer, own));
  }

  private byte[] proof(Greeting prover, Greeting verifier) {
    String key = "link:" + settings.security().token().orElse("");
    var hasher = Hashing.hmacSha256(key.getBytes(UTF_8)).newHasher();
    for (Greeting greeting : new Greeting[] {prover, verifier}) {
      hasher.putLong(greeting.id()).putLong(greeting.nonceHigh()).putLong(greeting.nonceLow());
    }
    return hasher.hash().asBytes();
  }

  private Connection finish(Greeting peer) throws IOException {
    boolean near = !settings.tcpOnly() && Files.isDirectory(SharedFolder.of(peer.id()));
    LinkFiles files = near ? LinkFiles.create(settings.folder(), own.nonceLow()) : null;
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
      int mapped =
          files == null ? LinkFiles.NOTHING : files.mapPeer(peer.id(), peerRingId, peer.nonceLow());
      conversation.say(out -> out.write(mapped));
      int mappedByPeer = conversation.hear(1).get();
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
    return wire instanceof PlainWire ? new PlainWire(socket, NativeSocket.find(socket)) : wire;
  }
}
