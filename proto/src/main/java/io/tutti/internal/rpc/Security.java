package io.tutti.internal.rpc;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.CharMatcher;
import com.google.common.base.Suppliers;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A process's credentials: the secret that it shares with its peers, and its TLS certificates. */
public final class Security {
  /** Asks nobody for a secret, and serves on loopback only. No setting leads here: tests do. */
  public static final Security NONE =
      new Security(Map.of(), null, new OwnSecret(OwnSecret.OF_THIS_PROCESS, "no secret"), true);

  private static final String TOKEN = "TUTTI_TOKEN";
  private static final String INSECURE = "TUTTI_INSECURE";
  private static final String INHERITED = "TUTTI_INHERITED_SECRET";

  private final @Nullable String token;
  private final @Nullable String metricsToken;
  private final Secret secret;
  private final String origin;
  private final boolean open;
  private final boolean mayLeaveLoopback;
  private final boolean encrypts;
  private final @Nullable Tls files;

  /** Lazy, because a process whose peers are all on its host never needs it. */
  private final Supplier<Tls> derived;

  private Security(
      Map<String, String> environment, @Nullable String token, OwnSecret found, boolean open) {
    // Every use of Netty begins with one of these.
    TemporaryFolders.offerTo("io.grpc.netty.shaded.io.netty.native.workdir");
    this.token = token;
    this.open = open;
    metricsToken = printable(environment, "TUTTI_METRICS_TOKEN");
    secret = found.secret();
    origin = found.origin();
    mayLeaveLoopback = isOn(environment, INSECURE, false) || token != null;
    encrypts = isOn(environment, "TUTTI_ENCRYPT", true) && !open;
    files = readFiles(environment);
    derived = Suppliers.memoize(() -> Tls.fromSecret(found.secret()));
  }

  /**
   * Reads {@code TUTTI_TOKEN}, {@code TUTTI_METRICS_TOKEN}, {@code TUTTI_INSECURE}, {@code
   * TUTTI_ENCRYPT} and {@code TUTTI_TLS_*}. A blank one counts as unset. With no token, takes the
   * user's own secret.
   *
   * @throws IllegalArgumentException naming the variable or file that is wrong
   */
  public static Security fromEnvironment(Map<String, String> environment) {
    String token = printable(environment, TOKEN);
    OwnSecret found =
        inherited(environment, token)
            .map(secret -> new OwnSecret(secret, "the secret of the command that started it"))
            .orElseGet(
                () ->
                    token == null
                        ? OwnSecret.find(environment)
                        : new OwnSecret(Secret.of(token), TOKEN));
    boolean open = token == null && isOn(environment, INSECURE, false);
    return new Security(environment, token, found, open);
  }

  /** Returns a new secret, for parts of this process that talk to each other on loopback. */
  public static Security random() {
    return new Security(Map.of(), null, new OwnSecret(Secret.random(), "a new secret"), false);
  }

  /** Returns the variables that spare a child process finding the secret, or stretching it. */
  public Map<String, String> forChildren() {
    return Map.of(INHERITED, bequest(secret, token));
  }

  /** Returns a lasting key to the status page and the jobs' metrics. It permits nothing else. */
  public String readerKey() {
    return HexFormat.of().formatHex(secret.derive("reader"), 0, 16);
  }

  /**
   * Tells whether a key opens the status page. The cluster's token does only on this host, so that
   * nobody comes to rely on sending it over a network in the clear.
   */
  public boolean admitsReader(String key, boolean onThisHost) {
    return matches(key, readerKey())
        || (metricsToken != null ? matches(key, metricsToken) : onThisHost && isToken(key));
  }

  /** Returns, as PEM, a new key and certificate that the cluster accepts, and its authority. */
  public String issuePem() {
    if (files != null || open) {
      throw new IllegalArgumentException(
          "with %s, the cluster takes no certificate that is derived from its secret"
              .formatted(open ? INSECURE + " and no " + TOKEN : "TUTTI_TLS_* files"));
    }
    try {
      return DerivedIdentity.of(secret).pem();
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("this JVM cannot make a certificate: " + e, e);
    }
  }

  /**
   * Returns what to bind for an address. Refuses to listen where other machines could connect,
   * unless the user has set a token for them or has opted out; and to listen with TLS files but no
   * fit certificate.
   *
   * @param flag the setting that chose the address
   */
  @CanIgnoreReturnValue
  public InetSocketAddress checkListen(HostPort address, String flag) {
    if (files != null) {
      files.checkServes(address, flag);
    }
    List<InetAddress> all = address.resolveAll();
    List<InetAddress> own =
        all.size() == 1 && !all.get(0).isLoopbackAddress()
            ? all
            : all.stream().filter(Interfaces::isOwn).toList();
    InetAddress first = (own.isEmpty() ? all : own).get(0);
    if (!mayLeaveLoopback && !first.isLoopbackAddress()) {
      throw new FailureException(
          ("refusing to listen on %s (%s) without a token, as other machines could connect: set"
                  + " TUTTI_TOKEN to one secret on every service and client, or set"
                  + " TUTTI_INSECURE=true on them all if everyone who can connect is trusted")
              .formatted(address, flag));
    }
    // What other hosts take such a name to mean cannot be known here.
    boolean unclear = address.isPublicName() && (own.size() > 1 || first.isLoopbackAddress());
    return unclear && mayListenEverywhere()
        ? new InetSocketAddress(address.port())
        : new InetSocketAddress(first, address.port());
  }

