package io.tutti.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.faults.Authority;
import io.tutti.it.faults.Puppet;
import io.tutti.it.faults.PuppetMain;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Host;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Rig;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Tokens and TLS as an operator meets them. The worker's own tests cover data links' refusals. */
final class SecurityTest {
  private static final String TOKEN = "a-secret-that-no-log-may-show";

  @RegisterExtension final Rig rig = new Rig();

  @Tag("namespaces")
  @Test
  void listeningOffLoopbackNeedsATokenOrAnOptOut() {
    Host host = Host.pair(rig).getFirst();
    String outward = host.address() + ":0";
    Child open =
        host.on(rig.tutti("coordinator", "--listen", outward, "--state", "memory"))
            .env("TUTTI_INSECURE", "true")
            .start();
    List<Child> refused =
        List.of(
            host.on(rig.tutti("coordinator", "--listen", outward)).start(),
            host.on(rig.worker(open, "w0")).start());
    Child trusting = host.on(status(open)).env("TUTTI_INSECURE", "true").start();
    Child wary = host.on(status(open)).start();
    Puppet embedded =
        new Puppet(
            host.on(rig.java25(PuppetMain.class))
                .env(Map.of("MASTER_ADDR", host.address(), "MASTER_PORT", "29500")));

    assertThat(embedded.ask("join j 0 2"))
        .contains("TuttiException", "TUTTI_TOKEN", "TUTTI_INSECURE");
    for (Child service : refused) {
      assertThat(service.exitCode()).isOne();
      assertThat(service.err()).contains("refusing to listen", "TUTTI_TOKEN", "TUTTI_INSECURE");
    }
    assertThat(trusting.exitCode()).isZero();
    assertThat(wary.exitCode()).isOne();
    assertThat(wary.err()).contains("has no secret", "TUTTI_INSECURE");
  }

  @Test
  void withNoSettingsAnotherUserIsRefusedAndLoopbackIsNotEncrypted() {
    Daemons daemons = rig.daemons(2, "--transport", "tcp");
    Child coordinator = daemons.coordinator();
    Map<String, String> otherUser = Map.of("XDG_STATE_HOME", rig.folder() + "/other");
    List<Child> refused =
        List.of(
            status(coordinator).env(otherUser).start(),
            rig.worker(coordinator, "intruder").env(otherUser).start());
    Puppet intruder = new Puppet(Puppet.client(rig, coordinator).env(otherUser));
    List<Puppet> ranks = Puppet.start(2, Puppet.client(rig, coordinator));

    assertThat(intruder.ask("join mine 1 2")).contains("TuttiException", "TUTTI_TOKEN");
    Puppet.join(ranks, "mine");
    Puppet.succeed(ranks, "sum 1000");
    assertThat(daemons.worker(0).err()).contains("links to w1 by TCP\n");
    for (Child stranger : refused) {
      assertThat(stranger.exitCode()).isOne();
      assertThat(stranger.err()).contains("TUTTI_TOKEN", "other/tutti/secret");
    }
  }

  @Test
  void runNeedsNoWritableHome() {
    Path program = rig.write("Join.java", "void main() { io.tutti.Tutti.init().close(); }");

    rig.tutti("run", "-n", "2", program.toString())
        .env("XDG_STATE_HOME", program + "/is-no-folder")
        .succeed();
  }

  @Test
  void aPasswordIsRefusedInAFlag() {
    Child coordinator = rig.tutti("coordinator", "--state", "redis://:hunter2@localhost:1/p").run();

    assertThat(coordinator.exitCode()).isEqualTo(2);
    assertThat(coordinator.err()).contains("TUTTI_STATE").doesNotContain("hunter2");
  }

  @Test
  void theTokenIsDemandedAndNeverShown() {
    Map<String, String> secret = Map.of("TUTTI_TOKEN", TOKEN, "TUTTI_LOG_LEVEL", "debug");
    Child coordinator = coordinator(secret);
    Child worker = rig.worker(coordinator, "w0").env(secret).env("TUTTI_TOKEN", "wrong").start();
    Child stranger = status(coordinator).start();
    Child up =
        rig.tutti("up", "--workers", "1").env(secret).env("TUTTI_LISTEN", "127.0.0.1:0").start();
    Puppet guesser = new Puppet(Puppet.client(rig, coordinator).env("TUTTI_TOKEN", "wrong"));

    assertThat(guesser.ask("join j 0 1")).contains("TuttiException", "TUTTI_TOKEN");
    for (Child refused : List.of(worker, stranger)) {
      assertThat(refused.exitCode()).isOne();
      assertThat(refused.err()).contains("TUTTI_TOKEN").doesNotContain(TOKEN);
    }
    up.awaitOut("worker ready");
    assertThat(up.descendants())
        .isNotEmpty()
        .allSatisfy(
            child -> assertThat(child.info().commandLine().orElseThrow()).doesNotContain(TOKEN));
    assertThat(up.out() + up.err() + coordinator.err() + coordinator.get("/metrics"))
        .doesNotContain(TOKEN);
  }

  @Test
  void tlsCoversBothPlanesAndNeedsTheAuthority() {
    Authority authority = Authority.create(rig, "ca");
    Map<String, String> service = authority.issue("service", "127.0.0.1");
    Child coordinator = coordinator(service);
    Child plain = status(coordinator).start();
    Child distrustful = status(coordinator).env(Authority.create(rig, "other").trust()).start();
    String byName = coordinator.grpc().replace("127.0.0.1", "localhost");
    Child misnamed = rig.tutti("status", "--coordinator", byName).env(authority.trust()).start();
    List<Child> workers =
        List.of("w0", "w1").stream()
            .map(name -> rig.worker(coordinator, name, "--transport", "tcp").env(service).start())
            .toList();
    List<Puppet> ranks = Puppet.start(2, Puppet.client(rig, coordinator).env(authority.trust()));
    workers.forEach(Child::awaitReady);

    Puppet.join(ranks, "encrypted");
    Puppet.succeed(ranks, "sum 4000000");
    assertThat(workers.getFirst().err()).contains("links to w1 by TCP with TLS");
    for (Child refused : List.of(plain, distrustful)) {
      assertThat(refused.exitCode()).isOne();
      assertThat(refused.err()).contains("TUTTI_TLS_CA");
    }
    assertThat(misnamed.exitCode()).isOne();
    assertThat(misnamed.err()).contains("has a certificate that is not accepted for localhost");
  }

  @Test
  void mutualTlsTurnsAwayAClientWithoutACertificate() {
    Authority authority = Authority.create(rig, "ca");
    Map<String, String> member = authority.issue("member", "127.0.0.1");
    Child coordinator =
        rig.tutti("coordinator", "--listen", "127.0.0.1:0")
            .env(member)
            .env("TUTTI_TLS_MUTUAL", "true")
            .start();
    Child anonymous = status(coordinator).env(authority.trust()).start();
    List<Puppet> ranks =
        Puppet.start(
            2, Puppet.embedded(rig, coordinator).env(member).env("TUTTI_TLS_MUTUAL", "true"));

    Puppet.join(ranks, "mutual");
    Puppet.succeed(ranks, "sum 100000");
    assertThat(ranks.getFirst().process().err()).contains("by shared memory");
    assertThat(anonymous.exitCode()).isOne();
    assertThat(anonymous.err()).contains("TUTTI_TLS_");
  }

  private Child coordinator(Map<String, String> variables) {
    return rig.tutti("coordinator", "--listen", "127.0.0.1:0").env(variables).start().awaitReady();
  }

  private Launch status(Child coordinator) {
    return rig.tutti("status", "--coordinator", coordinator.grpc());
  }
}
