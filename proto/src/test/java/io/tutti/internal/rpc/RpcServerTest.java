package io.tutti.internal.rpc;

import static io.tutti.internal.proto.Failure.Kind.KIND_TIMEOUT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.TlsChannelCredentials;
import io.grpc.health.v1.HealthCheckRequest;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.netty.shaded.io.grpc.netty.NettyChannelBuilder;
import io.grpc.reflection.v1.ServerReflectionGrpc;
import io.grpc.reflection.v1.ServerReflectionRequest;
import io.grpc.reflection.v1.ServiceResponse;
import io.grpc.stub.MetadataUtils;
import io.grpc.stub.StreamObserver;
import io.tutti.internal.proto.BarrierRequest;
import io.tutti.internal.proto.BarrierResponse;
import io.tutti.internal.proto.ClusterStatus;
import io.tutti.internal.proto.CoordinatorGrpc;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.GetStatusRequest;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ProxySelector;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Servers and channels over real sockets, with tokens and TLS. */
final class RpcServerTest {
  private static final HostPort LOOPBACK = HostPort.parse("127.0.0.1:0");
  private static final Failure LARGE_FAILURE =
      Failure.newBuilder()
          .setKind(KIND_TIMEOUT)
          .setMessage("zu spät ".repeat(1000))
          .addAllRanks(IntStream.range(0, 16_384).boxed().toList())
          .build();

  @TempDir static Path pem;
  private final List<ManagedChannel> channels = new ArrayList<>();

  private static final class Service extends CoordinatorGrpc.CoordinatorImplBase {
    @Override
    public void getStatus(GetStatusRequest request, StreamObserver<ClusterStatus> answer) {
      answer.onNext(ClusterStatus.getDefaultInstance());
      answer.onCompleted();
    }

    @Override
    public void barrier(BarrierRequest request, StreamObserver<BarrierResponse> answer) {
      answer.onError(new FailureException(LARGE_FAILURE).toStatus());
    }
  }

  @BeforeAll
  static void makeCertificates() throws Exception {
    for (String name : List.of("ours", "theirs")) {
      String command =
          "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=NAME"
              + " -addext subjectAltName=IP:127.0.0.1 -keyout NAME.key -out NAME.crt";
      Process openssl =
          new ProcessBuilder(command.replace("NAME", name).split(" ", -1))
              .directory(pem.toFile())
              .start();
      assertThat(openssl.waitFor()).isZero();
    }
  }

  @AfterEach
  void closeChannels() {
    channels.forEach(Channels::close);
  }

  @ParameterizedTest
  @ValueSource(strings = {"localhost:0", "[::1]:0"})
  void aFailureArrivesWhole(String listen) {
    try (RpcServer server = start(HostPort.parse(listen), Security.NONE)) {
      var stub = CoordinatorGrpc.newBlockingStub(open(server, Security.NONE));
      Throwable thrown = catchThrowable(() -> stub.barrier(BarrierRequest.getDefaultInstance()));

      assertThat(FailureException.failureOf(new IOException(thrown))).contains(LARGE_FAILURE);
      assertThat(FailureException.failureOf(Status.UNAVAILABLE.asException())).isEmpty();
    }
  }

  @Test
  void allButHealthNeedsTheToken() throws Exception {
    Security right = Security.fromEnvironment(Map.of("TUTTI_TOKEN", " hunter2\n"));
    Security wrong = Security.fromEnvironment(Map.of("TUTTI_TOKEN", "hunter"));
    try (RpcServer server = start(LOOPBACK, right)) {
      assertServes(server, right);
      for (Security refused : List.of(wrong, Security.NONE)) {
        assertThatThrownBy(() -> assertServes(server, refused))
            .hasMessageContainingAll("UNAUTHENTICATED", "TUTTI_TOKEN")
            .hasMessageNotContaining("hunter");
        assertThatThrownBy(() -> services(server, refused)).hasMessageContaining("TUTTI_TOKEN");
      }
      assertThat(services(server, right)).contains("tutti.v1.Coordinator");
      assertThat(health(server)).isEqualTo(ServingStatus.SERVING);
      server.setServing(false);
      assertThat(health(server)).isEqualTo(ServingStatus.NOT_SERVING);
    }
    assertThat(right.toString()).doesNotContain("hunter");
  }

  @Test
  void listeningBeyondLoopbackNeedsATokenOrAnOptOut() {
    HostPort everywhere = HostPort.parse("0.0.0.0:0");

    assertThatThrownBy(() -> start(everywhere, Security.fromEnvironment(Map.of())).close())
        .hasMessageContainingAll("--listen", "TUTTI_TOKEN", "TUTTI_INSECURE");
    Security.fromEnvironment(Map.of("TUTTI_TOKEN", "secret")).checkListen(everywhere, "--listen");
    Security.fromEnvironment(Map.of("TUTTI_INSECURE", "True")).checkListen(everywhere, "--listen");
  }

  @Test
  void tlsServesOnlyClientsThatTrustIt() {
    try (RpcServer server = start(LOOPBACK, tls("ours", "ours", false))) {
      assertServes(server, tls(null, "ours", false));
      assertThatThrownBy(() -> assertServes(server, tls(null, "theirs", false)))
          .hasMessageContainingAll("UNAUTHENTICATED", "certificate", "TUTTI_TLS_CA");
      assertThatThrownBy(() -> assertServes(server, Security.fromEnvironment(Map.of())))
          .hasMessageContainingAll("UNAUTHENTICATED", "has TLS files", "TUTTI_TLS_CA");
      assertThat(health(server)).isEqualTo(ServingStatus.SERVING);
    }
  }

