package io.tutti.internal.rpc;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import java.security.GeneralSecurityException;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import javax.crypto.SecretKeyFactory;
import javax.crypto.spec.PBEKeySpec;

/** The 256 bits that a token stands for. Every proof, key and certificate is derived from them. */
final class Secret {
  private static final int BYTES = 32;
  private static final Pattern HEX = Pattern.compile("\\p{XDigit}{" + 2 * BYTES + "}");

  /** About 0.3 s of a JVM that has just started. Part of the protocol, as is the salt. */
  private static final int ITERATIONS = 100_000;

  /** Processes share nothing but the token, so there is no other salt to be had. */
  private static final String SALT = "io.tutti token";

  /** A process reads its settings many times, and stretches a token once. */
  private static final Map<String, Secret> STRETCHED = new ConcurrentHashMap<>();

  private final byte[] key;

  private Secret(byte[] key) {
    this.key = key;
  }

  static Secret random() {
    byte[] key = new byte[BYTES];
    new SecureRandom().nextBytes(key);
    return new Secret(key);
  }

  /** Reads what {@link #hex} or {@code openssl rand -hex 32} writes. */
  static Optional<Secret> parse(String hex) {
    return HEX.matcher(hex).matches()
        ? Optional.of(new Secret(HexFormat.of().parseHex(hex)))
        : Optional.empty();
  }

  /** Takes 64 hex digits as they are. Any other token may be a word, so each guess is made slow. */
  static Secret of(String token) {
    return parse(token).orElseGet(() -> STRETCHED.computeIfAbsent(token, Secret::stretch));
  }

  private static Secret stretch(String token) {
    var spec = new PBEKeySpec(token.toCharArray(), SALT.getBytes(UTF_8), ITERATIONS, 8 * BYTES);
    try {
      return new Secret(
          SecretKeyFactory.getInstance("PBKDF2WithHmacSHA256").generateSecret(spec).getEncoded());
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("this JVM cannot derive a key from TUTTI_TOKEN: " + e, e);
    }
  }

  /** Returns 32 bytes that tell nothing of the secret, or of those for another purpose. */
  byte[] derive(String purpose, byte[]... context) {
    var hasher = Hashing.hmacSha256(key).newHasher().putString(purpose, UTF_8).putByte((byte) 0);
    for (byte[] part : context) {
      hasher.putBytes(part);
    }
    return hasher.hash().asBytes();
  }

  String hex() {
    return HexFormat.of().formatHex(key);
  }
}
