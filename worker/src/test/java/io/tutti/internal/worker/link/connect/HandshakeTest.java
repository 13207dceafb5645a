package io.tutti.internal.worker.link.connect;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.primitives.Bytes;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Introduction;
import io.tutti.internal.rpc.Introduction.Port;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.worker.link.LinkSettings;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.function.UnaryOperator;
import org.assertj.core.api.AbstractThrowableAssert;
import org.junit.jupiter.api.Test;

/** A real dialer, and an acceptor that says what the test chooses. */
class HandshakeTest {
  private static final String TOKEN = "never-on-the-wire";
  private static final long PEER_ID = 2;
  private static final Duration LONG = Duration.ofMinutes(1);
  private static final Security MEMBER = Security.fromEnvironment(Map.of("TUTTI_TOKEN", TOKEN));

  private String overheard;

  @Test
  void anotherVersionIsRefusedByName() throws IOException {
    dial(hello -> ByteBuffer.wrap(hello).putInt(8, 99).array())
        .hasMessageContaining("version 99, and this one " + Protocol.VERSION);
  }

  @Test
  void anAcceptorMustProveTheTokenAndLearnsNothingBefore() throws IOException {
    dial(hello -> Bytes.concat(hello, new byte[Introduction.PROOF_BYTES]))
        .hasMessageContaining("another TUTTI_TOKEN");
    assertThat(overheard)
        .startsWith("TuttiLnk")
        .hasSize(Introduction.HELLO_BYTES + Introduction.PROOF_BYTES)
        .doesNotContain(TOKEN);
  }

  @Test
  void silenceEndsAtTheDeadline() throws IOException {
    dial(_ -> new byte[0]).isInstanceOf(Conversation.HangUp.class);
  }

  @Test
  void anotherWorkerAtTheAddressIsNotTakenForThePeer() throws IOException {
    try (SharedFolder folder = new SharedFolder(Protocol.randomId());
        ServerSocketChannel server = listen();
        SocketChannel socket = SocketChannel.open(server.getLocalAddress());
        SocketChannel accepted = server.accept()) {
      LinkSettings other = settings(PEER_ID + 1, folder, LONG);
      Thread.startVirtualThread(
          new FutureTask<>(() -> Handshake.accept(other, accepted, _ -> true)));

      assertThatThrownBy(
              () ->
                  Handshake.dial(settings(1, folder, LONG), socket, address(server), PEER_ID, LONG))
          .hasMessageContaining("another worker answers");
    }
  }

  /** Takes what the acceptor says, given the hello that a real one would. */
  private AbstractThrowableAssert<?, ?> dial(UnaryOperator<byte[]> script) throws IOException {
    try (SharedFolder folder = new SharedFolder(Protocol.randomId());
        ServerSocketChannel server = listen();
        SocketChannel socket = SocketChannel.open(server.getLocalAddress());
        Socket acceptor = server.accept().socket()) {
      var local = (InetSocketAddress) acceptor.getLocalSocketAddress();
      var remote = (InetSocketAddress) acceptor.getRemoteSocketAddress();
      byte[] answer =
          script.apply(Introduction.accepting(Port.DATA, MEMBER, local, remote).hello());
      acceptor.getOutputStream().write(answer);
      var settings = settings(1, folder, answer.length == 0 ? Duration.ofMillis(100) : LONG);
      var thrown =
          assertThatThrownBy(
              () ->
                  Handshake.dial(
                      settings, socket, address(server), PEER_ID, settings.liveness().get()));
      InputStream sent = acceptor.getInputStream();
      overheard = new String(sent.readNBytes(sent.available()), ISO_8859_1);
      return thrown;
    }
  }

  private static LinkSettings settings(long id, SharedFolder folder, Duration limit) {
    return new LinkSettings(id, "w" + id, folder, true, MEMBER, () -> limit);
  }

  private static ServerSocketChannel listen() throws IOException {
    return ServerSocketChannel.open()
        .bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
  }

  private static HostPort address(ServerSocketChannel server) throws IOException {
    return HostPort.of((InetSocketAddress) server.getLocalAddress());
  }
}
