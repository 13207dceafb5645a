package io.tutti.internal.worker.service;

import io.tutti.internal.rpc.HostPort;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** Passes one loopback connection on, until it is told to swallow its bytes or is closed. */
final class CuttableProxy implements AutoCloseable {
  private final ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
  private final Socket server = new Socket();
  private volatile Socket client = new Socket();
  private volatile boolean silent;

  CuttableProxy(HostPort target) throws IOException {
    server.connect(target.resolve());
    Thread.ofVirtual().start(this::accept);
  }

  HostPort address() {
    return new HostPort(listener.getInetAddress().getHostAddress(), listener.getLocalPort());
  }

  /** Makes each end look frozen to the other. */
  void silence() {
    silent = true;
  }

  private void accept() {
    try {
      client = listener.accept();
    } catch (IOException closedBeforeUse) {
      return;
    }
    Thread.ofVirtual().start(() -> pass(client, server));
    pass(server, client);
  }

  private void pass(Socket from, Socket to) {
    byte[] bytes = new byte[8192];
    try {
      for (int read; (read = from.getInputStream().read(bytes)) >= 0; ) {
        if (!silent) {
          to.getOutputStream().write(bytes, 0, read);
        }
      }
    } catch (IOException closed) {
      // Closing the sockets is how a relay stops.
    }
  }

  @Override
  public void close() throws IOException {
    listener.close();
    client.close();
    server.close();
  }
}
