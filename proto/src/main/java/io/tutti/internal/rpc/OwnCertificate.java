package io.tutti.internal.rpc;

import com.google.common.net.InetAddresses;
import java.net.InetAddress;
import java.security.GeneralSecurityException;
import java.security.PrivateKey;
import java.security.Signature;
import java.security.cert.CertificateParsingException;
import java.security.cert.X509Certificate;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The user's key and certificate, checked for the mistakes that show without a peer.
 *
 * @param chain the key's own certificate first, and then each one's issuer
 */
record OwnCertificate(PemFile file, PrivateKey key, List<X509Certificate> chain) {
  private static final int DNS_NAME = 2;
  private static final int IP_ADDRESS = 7;
  private static final String ANY_USE = "2.5.29.37.0";

  /** An extended key usage. */
  enum Use {
    SERVER("serverAuth", "1.3.6.1.5.5.7.3.1"),
    CLIENT("clientAuth", "1.3.6.1.5.5.7.3.2");

    private final String label;
    private final String id;

    Use(String label, String id) {
      this.label = label;
      this.id = id;
    }
  }

  static OwnCertificate read(PemFile certificates, PemFile keys) {
    List<X509Certificate> all = certificates.certificates();
    List<String> algorithms =
        all.stream().map(each -> each.getPublicKey().getAlgorithm()).distinct().toList();
    for (PrivateKey key : keys.keys(algorithms)) {
      for (X509Certificate leaf : all) {
        if (fits(key, leaf)) {
          checkDates(certificates, leaf);
          return new OwnCertificate(certificates, key, chain(leaf, all));
        }
      }
    }
    throw keys.mistake(
        "is not the key of the certificate for \"%s\" (%s)"
            .formatted(all.get(0).getSubjectX500Principal(), Tls.CERTIFICATE));
  }

  void checkUse(Use use) {
    try {
      List<String> uses = chain.get(0).getExtendedKeyUsage();
      if (uses != null && !uses.contains(use.id) && !uses.contains(ANY_USE)) {
        throw file.mistake("has a certificate whose extended key usage lacks " + use.label);
      }
    } catch (CertificateParsingException e) {
      throw new IllegalArgumentException(file.mistake("has a damaged certificate").getMessage(), e);
    }
  }

  /**
   * Returns those of a listener's addresses that the certificate has, and then its names for them.
   * A name that the user chose is taken as it is.
   */
  List<HostPort> named(List<HostPort> addresses) {
    List<InetAddress> listed = alternativeNames(IP_ADDRESS).map(InetAddresses::forString).toList();
    List<InetAddress> own = addresses.stream().flatMap(each -> each.lookUp().stream()).toList();
    boolean outward = own.stream().anyMatch(Interfaces::isOutward);
    Stream<HostPort> names =
        alternativeNames(DNS_NAME)
            .map(
                name ->
                    name.startsWith("*.")
                        ? Hosts.name().replaceFirst("\\..*", "") + name.substring(1)
                        : name)
            .filter(name -> name.matches("[\\w.-]+"))
            .map(name -> new HostPort(name, addresses.get(0).port()))
            // A host may know its own name as loopback, and the others know better.
            .filter(
                name ->
                    !Collections.disjoint(name.lookUp(), own)
                        || (outward && name.isPublicName() && name.isLoopback()));
    List<HostPort> found =
        Stream.concat(
                addresses.stream()
                    .filter(each -> !each.isNumeric() || listed.containsAll(each.lookUp())),
                names)
            .distinct()
            .toList();
    if (found.isEmpty()) {
      throw file.mistake(
          "has a certificate that peers would refuse: they dial %s, and its subject alternative names are %s"
              .formatted(
                  addresses.stream().map(HostPort::host).toList(),
                  Stream.concat(alternativeNames(DNS_NAME), alternativeNames(IP_ADDRESS))
                      .toList()));
    }
    return found;
  }

  private Stream<String> alternativeNames(int kind) {
    try {
      Collection<List<?>> names = chain.get(0).getSubjectAlternativeNames();
      return names == null
          ? Stream.empty()
          : names.stream()
              .filter(name -> name.get(0).equals(kind))
              .map(name -> (String) name.get(1));
    } catch (CertificateParsingException e) {
      return Stream.empty();
    }
  }

  private static boolean fits(PrivateKey key, X509Certificate certificate) {
    String algorithm =
        switch (key.getAlgorithm()) {
          case "EC" -> "SHA256withECDSA";
          case "RSA", "RSASSA-PSS" -> "SHA256withRSA";
          default -> key.getAlgorithm();
        };
    try {
      Signature signature = Signature.getInstance(algorithm);
      signature.initSign(key);
      signature.update((byte) 0);
      byte[] signed = signature.sign();
      signature.initVerify(certificate.getPublicKey());
      signature.update((byte) 0);
      return signature.verify(signed);
    } catch (GeneralSecurityException e) {
      return false;
    }
  }

  private static void checkDates(PemFile file, X509Certificate certificate) {
    Instant from = certificate.getNotBefore().toInstant();
    Instant until = certificate.getNotAfter().toInstant();
    Instant now = Instant.now();
    if (now.isAfter(until)) {
      throw file.mistake("has a certificate that expired at " + until);
    } else if (now.isBefore(from)) {
      throw file.mistake(
          "has a certificate that is valid only from %s, and this host's clock says %s"
              .formatted(from, now));
    }
  }

  private static List<X509Certificate> chain(X509Certificate leaf, List<X509Certificate> all) {
    List<X509Certificate> chain = new ArrayList<>();
    for (Optional<X509Certificate> next = Optional.of(leaf); next.isPresent(); ) {
      X509Certificate last = next.get();
      chain.add(last);
      next =
          all.stream()
              .filter(
                  each ->
                      !chain.contains(each)
                          && each.getSubjectX500Principal().equals(last.getIssuerX500Principal()))
              .findFirst();
    }
    return chain;
  }
}
