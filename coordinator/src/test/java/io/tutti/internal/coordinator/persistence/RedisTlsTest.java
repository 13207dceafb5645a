package io.tutti.internal.coordinator.persistence;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

final class RedisTlsTest {
  private static final String TRUST_STORE = "javax.net.ssl.trustStore";
  private static final String PASSWORD = "changeit";

  @TempDir Path folder;

  @AfterEach
  void forgetTheCertificate() {
    System.clearProperty(TRUST_STORE);
    System.clearProperty(TRUST_STORE + "Password");
  }

  @Test
  void onlyATrustedServerOfTheRightNameIsUsed() throws Exception {
    String openssl =
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
            + " -subj /CN=redis -addext subjectAltName=IP:127.0.0.1";
    assertThat(new ProcessBuilder(openssl.split(" ")).directory(folder.toFile()).start().waitFor())
        .isZero();
    int port;
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      port = free.getLocalPort();
    }
    String options = "--tls-cert-file cert --tls-key-file key --tls-auth-clients no --tls-port ";
    StorageSpec right = StorageSpec.parse("rediss://127.0.0.1:" + port);

    try (RedisServer unused = new RedisServer(folder, (options + port).split(" "))) {
      assertThatThrownBy(right::open).hasMessageContaining("certification path");
      trust(folder.resolve("cert"));
      assertThatThrownBy(StorageSpec.parse("rediss://localhost:" + port)::open)
          .hasMessageContaining("matching localhost");
      try (StateStorage storage = right.open()) {
        assertThat(storage.load()).isEmpty();
      }
    }
  }

  private void trust(Path certificate) throws IOException, GeneralSecurityException {
    KeyStore store = KeyStore.getInstance("PKCS12");
    store.load(null, null);
    Path file = folder.resolve("trusted");
    try (InputStream in = Files.newInputStream(certificate);
        OutputStream out = Files.newOutputStream(file)) {
      store.setCertificateEntry(
          "redis", CertificateFactory.getInstance("X.509").generateCertificate(in));
      store.store(out, PASSWORD.toCharArray());
    }
    System.setProperty(TRUST_STORE, file.toString());
    System.setProperty(TRUST_STORE + "Password", PASSWORD);
  }
}
