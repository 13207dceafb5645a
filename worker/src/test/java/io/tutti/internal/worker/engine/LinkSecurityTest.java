package io.tutti.internal.worker.engine;

import static io.tutti.internal.worker.engine.Ensemble.allReduce;
import static io.tutti.internal.worker.engine.Ensemble.distinct;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.RankFailedException;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.link.transport.Medium;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Tokens and TLS on real data links. Rank 0 is the one that dials. */
class LinkSecurityTest {
  @TempDir static Path folder;

  @BeforeAll
  static void makeCertificates() throws IOException {
    for (Map.Entry<String, String> holder :
        Map.of("good", "127.0.0.1", "other", "127.0.0.1", "misnamed", "10.9.9.9").entrySet()) {
      String command =
          ("openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=%1$s"
                  + " -keyout %1$s.key -out %1$s.pem -addext subjectAltName=IP:%2$s")
              .formatted(holder.getKey(), holder.getValue());
      Process openssl = new ProcessBuilder("sh", "-c", command).directory(folder.toFile()).start();
      assertThat(openssl.onExit().join().exitValue()).as(command).isZero();
    }
  }

  private static Security tls(String holder, String trusted, boolean mutual) {
    return Security.fromEnvironment(
        Map.of(
            "TUTTI_TLS_CERT", folder.resolve(holder + ".pem").toString(),
            "TUTTI_TLS_KEY", folder.resolve(holder + ".key").toString(),
            "TUTTI_TLS_CA", folder.resolve(trusted + ".pem").toString(),
            "TUTTI_TLS_MUTUAL", Boolean.toString(mutual)));
  }

  private static Security token(String token) {
    return Security.fromEnvironment(Map.of("TUTTI_TOKEN", token));
  }

  /** Five ranks have enough links to ask a selector, which knows nothing of decrypted bytes. */
  @ParameterizedTest
  @EnumSource(names = {"TCP", "SHARED_MEMORY"})
  void everySizeCrossesUnderMutualTls(Medium medium) throws IOException {
    try (Ensemble ensemble = new Ensemble(5, medium, _ -> tls("good", "good", true))) {
      ensemble.each(
          member -> {
            for (int count : List.of(1, 4000, 4096, 20_000, 65_536, 1_000_003, 1)) {
              Span span = member.ints(count, member.rank() + 1);
              member.run(allReduce(span));
              assertThat(distinct(span)).containsExactly(15);
            }
          });
      assertThat(ensemble.engines.getFirst().metrics().getTransportBytesOrThrow(medium.label()))
          .isPositive();
    }
  }

  @Test
  void refusalsReachTheCallerByName() throws IOException {
    expectRefusal(token("one"), token("another"), "has another TUTTI_TOKEN");
    expectRefusal(tls("good", "good", false), tls("other", "good", false), "TUTTI_TLS_CA");
    expectRefusal(tls("good", "misnamed", false), tls("misnamed", "good", false), "127.0.0.1");
    expectRefusal(tls("other", "good", true), tls("good", "good", true), "TUTTI_TLS_CERT");
    expectRefusal(Security.random(), tls("good", "good", false), "has TLS files");
    expectRefusal(token("one"), Security.NONE, "has no secret");
  }

  private static void expectRefusal(Security dialer, Security acceptor, String named)
      throws IOException {
    try (Ensemble ensemble = new Ensemble(2, Medium.TCP, rank -> rank == 0 ? dialer : acceptor)) {
      Ensemble.Member first = ensemble.rank(0);
      assertThatThrownBy(() -> first.run(allReduce(first.ints(1, 1))))
          .isInstanceOf(RankFailedException.class)
          .hasMessageContainingAll("rank 1", "w1", named);
    }
  }
}
