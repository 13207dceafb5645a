package io.tutti.internal.rpc;

import com.google.common.base.Suppliers;
import io.grpc.netty.shaded.io.netty.buffer.ByteBufAllocator;
import io.grpc.netty.shaded.io.netty.handler.ssl.ClientAuth;
import io.grpc.netty.shaded.io.netty.handler.ssl.SslContext;
import io.grpc.netty.shaded.io.netty.handler.ssl.SslContextBuilder;
import io.grpc.netty.shaded.io.netty.util.ReferenceCountUtil;
import io.grpc.netty.shaded.io.netty.util.ReferenceCounted;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.function.Supplier;
import javax.net.ssl.KeyManager;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLException;
import javax.net.ssl.X509ExtendedTrustManager;
import javax.net.ssl.X509TrustManager;

/**
 * Mutual TLS for tensor data, among those who know the secret. Netty takes the BoringSSL that comes
 * with gRPC wherever that loads. The JDK's cipher is slower, and far slower until it is compiled.
 */
public final class NativeTls {
  private final Supplier<SslContext> dialer;
  private final Supplier<SslContext> acceptor;

  NativeTls(KeyManager identity, X509TrustManager authority) {
    X509TrustManager trust = new ChainOnly(authority);
    dialer =
        Suppliers.memoize(
            () ->
                build(
                    SslContextBuilder.forClient()
                        .keyManager(identity)
                        .endpointIdentificationAlgorithm(null),
                    trust));
    acceptor =
        Suppliers.memoize(
            () ->
                build(SslContextBuilder.forServer(identity).clientAuth(ClientAuth.REQUIRE), trust));
  }

  /** Returns whether an engine works on native buffers with no copy. */
  public static boolean isNative(SSLEngine engine) {
    return engine instanceof ReferenceCounted;
  }

  /** Frees any engine's native memory now, and not when it is collected. */
  public static void release(SSLEngine engine) {
    if (ReferenceCountUtil.refCnt(engine) > 0) {
      ReferenceCountUtil.release(engine);
    }
  }

  SSLEngine newEngine(boolean dials) {
    return (dials ? dialer : acceptor).get().newEngine(ByteBufAllocator.DEFAULT);
  }

  private static SslContext build(SslContextBuilder builder, X509TrustManager trust) {
    try {
      return builder.trustManager(trust).protocols("TLSv1.3").build();
    } catch (SSLException e) {
      throw new UncheckedIOException("cannot set up TLS for tensor data", e);
    }
  }

  /**
   * Shown the engine, the JDK would refuse the authority's Ed25519, which Netty does not list. It
   * must be of the extended kind, or Netty wraps it in just that check.
   */
  private static final class ChainOnly extends X509ExtendedTrustManager {
    private final X509TrustManager authority;

    ChainOnly(X509TrustManager authority) {
      this.authority = authority;
    }

    @Override
    public void checkClientTrusted(X509Certificate[] chain, String kind)
        throws CertificateException {
      authority.checkClientTrusted(chain, kind);
    }

    @Override
    public void checkClientTrusted(X509Certificate[] chain, String kind, Socket socket)
        throws CertificateException {
      authority.checkClientTrusted(chain, kind);
    }

    @Override
    public void checkClientTrusted(X509Certificate[] chain, String kind, SSLEngine engine)
        throws CertificateException {
      authority.checkClientTrusted(chain, kind);
    }

    @Override
    public void checkServerTrusted(X509Certificate[] chain, String kind)
        throws CertificateException {
      authority.checkServerTrusted(chain, kind);
    }

    @Override
    public void checkServerTrusted(X509Certificate[] chain, String kind, Socket socket)
        throws CertificateException {
      authority.checkServerTrusted(chain, kind);
    }

    @Override
    public void checkServerTrusted(X509Certificate[] chain, String kind, SSLEngine engine)
        throws CertificateException {
      authority.checkServerTrusted(chain, kind);
    }

    @Override
    public X509Certificate[] getAcceptedIssuers() {
      return authority.getAcceptedIssuers();
    }
  }
}
