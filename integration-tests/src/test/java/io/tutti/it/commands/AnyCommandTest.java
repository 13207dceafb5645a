package io.tutti.it.commands;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.tutti.it.harness.Child;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code run -- COMMAND}, which also shows cheaply what holds for every rank. */
final class AnyCommandTest {
  @RegisterExtension final Rig rig = new Rig();

  @Test
  void aCommandGetsTheVariablesItsOwnLocaleAndEveryByteOfItsArguments() {
    String rank =
        """
        echo "$RANK $LOCAL_RANK $WORLD_SIZE $LOCAL_WORLD_SIZE ${LC_ALL-none} $#" \\
          $(printf %s "$@" | od -An -tx1)
        """;
    String caller =
        """
        unset LANG "${!LC_@}"
        exec "$@" $'\\303\\251' '' $'\\351\\n' --
        """;

    Child run = shell(2, rank).args("sh").prefix("bash", "-c", caller, "bash").succeed();

    assertThat(run.out().lines())
        .containsExactlyInAnyOrder(
            "0 0 2 2 none 4 c3 a9 e9 0a 2d 2d", "1 1 2 2 none 4 c3 a9 e9 0a 2d 2d");
  }

  @Test
  void aJvmThatTheUserStartsJoinsTheJob() {
    String java = Project.java17Home() + "/bin/java";

    Child run =
        rig.tutti("run", "-n", "1", "--", java, "-cp", Project.clientClassPath(), Programs.sum(rig))
            .succeed();

    assertThat(run.out()).isEqualTo("0 of 1: 1 []\n");
  }

  @Test
  void aPromptAndAProgressBarShowWhileTheRankWaits() {
    Child run = shell(1, "printf '\\r1/9' >&2; printf 'Epochs? '; read n; printf $n").start();

    run.awaitOut("^Epochs\\? $");
    run.awaitErr("\r1/9");
    run.send("5");

    assertThat(run.exitCode()).isZero();
    assertThat(run.out()).isEqualTo("Epochs? 5");
  }

  @Test
  void aProcessLeftPrintingDoesNotKeepTheLauncher() {
    Child run = shell(1, "while :; do echo tick; sleep 0.05; done & read _; echo last").start();
    run.awaitOut("tick");

    run.send("");

    assertThat(run.exitCode()).isZero();
    assertThat(run.out().lines()).contains("last", "tick");
  }

  @Test
  void lostOutputFailsAnyCommand() {
    String[] toFullDisk = {"bash", "-c", "exec \"$@\" >/dev/full", "bash"};
    Child run = shell(1, "echo result").prefix(toFullDisk).env("LC_ALL", "C").start();
    Child other = rig.tutti("classpath").prefix(toFullDisk).start();

    assertThat(List.of(run.exitCode(), other.exitCode())).containsOnly(1);
    assertThat(run.err()).endsWith("cannot write the output: No space left on device\n");
    assertThat(other.err()).endsWith("cannot write the output\n");
  }

  @Test
  void aProgramBehindAWrapperHasTimeToSaveAndIsHeardUntilASecondSignal() {
    Path saved = rig.folder().resolve("saved");
    String program =
        """
        trap 'echo saving; until [ -e %s ]; do sleep 0.1; done; echo saved' TERM
        echo running
        while :; do sleep 0.1; done
        """
            .formatted(saved);
    // The wrapper dies of the signal at once.
    Child run = shell(1, "sh -c \"$0\"; true", "--stop-timeout", "1h").args(program).start();
    run.awaitOut("running");
    List<ProcessHandle> processes = run.descendants();

    run.terminate();
    run.awaitOut("saving");
    run.awaitErr("to end after SIGTERM");
    rig.write("saved", "");
    run.awaitOut("saved");
    run.terminate();

    assertThat(run.exitCode()).isEqualTo(1);
    assertThat(run.err()).contains("killing the ranks' processes").endsWith("interrupted\n");
    assertThat(processes).noneMatch(Leftovers::isRunning);
  }

  @Test
  void ctrlZSuspendsTheRanksAndTheStopTimeoutEndsADeafOne() {
    Child run =
        shell(1, "trap '' TERM; echo $$; exec sleep 600", "--stop-timeout", "100ms").start();
    long rank = Long.parseLong(run.awaitOut("^\\d+$").group());

    rig.command("bash", "-c", "kill -TSTP " + run.pid()).succeed();
    await().until(() -> isSuspended(rank) && isSuspended(run.pid()));
    run.resume();
    await().until(() -> !isSuspended(rank));
    run.terminate();

    assertThat(run.exitCode()).isEqualTo(1);
    assertThat(run.err()).contains("killing the ranks' processes");
    assertThat(ProcessHandle.of(rank)).isEmpty();
  }

