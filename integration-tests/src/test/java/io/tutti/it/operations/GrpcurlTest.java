package io.tutti.it.operations;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.harness.Child;
import io.tutti.it.harness.Host;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

@Tag("conda")
final class GrpcurlTest {
  private static final String GET_STATUS = "tutti.v1.Coordinator/GetStatus";
  private static final String TOKEN = "-H=authorization: Bearer secret";

  @RegisterExtension final Rig rig = new Rig();

  @Test
  void onItsHostListsTheServicesAndReadsTheStatusWithTheToken() {
    Child coordinator =
        rig.tutti("coordinator", "--listen", "127.0.0.1:0").env("TUTTI_TOKEN", "secret").start();
    rig.worker(coordinator, "only").env("TUTTI_TOKEN", "secret").start().awaitReady();
    String address = coordinator.grpc();

    assertThat(plain(TOKEN, address, "list").succeed().out().lines())
        .contains("tutti.v1.Coordinator", "tutti.v1.KeyValueStore", "grpc.health.v1.Health");
    assertThat(plain(TOKEN, address, GET_STATUS).succeed().out())
        .contains("\"name\": \"only\"", "\"state\": \"live\"");
    assertThat(plain(address, GET_STATUS).run().err()).contains("this cluster needs a token");
    assertThat(plain(TOKEN + "s", address, GET_STATUS).run().err()).contains("was refused");
  }

  @Tag("namespaces")
  @Test
  void fromAnotherHostNeedsThePrintedCertificate() throws IOException {
    List<Host> hosts = Host.pair(rig);
    Host far = hosts.getLast();
    Launch coordinator = rig.tutti("coordinator", "--listen", hosts.getFirst().address() + ":0");
    Child serving = hosts.getFirst().on(coordinator).env("TUTTI_TOKEN", "secret").start();
    Path ours = pem("secret");
    Path theirs = pem("another");
    String address = serving.grpc();

    assertThat(far.on(withTls(ours, ours, address, "list")).succeed().out())
        .contains("tutti.v1.Coordinator");
    assertThat(far.on(withTls(ours, theirs, address, "list")).run().exitCode()).isNotZero();
    assertThat(far.on(plain(TOKEN, address, "list")).run().err()).contains("tutti credentials pem");
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(ours)))
        .isEqualTo("rw-------");
  }

  private Path pem(String token) {
    Path file = rig.folder().resolve(token + ".pem");
    rig.tutti("credentials", "pem", file.toString()).env("TUTTI_TOKEN", token).succeed();
    return file;
  }

  private Launch withTls(Path trusted, Path identity, String... arguments) {
    return grpcurl()
        .args("-connect-timeout=5", "-servername=tutti", "-cacert=" + trusted)
        .args("-cert=" + identity, "-key=" + identity)
        .args(arguments);
  }

  private Launch plain(String... arguments) {
    return grpcurl().args("-plaintext").args(arguments);
  }

  private Launch grpcurl() {
    return rig.command(Project.condaTool("grpcurl").toString());
  }
}
