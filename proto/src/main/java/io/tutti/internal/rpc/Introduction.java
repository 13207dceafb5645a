package io.tutti.internal.rpc;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Throwables;
import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.cert.CertificateException;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/**
 * One side of the exchange that begins every connection between Tutti's processes, for gRPC and for
 * data. It moves no bytes itself.
 *
 * <ol>
 *   <li>Each side says hello.
 *   <li>TLS starts, unless the connection stays on one host or both sides have opted out.
 *   <li>The dialer proves that it knows the secret, by an HMAC of both hellos. Then the acceptor
 *       does. The secret never crosses, and nothing else does before this.
 * </ol>
 *
 * <pre>
 *    0  the name of the port's kind
 *    8  the protocol's version. Up to here all releases agree, and so refuse each other by name.
 *   12  flags
 *   13  a nonce
 *   29  a digest of both ends' addresses, if they are on this host
 * </pre>
 *
 * Two sides see the same ends only if nothing stands between them. So a tunnel gets TLS, and
 * whoever holds a port cannot pass proofs on to the real service and then read along.
 */
public final class Introduction {
  /** What a port is for. */
  public enum Port {
    GRPC("TuttiRpc"),
    DATA("TuttiLnk");

    private final String label;

    Port(String label) {
      this.label = label;
    }

    /** Tells whether a hello to such a port begins with these bytes. */
    public boolean isNamedBy(byte[] opening) {
      return label.equals(new String(opening, 0, VERSION, US_ASCII));
    }
  }

  private static final int VERSION = 8;
  private static final int FLAGS = 12;
  private static final int ENDS = 29;

  public static final int OPENING_BYTES = FLAGS;
  public static final int HELLO_BYTES = ENDS + 32;
  public static final int PROOF_BYTES = 32;

  private static final int ON_THIS_HOST = 1;
  private static final int ENCRYPTS = 2;
  private static final int HAS_TLS_FILES = 4;
  private static final int HAS_NO_SECRET = 8;

  private final Security security;
  private final @Nullable HostPort dialed;
  private final byte[] own;
  private byte[] peers = {};

  private Introduction(
      Port port,
      Security security,
      @Nullable HostPort dialed,
      InetSocketAddress dialer,
      InetSocketAddress acceptor) {
    this.security = security;
    this.dialed = dialed;
    boolean near = Hosts.areOne(dialer, acceptor);
    int flags =
        (near ? ON_THIS_HOST : 0)
            | (security.encrypts() ? ENCRYPTS : 0)
            | (security.hasTlsFiles() ? HAS_TLS_FILES : 0)
            | (security.isOpen() ? HAS_NO_SECRET : 0);
    own =
        ByteBuffer.allocate(HELLO_BYTES)
            .put(port.label.getBytes(US_ASCII))
            .putInt(Protocol.VERSION)
            .put((byte) flags)
            .putLong(Protocol.randomId())
            .putLong(Protocol.randomId())
            .put(near ? digest(dialer, acceptor) : new byte[0])
            .array();
  }

  /** Takes the address as it was dialed, which the user's own certificates must name. */
  public static Introduction dialing(
      Port port,
      Security security,
      HostPort dialed,
      InetSocketAddress local,
      InetSocketAddress remote) {
    return new Introduction(port, security, dialed, local, remote);
  }

  public static Introduction accepting(
      Port port, Security security, InetSocketAddress local, InetSocketAddress remote) {
    return new Introduction(port, security, null, remote, local);
  }

  public byte[] hello() {
    return own.clone();
  }

  /** Takes the first {@link #OPENING_BYTES} of a hello. Another release's may go on differently. */
  public static void checkVersion(byte[] opening) throws Refusal {
    int version = ByteBuffer.wrap(opening).getInt(VERSION);
    if (version != Protocol.VERSION) {
      throw new Refusal(
          "speaks protocol version %d, and this one %d (Tutti %s): run one release everywhere"
              .formatted(version, Protocol.VERSION, Protocol.release()));
    }
  }

  /** Takes the peer's hello. Returns the engine that all else must pass through, if any. */
  public Optional<SSLEngine> hear(byte[] hello) throws Refusal {
    peers = hello.clone();
    if (has(peers, HAS_NO_SECRET) && !security.isOpen()) {
      throw new Refusal(
          "has no secret, and so could be anyone: set one TUTTI_TOKEN on every service and client,"
              + " or else TUTTI_INSECURE=true and no token on them all");
    } else if (security.isOpen() && !has(peers, HAS_NO_SECRET)) {
      throw anotherSecret();
    } else if (has(peers, HAS_TLS_FILES) != security.hasTlsFiles()) {
      throw new Refusal(
          "%s: set TUTTI_TLS_CA on every service and client, and TUTTI_TLS_CERT on what listens"
              .formatted(
                  security.hasTlsFiles()
                      ? "has no TLS files, and this process has"
                      : "has TLS files, and this process has none"));
    }
    boolean direct =
        has(own, ON_THIS_HOST) && Arrays.equals(own, ENDS, HELLO_BYTES, peers, ENDS, HELLO_BYTES);
    boolean optedOut = !has(own, ENCRYPTS) && !has(peers, ENCRYPTS);
    if (!security.hasTlsFiles() && (direct || optedOut)) {
      return Optional.empty();
    }
    return Optional.of(security.tls().newEngine(Port.DATA.isNamedBy(own), dialed));
  }

  public byte[] proof() {
    return proof(dialed != null, own, peers);
  }

  public boolean isProof(byte[] offered) {
    return MessageDigest.isEqual(offered, proof(dialed == null, peers, own));
  }

  /** Returns what an acceptor answers a false proof with, to tell the dialer no more than that. */
  public static byte[] noProof() {
    return new byte[PROOF_BYTES];
  }

  public Refusal anotherSecret() {
    return new Refusal("has another TUTTI_TOKEN: " + security.advice());
  }

  /** Returns what a dialer's failure means, if it comes from either side's certificate. */
  public Optional<Refusal> explain(Throwable failure) {
    List<Throwable> causes = Throwables.getCausalChain(failure);
    String detail = String.valueOf(Throwables.getRootCause(failure).getMessage());
    if (causes.stream().anyMatch(CertificateException.class::isInstance)) {
      return Optional.of(
          security.hasTlsFiles()
              ? new Refusal(
                  ("has a certificate that is not accepted for %s (%s): check its TUTTI_TLS_CERT,"
                          + " and this process's TUTTI_TLS_CA")
                      .formatted(dialed, detail))
              : anotherSecret());
    } else if (security.hasTlsFiles()
        && causes.stream().anyMatch(SSLException.class::isInstance)
        && detail.contains("fatal alert")) {
      return Optional.of(
          new Refusal(
              "refused TLS (%s): check this process's TUTTI_TLS_CERT, and its TUTTI_TLS_CA"
                  .formatted(detail)));
    }
    return Optional.empty();
  }

  private byte[] proof(boolean ofDialer, byte[] provers, byte[] verifiers) {
    String role = ofDialer ? "dialer" : "acceptor";
    return security.isOpen() ? noProof() : security.secret().derive(role, provers, verifiers);
  }

  private static boolean has(byte[] hello, int flag) {
    return (hello[FLAGS] & flag) != 0;
  }

  private static byte[] digest(InetSocketAddress dialer, InetSocketAddress acceptor) {
    Hasher hasher = Hashing.sha256().newHasher().putString(Hosts.network(), UTF_8);
    for (InetSocketAddress end : List.of(dialer, acceptor)) {
      hasher.putBytes(end.getAddress().getAddress()).putInt(end.getPort());
    }
    return hasher.hash().asBytes();
  }
}
