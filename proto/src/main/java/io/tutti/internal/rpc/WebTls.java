package io.tutti.internal.rpc;

import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLParameters;

/** A process's TLS, as its web pages use it. Nothing is derived until a reader asks for TLS. */
public record WebTls(Security security) {
  /** Tells whether other hosts may read what is guarded only through TLS. */
  public boolean isRequired() {
    return security.encrypts() || security.hasTlsFiles();
  }

  /** Asks for no certificate, which would permit a reader far more than its key does. */
  public SSLEngine accepting() {
    SSLEngine engine = security.tls().accepting();
    SSLParameters parameters = engine.getSSLParameters();
    parameters.setNeedClientAuth(false);
    parameters.setApplicationProtocols(new String[] {"http/1.1"});
    engine.setSSLParameters(parameters);
    return engine;
  }

  /** Returns, as PEM, the certificate by which a reader knows the cluster. It permits nothing. */
  public String authorityPem() {
    String keyCertificateAndAuthority = security.issuePem();
    return keyCertificateAndAuthority.substring(
        keyCertificateAndAuthority.lastIndexOf("-----BEGIN"));
  }
}
