package io.tutti.internal.rpc;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** Passes connections on to a test's server, as a tunnel does, and keeps what crossed. */
final class Relay implements AutoCloseable {
  private final ServerSocket server = new ServerSocket(0, 8, InetAddress.getLoopbackAddress());
  private final ByteArrayOutputStream crossed = new ByteArrayOutputStream();

  Relay(HostPort target) throws IOException {
    inBackground(
        () -> {
          while (!server.isClosed()) {
            Socket near = server.accept();
            Socket far = new Socket(target.host(), target.port());
            inBackground(() -> carry(near, far));
            inBackground(() -> carry(far, near));
          }
        });
  }

  HostPort address() {
    return new HostPort("127.0.0.1", server.getLocalPort());
  }

  String crossed() {
    return crossed.toString(ISO_8859_1);
  }

  @Override
  public void close() throws IOException {
    server.close();
  }

  private void carry(Socket from, Socket to) throws IOException {
    try (from;
        to) {
      byte[] buffer = new byte[8192];
      for (int count; (count = from.getInputStream().read(buffer)) > 0; ) {
        crossed.write(buffer, 0, count);
        to.getOutputStream().write(buffer, 0, count);
      }
    }
  }

  private interface Work {
    void run() throws IOException;
  }

  private static void inBackground(Work work) {
    Thread thread =
        new Thread(
            () -> {
              try {
                work.run();
              } catch (IOException e) {
                // A closed socket is how each of these threads ends.
              }
            });
    thread.setDaemon(true);
    thread.start();
  }
}
