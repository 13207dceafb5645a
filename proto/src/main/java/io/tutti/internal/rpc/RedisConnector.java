package io.tutti.internal.rpc;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.net.UnknownHostException;
import java.security.GeneralSecurityException;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.SslOptions;
import redis.clients.jedis.exceptions.JedisConnectionException;

/** Connects to Redis directly. Jedis's own sockets would follow the JVM's SOCKS proxy. */
public record RedisConnector(RedisUrl url, int timeoutMillis) {
  public Jedis connect() {
    return new Jedis(
        this::openSocket,
        DefaultJedisClientConfig.builder()
            .serverDefaultProtocol()
            .timeoutMillis(timeoutMillis)
            .database(url.database())
            .user(url.user().orElse(null))
            .password(url.password().orElse(null))
            .build());
  }

  private Socket openSocket() {
    try {
      // Made first, so that a bad trust store leaves no socket open.
      SSLSocketFactory tls =
          url.tls() ? SslOptions.defaults().createSslContext().getSocketFactory() : null;
      Socket socket = dialEachAddress();
      return tls == null ? socket : secure(socket, tls);
    } catch (IOException | GeneralSecurityException e) {
      throw new JedisConnectionException(e.getMessage(), e);
    }
  }

  private Socket dialEachAddress() throws IOException {
    IOException failure = new UnknownHostException("unknown host " + url.server().host());
    for (InetAddress address : url.server().lookUp()) {
      Socket socket = new Socket(Proxy.NO_PROXY);
      try {
        socket.setTcpNoDelay(true);
        socket.setSoTimeout(timeoutMillis);
        socket.connect(new InetSocketAddress(address, url.server().port()), timeoutMillis);
        return socket;
      } catch (IOException e) {
        socket.close();
        failure = e;
      }
    }
    throw failure;
  }

  private Socket secure(Socket plain, SSLSocketFactory tls) throws IOException {
    var socket = (SSLSocket) tls.createSocket(plain, url.server().host(), plain.getPort(), true);
    SSLParameters parameters = socket.getSSLParameters();
    parameters.setEndpointIdentificationAlgorithm("HTTPS");
    socket.setSSLParameters(parameters);
    return socket;
  }
}