  @Test
  void underTheUsersCertificatesAnotherLanguagesClientSendsTheToken() throws IOException {
    Security security = tls("ours", "ours", false);
    try (RpcServer server = start(LOOPBACK, security)) {
      var trust = TlsChannelCredentials.newBuilder().trustManager(pem.resolve("ours.crt").toFile());
      ManagedChannel channel =
          NettyChannelBuilder.forAddress(server.address().resolve(), trust.build()).build();
      channels.add(channel);
      Metadata headers = new Metadata();
      headers.put(
          Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER),
          "Bearer " + security.secret().hex());
      var stub = CoordinatorGrpc.newBlockingStub(channel);
      var bearer = stub.withInterceptors(MetadataUtils.newAttachHeadersInterceptor(headers));

      assertThat(bearer.getStatus(GetStatusRequest.getDefaultInstance()).getJobsList()).isEmpty();
      assertThatThrownBy(() -> stub.getStatus(GetStatusRequest.getDefaultInstance()))
          .hasMessageContaining("needs a token");
    }
  }

  @Test
  void mutualTlsServesOnlyClientsThatItTrusts() {
    try (RpcServer server = start(LOOPBACK, tls("ours", "ours", true))) {
      assertServes(server, tls("ours", "ours", true));
      assertRefuses(server, tls("theirs", "ours", true));
      assertRefuses(server, tls(null, "ours", false));
    }
  }

  @Test
  void aWrongSettingIsNamed() {
    String certificate = pem.resolve("ours.crt").toString();
    Map.of(
            Map.of("TUTTI_INSECURE", "maybe"), "TUTTI_INSECURE",
            Map.of("TUTTI_ENCRYPT", "maybe"), "TUTTI_ENCRYPT",
            Map.of("TUTTI_TOKEN", "a\nb"), "TUTTI_TOKEN",
            Map.of("TUTTI_TLS_CERT", certificate), "TUTTI_TLS_KEY",
            Map.of("TUTTI_TLS_CERT", certificate, "TUTTI_TLS_KEY", certificate),
                "no PEM private key",
            Map.of("TUTTI_TLS_CA", certificate + ".missing"), "TUTTI_TLS_CA",
            Map.of("TUTTI_TLS_MUTUAL", "1"), "TUTTI_TLS_CERT")
        .forEach(
            (environment, named) ->
                assertThatIllegalArgumentException()
                    .isThrownBy(() -> Security.fromEnvironment(environment))
                    .withMessageContaining(named));
    assertThatThrownBy(() -> start(LOOPBACK, tls(null, "ours", false)).close())
        .hasMessageContaining("TUTTI_TLS_CERT");
  }

  @Test
  void theJvmsProxyIsNotUsed() throws IOException {
    ProxySelector original = ProxySelector.getDefault();
    try (ServerSocket silentProxy = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        RpcServer server = start(LOOPBACK, Security.NONE)) {
      ProxySelector.setDefault(
          ProxySelector.of(LOOPBACK.withPort(silentProxy.getLocalPort()).resolve()));
      assertServes(server, Security.NONE);
    } finally {
      ProxySelector.setDefault(original);
    }
  }

  private static RpcServer start(HostPort listen, Security security) {
    return RpcServer.start(listen, "--listen", security, new Service());
  }

  private static Security tls(String identity, String trusted, boolean mutual) {
    return Security.fromEnvironment(
        Map.of(
            "TUTTI_TLS_CERT",
            identity == null ? "" : pem.resolve(identity + ".crt").toString(),
            "TUTTI_TLS_KEY",
            identity == null ? "" : pem.resolve(identity + ".key").toString(),
            "TUTTI_TLS_CA",
            pem.resolve(trusted + ".crt").toString(),
            "TUTTI_TLS_MUTUAL",
            String.valueOf(mutual)));
  }

  private ManagedChannel open(RpcServer server, Security security) {
    ManagedChannel channel = Channels.open(server.address(), security);
    channels.add(channel);
    return channel;
  }

  private void assertServes(RpcServer server, Security client) {
    var stub = CoordinatorGrpc.newBlockingStub(open(server, client));
    assertThat(stub.getStatus(GetStatusRequest.getDefaultInstance()).getJobsList()).isEmpty();
  }

  private void assertRefuses(RpcServer server, Security client) {
    assertThatThrownBy(() -> assertServes(server, client))
        .isInstanceOf(StatusRuntimeException.class);
  }

  /** Asks as a scheduler's probe does, with no introduction and no TLS. */
  private ServingStatus health(RpcServer server) {
    ManagedChannel probe =
        NettyChannelBuilder.forAddress(server.address().resolve()).usePlaintext().build();
    channels.add(probe);
    var stub = HealthGrpc.newBlockingStub(probe);
    return stub.check(HealthCheckRequest.getDefaultInstance()).getStatus();
  }

  private List<String> services(RpcServer server, Security client) throws Exception {
    var call = ServerReflectionGrpc.newBlockingV2Stub(open(server, client)).serverReflectionInfo();
    call.write(ServerReflectionRequest.newBuilder().setListServices("").build());
    return call.read().getListServicesResponse().getServiceList().stream()
        .map(ServiceResponse::getName)
        .toList();
  }
}
