package io.tutti.it.adoption;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.harness.Child;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Services start, with their native libraries, however the temporary folders are mounted. */
@Tag("namespaces")
final class TemporaryFoldersTest {
  @RegisterExtension final Rig rig = new Rig();

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      ro      | /dev/shm     | /dev/shm
      noexec  |              | /var/tmp
      size=4k | /nonexistent | /var/tmp
      """)
  void theNextFolderServes(String options, String named, String used) throws IOException {
    Launch up =
        within(
            "mount -t tmpfs -o " + options + " none /tmp && mount -t tmpfs none /var/tmp",
            "coordinator",
            "--listen=127.0.0.1:0",
            "--state=file:/dev/shm/state");
    Child coordinator = up.env("TMPDIR", named == null ? "" : named).start().awaitReady();
    assertThat(Files.readString(Path.of("/proc/" + coordinator.pid() + "/maps")))
        .containsPattern(used + "/\\S*sqlitejdbc")
        .containsPattern(used + "/\\S*native_epoll");
  }

  @Test
  void whereNoneRunsCodeTheStateFolderDoesAndRunNeedsNone() {
    String noexec =
        "for folder in /tmp /var/tmp /dev/shm; do mount -t tmpfs -o noexec none $folder; done; mount -t tmpfs none /mnt";
    within(noexec, "coordinator", "--listen=127.0.0.1:0", "--state=file:/mnt/state")
        .start()
        .awaitReady();
    assertThat(within(noexec, "run", "-n", "1", "--embedded", "--", "echo", "ran").succeed().out())
        .isEqualTo("ran\n");
  }

  @Test
  void whereNoneCanBeWrittenEachIsNamed() {
    Child run =
        within(
                "for folder in /tmp /var/tmp /dev/shm; do mount -t tmpfs -o ro none $folder; done",
                "run",
                "-n",
                "1",
                "--",
                "true")
            .run();
    assertThat(run.exitCode()).isOne();
    assertThat(run.err())
        .contains(
            "/tmp cannot be written, /var/tmp cannot be written",
            "/nonexistent does not exist",
            "set TMPDIR");
  }

  /** The installation is bound to a place of its own first, since the clone may be in /tmp. */
  private Launch within(String mounts, String... arguments) {
    String script =
        "mount -t tmpfs none /dev/shm && mount --bind \"$PWD\" /srv && cd /srv && %s && exec ./tutti \"$@\""
            .formatted(mounts);
    Project.launcher();
    return rig.command("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh")
        .args(arguments)
        .env(
            Map.of(
                "TUTTI_TOKEN",
                "ab".repeat(32),
                "TUTTI_SKIP_BUILD",
                "1",
                "TMPDIR",
                "",
                "XDG_RUNTIME_DIR",
                "",
                "JAVA_TOOL_OPTIONS",
                "-Duser.home=/nonexistent"))
        .env("TUTTI_JAVA_HOME", Project.java25Home().toString());
  }
}
