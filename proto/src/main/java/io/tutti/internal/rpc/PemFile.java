package io.tutti.internal.rpc;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.bouncycastle.openssl.PEMKeyPair;
import org.bouncycastle.openssl.PEMParser;

/** A user's file of keys and certificates, in any order and among any other text. */
final class PemFile {
  private static final int MOST_BYTES = 4 << 20;
  private static final Pattern BLOCK =
      Pattern.compile("-----BEGIN ([A-Z0-9 ]+)-----((?:[^-]++|-(?!----))*+)(-----END \\1-----)?");

  private final String variable;
  private final Path path;
  private final List<MatchResult> blocks;

  /** Like the other methods, throws an {@code IllegalArgumentException} that names the variable. */
  PemFile(String variable, Path path) {
    this.variable = variable;
    this.path = path;
    try (InputStream in = Files.newInputStream(path)) {
      byte[] bytes = in.readNBytes(MOST_BYTES + 1);
      if (bytes.length > MOST_BYTES) {
        throw mistake("is larger than 4 MiB");
      }
      blocks = BLOCK.matcher(new String(bytes, ISO_8859_1)).results().toList();
    } catch (IOException e) {
      throw mistake(
          e instanceof NoSuchFileException
              ? "does not exist"
              : e instanceof AccessDeniedException
                  ? "may not be read by this user"
                  : "cannot be read: " + e.getMessage(),
          e);
    }
    if (blocks.stream().anyMatch(block -> block.group(3) == null)) {
      throw mistake("is cut short: a BEGIN line has no END line");
    }
  }

  /** Returns at least one. */
  List<X509Certificate> certificates() {
    List<X509Certificate> found = new ArrayList<>();
    for (MatchResult block : ofKind("(X509 |TRUSTED )?CERTIFICATE|PKCS7", "certificate")) {
      try {
        CertificateFactory factory = CertificateFactory.getInstance("X.509");
        InputStream der = new ByteArrayInputStream(parser(block).readPemObject().getContent());
        // A trusted certificate is followed by OpenSSL's own settings for it.
        (block.group(1).equals("PKCS7")
                ? factory.generateCertificates(der)
                : List.of(factory.generateCertificate(der)))
            .forEach(each -> found.add((X509Certificate) each));
      } catch (CertificateException | IOException | RuntimeException e) {
        throw mistake("has a damaged certificate: " + e.getMessage(), e);
      }
    }
    return found;
  }

  /** Returns those of its keys that are of one of these algorithms. */
  List<PrivateKey> keys(List<String> algorithms) {
    List<PrivateKey> found = new ArrayList<>();
    for (MatchResult block : ofKind("(RSA |EC |ENCRYPTED )?PRIVATE KEY", "private key")) {
      if (block.group().matches("(?s)-----BEGIN ENCRYPTED.*|.*Proc-Type:.*")) {
        throw mistake("has a key that needs a password: decrypt it with `openssl pkey`");
      }
      PKCS8EncodedKeySpec encoded = decodeKey(block);
      for (String algorithm : algorithms) {
        try {
          found.add(KeyFactory.getInstance(algorithm).generatePrivate(encoded));
        } catch (GeneralSecurityException ofAnotherKind) {
          // The caller finds that no key fits its certificate.
        }
      }
    }
    return found;
  }

  IllegalArgumentException mistake(String problem) {
    return new IllegalArgumentException("%s: %s %s".formatted(variable, path, problem));
  }

  private IllegalArgumentException mistake(String problem, Exception cause) {
    return new IllegalArgumentException(mistake(problem).getMessage(), cause);
  }

  private PKCS8EncodedKeySpec decodeKey(MatchResult block) {
    try {
      Object parsed = parser(block).readObject();
      PrivateKeyInfo key =
          parsed instanceof PEMKeyPair pair ? pair.getPrivateKeyInfo() : (PrivateKeyInfo) parsed;
      return new PKCS8EncodedKeySpec(key.getEncoded());
    } catch (IOException | RuntimeException e) {
      throw mistake("has a damaged key", e);
    }
  }

  private List<MatchResult> ofKind(String labels, String wanted) {
    List<MatchResult> found =
        blocks.stream().filter(block -> block.group(1).matches(labels)).toList();
    if (found.isEmpty()) {
      List<String> held = blocks.stream().map(block -> block.group(1)).distinct().toList();
      throw mistake(
          "has no PEM "
              + wanted
              + (held.isEmpty()
                  ? ": if it is DER, PKCS#12 or UTF-16, convert it"
                  : ", but only " + String.join(" and ", held)));
    }
    return found;
  }

  /** The parser wants each marker on a line of its own, which pasting does not always leave it. */
  private static PEMParser parser(MatchResult block) {
    return new PEMParser(
        new StringReader(
            "-----BEGIN %1$s-----\n%2$s\n-----END %1$s-----\n"
                .formatted(block.group(1), block.group(2).replaceAll("\\s", ""))));
  }
}
