package io.tutti.internal.rpc;

import java.io.IOException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.util.List;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;
import org.jspecify.annotations.Nullable;

/** A process's certificates, from the user's PEM files or from the secret, and engines for them. */
final class Tls {
  static final String CERTIFICATE = "TUTTI_TLS_CERT";
  static final String KEY = "TUTTI_TLS_KEY";
  static final String AUTHORITY = "TUTTI_TLS_CA";
  static final String MUTUAL = "TUTTI_TLS_MUTUAL";

  private static final String[] PROTOCOLS = {"TLSv1.3"};

  /** The quickest first. Every TLS 1.3 has it; the other serves a JVM whose policy forbids it. */
  private static final String[] CIPHERS = {"TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384"};

  private final SSLContext context;
  private final @Nullable NativeTls forData;
  private final @Nullable OwnCertificate own;
  private final boolean mutual;
  private final boolean namesHosts;

  private Tls(
      KeyManager[] identity,
      TrustManager[] trust,
      boolean mutual,
      boolean namesHosts,
      @Nullable OwnCertificate own)
      throws GeneralSecurityException {
    context = SSLContext.getInstance("TLS");
    context.init(identity, trust, null);
    this.own = own;
    this.mutual = mutual;
    // The user's own certificates may be of kinds that only the JDK knows.
    forData = namesHosts ? null : new NativeTls(identity[0], (X509TrustManager) trust[0]);
    this.namesHosts = namesHosts;
  }

  /** Without an authority, the JVM's own are trusted. */
  static Tls fromFiles(
      @Nullable Path certificate, @Nullable Path key, @Nullable Path authority, boolean mutual) {
    if ((certificate == null) != (key == null)) {
      throw new IllegalArgumentException(
          "set both " + CERTIFICATE + " and " + KEY + ", or neither");
    }
    if (mutual && (certificate == null || authority == null)) {
      throw new IllegalArgumentException(
          "%s needs %s, %s and %s".formatted(MUTUAL, CERTIFICATE, KEY, AUTHORITY));
    }
    try {
      OwnCertificate own =
          certificate == null || key == null
              ? null
              : OwnCertificate.read(new PemFile(CERTIFICATE, certificate), new PemFile(KEY, key));
      KeyManager[] identity =
          own == null
              ? new KeyManager[0]
              : identity(own.key(), own.chain().toArray(new Certificate[0]));
      KeyStore trusted =
          authority == null
              ? null
              : store(new PemFile(AUTHORITY, authority).certificates().toArray(new Certificate[0]));
      return new Tls(identity, trust(trusted), mutual, true, own);
    } catch (GeneralSecurityException | IOException e) {
      throw new IllegalArgumentException("cannot set up TLS from the TUTTI_TLS_* files: " + e, e);
    }
  }

  /** Returns mutual TLS among those who know the secret, whatever their hosts are called. */
  static Tls fromSecret(Secret secret) {
    try {
      DerivedIdentity own = DerivedIdentity.of(secret);
      return new Tls(
          identity(own.key(), own.certificate()), trust(store(own.authority())), true, false, null);
    } catch (GeneralSecurityException | IOException e) {
      throw new IllegalStateException("this JVM cannot set up TLS from TUTTI_TOKEN: " + e, e);
    }
  }

  /** Refuses the user's files if they cannot serve a listener. */
  void checkServes(HostPort address, String flag) {
    if (own == null) {
      throw new FailureException(
          "listening on %s (%s) with TLS needs a certificate: set %s and %s"
              .formatted(address, flag, CERTIFICATE, KEY));
    }
    own.checkUse(OwnCertificate.Use.SERVER);
  }

  /** Refuses the user's files if a listener that demands a certificate would. */
  void checkDials() {
    if (own != null && mutual) {
      own.checkUse(OwnCertificate.Use.CLIENT);
    }
  }

  /** As {@link OwnCertificate#named}. */
  List<HostPort> named(List<HostPort> addresses) {
    return own == null ? addresses : own.named(addresses);
  }

  /** Takes the address that was dialed, or null on the side that accepts. */
  SSLEngine newEngine(boolean carriesData, @Nullable HostPort dialed) {
    if (carriesData && forData != null) {
      return forData.newEngine(dialed != null);
    }
    return dialed == null ? accepting() : dialing(dialed);
  }

  SSLEngine dialing(HostPort peer) {
    SSLEngine engine =
        namesHosts ? context.createSSLEngine(peer.host(), peer.port()) : context.createSSLEngine();
    engine.setUseClientMode(true);
    SSLParameters parameters = engine.getSSLParameters();
    parameters.setProtocols(PROTOCOLS);
    parameters.setCipherSuites(CIPHERS);
    if (namesHosts) {
      parameters.setEndpointIdentificationAlgorithm("HTTPS");
    }
    engine.setSSLParameters(parameters);
    return engine;
  }

  /** Takes the JVM's versions and ciphers, since a client in another language may be dialing. */
  SSLEngine accepting() {
    SSLEngine engine = context.createSSLEngine();
    engine.setUseClientMode(false);
    SSLParameters parameters = engine.getSSLParameters();
    parameters.setNeedClientAuth(mutual);
    parameters.setApplicationProtocols(new String[] {"h2"});
    engine.setSSLParameters(parameters);
    return engine;
  }

  private static KeyManager[] identity(PrivateKey key, Certificate... chain)
      throws GeneralSecurityException, IOException {
    char[] noPassword = {};
    KeyStore store = store();
    store.setKeyEntry("identity", key, noPassword, chain);
    KeyManagerFactory factory =
        KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
    factory.init(store, noPassword);
    return factory.getKeyManagers();
  }

  private static TrustManager[] trust(@Nullable KeyStore authorities)
      throws GeneralSecurityException {
    TrustManagerFactory factory =
        TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    factory.init(authorities);
    return factory.getTrustManagers();
  }

  /** It never leaves memory, so PKCS#12 would stretch its empty password for nothing. */
  private static KeyStore store(Certificate... authorities)
      throws GeneralSecurityException, IOException {
    KeyStore store = KeyStore.getInstance("JKS");
    store.load(null, null);
    for (Certificate authority : authorities) {
      store.setCertificateEntry("authority " + store.size(), authority);
    }
    return store;
  }
}
