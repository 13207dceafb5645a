package io.tutti.it.adoption;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.tutti.internal.rpc.Protocol;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.regex.MatchResult;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;

@Tag("conda")
@Timeout(900)
final class PyTorchIT {
  private static final Duration DEADLINE = Duration.ofMinutes(10);

  @RegisterExtension final Rig rig = new Rig().optimize();
  private final String python = Project.python().toString();

  @Test
  void thePackagePassesItsOwnTests() {
    assertThat(Project.launcher()).exists();

    rig.command(python, "-m", "pytest", "--tb=short", "--basetemp=" + rig.folder() + "/pytest")
        .directory(Project.root().resolve("client-sdk/python"))
        .env("TUTTI_JAVA_HOME", Project.java25Home().toString())
        .env("TUTTI_SKIP_BUILD", "1")
        .succeedWithin(DEADLINE);
  }

  @Tag("namespaces")
  @Test
  void theWheelTrainsUnderTorchrunWithNoJavaAndNoClone() throws IOException {
    Path folder = rig.folder();
    String release = "tutti-" + Protocol.release();
    rig.command("scripts/wheel.sh", "deploy/target/" + release + ".tar.gz", folder.toString())
        .env("PYTHON", python)
        .env("TUTTI_JAVA_HOME", Project.java25Home().toString())
        .succeedWithin(DEADLINE);
    Path environment = folder.resolve("my environment");
    rig.command(python, "-m", "venv", "--system-site-packages", "--without-pip", "" + environment)
        .succeed();
    String installed = environment + "/bin/python";
    rig.command(installed, "-m", "pip", "install", "--no-index", "--find-links=" + folder)
        .args("tutti==" + Protocol.release())
        .succeed();
    Path example = Project.root().resolve("client-sdk/python/examples/train_fashion_mnist.py");
    Files.copy(example, folder.resolve("train.py"));

    var training =
        rig.command(Project.tool("bwrap", "bubblewrap").toString(), "--dev-bind", "/", "/")
            .args("--tmpfs", Project.root().toString(), "--bind", "" + folder, "" + folder)
            .args("--tmpfs", Project.java25Home().toRealPath().toString())
            .args(installed, "-m", "torch.distributed.run", "--nproc-per-node=2")
            .args("--master-addr=127.0.0.1", "--master-port=" + Rig.freePort())
            .args("train.py", Project.fashionMnist().toString())
            .env("PYTHONPATH", "")
            .directory(folder)
            .succeedWithin(DEADLINE);

    MatchResult last = training.awaitOut("epoch 5 test loss (\\S+) accuracy (\\S+)");
    assertThat(Double.parseDouble(last.group(1))).isCloseTo(0.5036, within(0.0002));
    assertThat(Double.parseDouble(last.group(2))).isCloseTo(0.8276, within(0.0005));
  }
}