  void checkDial() {
    if (files != null) {
      files.checkDials();
    }
  }

  public boolean mayLeaveLoopback() {
    return mayLeaveLoopback;
  }

  /** Tells whether Tutti may do so unasked. With no token, it would admit other networks' hosts. */
  public boolean mayListenEverywhere() {
    return token != null;
  }

  /** Returns what peers can dial of a listener's addresses: those that its certificate names. */
  public List<HostPort> dialable(List<HostPort> addresses) {
    return files == null ? addresses : files.named(addresses);
  }

  /** Refuses a secret that no other process can know, so that nothing derived from it is of use. */
  public void checkShared() {
    if (secret.equals(OwnSecret.OF_THIS_PROCESS)) {
      throw new IllegalArgumentException("set TUTTI_TOKEN: this process has only " + origin);
    }
  }

  /** Compares keys in a time that depends on the length of the offered one alone. */
  public static boolean matches(String offered, String expected) {
    return MessageDigest.isEqual(offered.getBytes(UTF_8), expected.getBytes(UTF_8));
  }

  /** Tells whether the user has opted out of secrets, so that anyone is admitted. */
  boolean isOpen() {
    return open;
  }

  /** Tells whether what leaves the host must be encrypted. */
  boolean encrypts() {
    return encrypts;
  }

  public boolean hasTlsFiles() {
    return files != null;
  }

  Tls tls() {
    return files != null ? files : derived.get();
  }

  Secret secret() {
    return secret;
  }

  boolean isToken(String offered) {
    return matches(offered, token != null ? token : secret.hex());
  }

  /** Says what to do about a peer that has another secret. */
  String advice() {
    return token != null
        ? "set the same TUTTI_TOKEN on every service and client"
        : "this process has none and uses %s, so set TUTTI_TOKEN to the cluster's"
            .formatted(open ? "TUTTI_INSECURE" : origin);
  }

  @Override
  public String toString() {
    return "Security[token=%s, tls files=%s]"
        .formatted(token == null ? "none" : "set", files == null ? "none" : "set");
  }

  /** It names its token by a digest, and so is void for a descendant that is given another. */
  private static String bequest(Secret secret, @Nullable String token) {
    byte[] digest = secret.derive("child", (token == null ? "" : token).getBytes(UTF_8));
    return secret.hex() + ":" + HexFormat.of().formatHex(digest);
  }

  private static Optional<Secret> inherited(
      Map<String, String> environment, @Nullable String token) {
    return text(environment, INHERITED)
        .flatMap(
            given ->
                Secret.parse(given.replaceFirst(":.*", ""))
                    .filter(secret -> given.equals(bequest(secret, token))));
  }

  private static @Nullable Tls readFiles(Map<String, String> environment) {
    Path certificate = text(environment, Tls.CERTIFICATE).map(Path::of).orElse(null);
    Path key = text(environment, Tls.KEY).map(Path::of).orElse(null);
    Path authority = text(environment, Tls.AUTHORITY).map(Path::of).orElse(null);
    boolean mutual = isOn(environment, Tls.MUTUAL, false);
    return certificate != null || key != null || authority != null || mutual
        ? Tls.fromFiles(certificate, key, authority, mutual)
        : null;
  }

  private static @Nullable String printable(Map<String, String> environment, String name) {
    String secret = text(environment, name).orElse(null);
    if (secret != null && !CharMatcher.inRange(' ', '~').matchesAllOf(secret)) {
      throw new IllegalArgumentException(name + " may hold printable ASCII characters only");
    }
    return secret;
  }

  private static Optional<String> text(Map<String, String> environment, String name) {
    return Optional.ofNullable(environment.get(name)).map(String::strip).filter(s -> !s.isEmpty());
  }

  private static boolean isOn(Map<String, String> environment, String name, boolean usual) {
    String value = text(environment, name).orElse(String.valueOf(usual));
    return switch (value.toLowerCase(Locale.ROOT)) {
      case "true", "1", "yes", "on" -> true;
      case "false", "0", "no", "off" -> false;
      default ->
          throw new IllegalArgumentException(
              name + " must be true or false, not \"" + value + "\"");
    };
  }
}