  @Test
  void ranksShareTheLaunchersSessionAndGroup() {
    String script = "cut -d' ' -f5,6 /proc/$$/stat";
    Child run = shell(2, script).prefix("setsid").succeed();

    assertThat(run.out()).isEqualTo("%1$s %1$s\n".formatted(run.pid()).repeat(2));
  }

  @ParameterizedTest
  @ValueSource(strings = {"%s", "-%s", "%1$s -%1$s"})
  void everyProcessGetsASignalOnceWhetherTheLauncherOrItsGroupWasSentIt(String targets) {
    // The traps run as soon as the read is interrupted, and the launcher speaks after a second.
    String listener =
        """
        trap 'echo heard' TERM
        echo listening
        exec 3<> <(:)
        until [[ -e %s ]]; do read -t 0.05 -u 3; done
        """
            .formatted(rig.folder().resolve("end"));
    Child run =
        shell(1, "setsid bash -c \"$0\" & exec bash -c \"$0\"")
            .args(listener)
            .prefix("setsid")
            .start();
    run.awaitOut("(listening\n){2}");

    rig.command("bash", "-c", "kill -TERM -- " + targets.formatted(run.pid())).succeed();
    run.awaitErr("to end after SIGTERM");
    rig.write("end", "");

    assertThat(run.exitCode()).isEqualTo(1);
    assertThat(run.out()).isEqualTo("listening\nlistening\nheard\nheard\n");
  }

  @Test
  void aShellIsSignalledBeforeTheChildThatItWaitsFor() {
    String nest =
        """
        trap 'echo heard; exit' TERM
        if [ $1 = 1 ]; then echo running; while :; do sleep 0.1; done; fi
        sh -c "$0" "$0" $(($1 - 1)) & wait
        """;
    Child run = shell(1, nest).args(nest, "20").start();
    run.awaitOut("running");

    run.terminate();

    assertThat(run.exitCode()).isEqualTo(1);
    assertThat(run.out()).isEqualTo("running\n" + "heard\n".repeat(20));
  }

  @Test
  void aThreadDumpOfTheGroupIsNotTakenForASignalToStop() {
    String script = "trap '' QUIT; trap 'echo heard; exit' TERM; echo running; sleep 600 & wait";
    Child run = shell(1, script).prefix("setsid").start();
    run.awaitOut("running");
    rig.command("bash", "-c", "kill -QUIT -- -" + run.pid()).succeed();

    run.terminate();

    assertThat(run.exitCode()).isEqualTo(1);
    assertThat(run.out()).contains("heard");
  }

  @Test
  void ranksThatDieOfTheGroupsSignalAreNotReplaced() {
    Child run =
        shell(2, "echo running; exec sleep 600", "--max-restarts", "2").prefix("setsid").start();
    run.awaitOut("(running\n){2}");

    rig.command("bash", "-c", "kill -TERM -- -" + run.pid()).succeed();

    assertThat(run.exitCode()).isEqualTo(1);
    assertThat(run.err()).doesNotContain("replacement").endsWith("interrupted\n");
  }

  @Test
  void killingTheLaunchersWholeGroupLeavesNoProcessHoweverItHides() throws IOException {
    String script =
        """
        trap '' TERM HUP
        (setsid sleep 600 & echo $!)
        (setsid env -i sleep 600 & echo $!)
        echo $$
        exec env -i sleep 600
        """;
    Path temporary = Files.createDirectory(rig.folder().resolve("tmp"));
    Child run =
        shell(2, script)
            .env("JDK_JAVA_OPTIONS", "-Djava.io.tmpdir=" + temporary)
            .prefix("setsid")
            .start();
    run.awaitOut("(\\d+\n){6}");
    List<ProcessHandle> processes =
        run.out().lines().map(pid -> ProcessHandle.of(Long.parseLong(pid)).orElseThrow()).toList();
    try {
      assertThat(temporary).isNotEmptyDirectory();
      rig.command("bash", "-c", "kill -KILL -- -" + run.pid()).succeed();

      await()
          .atMost(Duration.ofSeconds(30))
          .untilAsserted(() -> assertThat(temporary).isEmptyDirectory());
      assertThat(processes).noneMatch(Leftovers::isRunning);
    } finally {
      processes.forEach(ProcessHandle::destroyForcibly);
    }
  }

  private Launch shell(int ranks, String script, String... flags) {
    return rig.tutti("run", "-n", "" + ranks, "--embedded")
        .args(flags)
        .args("--", "sh", "-c", script);
  }

  private static boolean isSuspended(long pid) throws IOException {
    return Files.readString(Path.of("/proc/" + pid + "/stat")).contains(") T ");
  }
}
