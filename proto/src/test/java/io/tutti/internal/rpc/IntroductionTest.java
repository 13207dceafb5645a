package io.tutti.internal.rpc;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import io.grpc.Server;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.StreamObserver;
import io.tutti.internal.proto.CoordinatorGrpc;
import io.tutti.internal.proto.PlaceRequest;
import io.tutti.internal.proto.PlaceResponse;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** What a channel shows to whatever holds its port, and to whatever stands in between. */
final class IntroductionTest {
  private static final HostPort LOOPBACK = HostPort.parse("127.0.0.1:0");
  private static final String TOKEN = "ab".repeat(32);
  private static final Security MEMBER = Security.fromEnvironment(Map.of("TUTTI_TOKEN", TOKEN));
  private static final Security TRUSTING =
      Security.fromEnvironment(Map.of("TUTTI_TOKEN", TOKEN, "TUTTI_ENCRYPT", "false"));
  private static final Security OPEN = Security.fromEnvironment(Map.of("TUTTI_INSECURE", "true"));
  private static final PlaceRequest REQUEST = PlaceRequest.newBuilder().setJob("private").build();

  private final List<ManagedChannel> channels = new ArrayList<>();
  private final List<String> received = new CopyOnWriteArrayList<>();

  private final class Service extends CoordinatorGrpc.CoordinatorImplBase {
    @Override
    public void place(PlaceRequest request, StreamObserver<PlaceResponse> answer) {
      received.add(request.getJob());
      answer.onNext(PlaceResponse.getDefaultInstance());
      answer.onCompleted();
    }
  }

  @AfterEach
  void closeChannels() {
    channels.forEach(Channels::close);
  }

  @Test
  void aServiceThatTakesOverThePortGetsNoRequestAfterAReconnect() {
    HostPort address;
    ManagedChannel channel;
    try (RpcServer first = start(LOOPBACK, MEMBER)) {
      address = first.address();
      channel = open(new HostPort("localhost", address.port()), MEMBER);
      call(channel);
    }
    await().until(() -> channel.getState(false) != ConnectivityState.READY);
    for (Security other : List.of(OPEN, Security.random())) {
      try (RpcServer second = start(address, other)) {
        await()
            .untilAsserted(
                () ->
                    assertThatThrownBy(() -> call(channel))
                        .hasMessageContainingAll(
                            "UNAUTHENTICATED",
                            "" + second.address().port(),
                            other.isOpen() ? "has no secret" : "has another TUTTI_TOKEN"));
      }
    }
    assertThat(received).hasSize(1);
  }

  @Test
  void aListenerWithAFalseProofHearsNothingButTheIntroduction() throws Exception {
    try (ServerSocket port = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      var stub =
          CoordinatorGrpc.newFutureStub(open(LOOPBACK.withPort(port.getLocalPort()), MEMBER));
      var answer = stub.place(REQUEST);
      try (Socket socket = port.accept()) {
        var local = (InetSocketAddress) socket.getLocalSocketAddress();
        var remote = (InetSocketAddress) socket.getRemoteSocketAddress();
        socket
            .getOutputStream()
            .write(Introduction.accepting(Introduction.Port.GRPC, MEMBER, local, remote).hello());
        byte[] hello = socket.getInputStream().readNBytes(Introduction.HELLO_BYTES);
        byte[] proof = socket.getInputStream().readNBytes(Introduction.PROOF_BYTES);
        socket.getOutputStream().write(proof); // The dialer's own proof must not serve.

        assertThat(socket.getInputStream().readAllBytes()).isEmpty();
        assertThat(new String(hello, ISO_8859_1)).startsWith("TuttiRpc");
      }
      assertThatThrownBy(answer::get).hasMessageContaining("has another TUTTI_TOKEN");
    }
  }

  @Test
  void whatPassesThroughATunnelIsEncryptedUnlessBothSidesOptOut() throws IOException {
    assertThat(relayed(MEMBER, MEMBER)).doesNotContain("private", TOKEN);
    assertThat(relayed(TRUSTING, MEMBER)).doesNotContain("private", TOKEN);
    assertThat(relayed(MEMBER, TRUSTING)).doesNotContain("private", TOKEN);
    assertThat(relayed(TRUSTING, TRUSTING)).contains("private").doesNotContain(TOKEN);
    assertThat(relayed(OPEN, OPEN)).contains("private");
  }

  @Test
  void aWrongTokenIsNamedUnderTlsToo() {
    for (Security stranger : List.of(Security.random(), OPEN)) {
      assertThatThrownBy(() -> relayed(stranger, MEMBER))
          .hasMessageContainingAll("UNAUTHENTICATED", "has another TUTTI_TOKEN");
    }
    assertThat(received).isEmpty();
  }

  @Test
  void otherReleasesAreRefusedByName() throws IOException {
    Server bare =
        NettyServerBuilder.forAddress(LOOPBACK.resolve()).addService(new Service()).build().start();
    try {
      assertThatThrownBy(() -> call(open(LOOPBACK.withPort(bare.getPort()), MEMBER)))
          .hasMessageContaining("a release of Tutti from before protocol version");
    } finally {
      bare.shutdownNow();
    }
    assertThat(received).isEmpty();
    byte[] later = ByteBuffer.allocate(Introduction.OPENING_BYTES).putInt(8, 99).array();
    assertThatThrownBy(() -> Introduction.checkVersion(later))
        .hasMessageContainingAll("version 99", "this one " + Protocol.VERSION, Protocol.release());
  }

  private String relayed(Security client, Security service) throws IOException {
    try (RpcServer server = start(LOOPBACK, service);
        Relay relay = new Relay(server.address())) {
      ManagedChannel channel = open(relay.address(), client);
      call(channel);
      Channels.close(channel);
      return relay.crossed();
    }
  }

  private RpcServer start(HostPort address, Security security) {
    return RpcServer.start(address, "--listen", security, new Service());
  }

  private ManagedChannel open(HostPort address, Security security) {
    ManagedChannel channel = Channels.open(address, security);
    channels.add(channel);
    return channel;
  }

  private static void call(ManagedChannel channel) {
    channel.resetConnectBackoff();
    var unused = CoordinatorGrpc.newBlockingStub(channel).place(REQUEST);
  }
}
