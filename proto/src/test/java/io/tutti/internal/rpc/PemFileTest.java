package io.tutti.internal.rpc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Keys and certificates as OpenSSL writes them and people save them. */
final class PemFileTest {
  @TempDir static Path folder;

  @BeforeAll
  static void issue() throws IOException {
    String script =
        """
        new() { openssl req -x509 -noenc -subj "/CN=$1" -keyout "$1.key" -out "$1.pem" "${@:2}"; }
        leaf() { new "$@" -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1; }
        ec='-newkey ec -pkeyopt ec_paramgen_curve:P-256'
        new ca $ec; leaf ec $ec; leaf rsa -newkey rsa:2048; leaf ed -newkey ed25519
        leaf client $ec -addext extendedKeyUsage=clientAuth
        new named $ec -addext subjectAltName=DNS:localhost
        openssl rsa -in rsa.key -traditional -out pkcs1.key
        (openssl ecparam -name prime256v1; openssl ec -in ec.key) >sec1.key
        cat ec.key ca.pem ec.pem >all.pem
        openssl x509 -in ec.pem -text -trustout -addtrust serverAuth -out trusted.pem
        openssl crl2pkcs7 -nocrl -certfile ec.pem -certfile ca.pem -out chain.p7b
        (printf '\\xef\\xbb\\xbf'; sed 's/^/  /; s/$/\\r/' all.pem) >windows.pem
        tr '\\n' ' ' <all.pem >line.pem
        openssl pkey -in ec.key -aes128 -passout pass:word -out locked.key
        openssl rsa -in rsa.key -traditional -aes128 -passout pass:word -out locked1.key
        openssl x509 -in ec.pem -outform der -out ec.der
        openssl x509 -in ec.pem -days -1 -signkey ec.key -out old.pem
        head -n 3 ec.pem >short.pem; sed 2d ec.key >torn.key; sed 2d ec.pem >torn.pem
        """;
    Process openssl =
        new ProcessBuilder("bash", "-ec", script)
            .directory(folder.toFile())
            .redirectErrorStream(true)
            .start();
    String output = new String(openssl.getInputStream().readAllBytes(), UTF_8);
    assertThat(openssl.onExit().join().exitValue()).as(output).isZero();
  }

  @ParameterizedTest
  @CsvSource({
    "ec.pem, ec.key, CN=ec", "rsa.pem, pkcs1.key, CN=rsa", "ed.pem, ed.key, CN=ed",
        "trusted.pem, sec1.key, CN=ec",
    "all.pem, all.pem, CN=ec CN=ca", "chain.p7b, ec.key, CN=ec CN=ca",
        "windows.pem, windows.pem, CN=ec CN=ca", "line.pem, line.pem, CN=ec CN=ca",
  })
  void everyUsualFormGivesTheChainInOrder(String certificate, String key, String subjects) {
    assertThat(read(certificate, key).chain())
        .map(each -> each.getSubjectX500Principal().getName())
        .containsExactly(subjects.split(" ", -1));
  }

  @ParameterizedTest
  @CsvSource({
    "absent.pem, ec.key, CERT: .*absent.pem does not exist",
    "ec.key, ec.pem, 'CERT: .* has no PEM certificate, but only PRIVATE KEY'",
    "ec.der, ec.key, CERT: .* if it is DER.*",
    "short.pem, ec.key, CERT: .* is cut short.*",
    "torn.pem, ec.key, CERT: .* has a damaged certificate.*",
    "old.pem, ec.key, CERT: .* expired at .*",
    "client.pem, client.key, CERT: .* lacks serverAuth",
    "ec.pem, ca.key, KEY: .* is not the key of .*CN=ec.*",
    "ec.pem, rsa.key, KEY: .* is not the key of .*",
    "ec.pem, torn.key, KEY: .* has a damaged key",
    "ec.pem, locked.key, KEY: .* needs a password.*",
    "rsa.pem, locked1.key, KEY: .* needs a password.*",
  })
  void aMistakeIsNamed(String certificate, String key, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(certificate, key).checkUse(OwnCertificate.Use.SERVER))
        .withMessageMatching(message);
  }

  @Test
  void aListenerOffersWhatItsCertificateNames() {
    HostPort loopback = HostPort.parse("127.0.0.1:7");
    HostPort other = HostPort.parse("192.0.2.1:7");
    assertThat(read("ec.pem", "ec.key").named(List.of(other, loopback))).containsExactly(loopback);
    assertThat(read("named.pem", "named.key").named(List.of(loopback)))
        .containsExactly(HostPort.parse("localhost:7"));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read("ec.pem", "ec.key").named(List.of(other)))
        .withMessageContainingAll("[192.0.2.1]", "[127.0.0.1]");
  }

  private static OwnCertificate read(String certificate, String key) {
    return OwnCertificate.read(
        new PemFile("CERT", folder.resolve(certificate)), new PemFile("KEY", folder.resolve(key)));
  }
}
