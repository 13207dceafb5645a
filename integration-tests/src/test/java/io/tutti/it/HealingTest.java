package io.tutti.it;

import static io.tutti.it.faults.Puppet.expect;
import static io.tutti.it.faults.Puppet.join;
import static io.tutti.it.faults.Puppet.keepSumming;
import static io.tutti.it.faults.Puppet.succeed;
import static io.tutti.it.faults.Puppet.tell;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.tutti.it.faults.Puppet;
import io.tutti.it.faults.PuppetMain;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Launch;
import io.tutti.it.harness.Project;
import io.tutti.it.harness.Rig;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Ranks that are replaced in place. Each test tells a story, to share processes. */
final class HealingTest {
  private static final String EXAMPLE = "client-sdk/examples/HealWhileTraining.java";
  private static final Pattern RESULT = Pattern.compile("accuracy 0\\.8\\d+, weights \\w+");

  /** What an undisturbed run of the example prints, once a test has asked. */
  private static String undisturbed;

  @RegisterExtension final Rig rig = new Rig();

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void rankZeroIsKilledAndAnotherFreezesWhileTheCoordinatorRestarts(boolean embedded) {
    Child coordinator =
        rig.coordinator("--liveness-timeout", "6s", "--state", "file:" + rig.folder());
    rig.daemons(coordinator, embedded ? 0 : 2);
    List<Puppet> all =
        Puppet.start(
            5, embedded ? Puppet.embedded(rig, coordinator) : Puppet.client(rig, coordinator));
    List<Puppet> first = all.subList(0, 3);
    join(first, "story");
    succeed(first, "keep 7");
    assertThat(all.get(3).ask("replace story 0 3"))
        .contains("still running", "process " + all.get(0).process().pid());

    keepSumming(first, 100_000);
    all.get(0).process().kill();
    expect(all.subList(1, 3), "failed [0]");
    all.get(3).tell("replace story 0 3");
    all.get(1).tell("replacements 1");
    expect(all.subList(1, 2), "ok");
    all.get(1).tell("restore");
    coordinator.restart();
    all.get(2).tell("restore");
    List<Puppet> second = List.of(all.get(3), all.get(1), all.get(2));
    expect(second, "ok [0, 1, 2]");
    all.get(3).ask("keep 0");
    succeed(second, "share 1 7");
    succeed(second, "whoami");
    assertThat(second)
        .map(each -> each.process().out().contains("a replacement: true"))
        .containsExactly(true, false, false);

    keepSumming(second, 1000);
    all.get(1).process().pause();
    List<Puppet> survivors = List.of(all.get(3), all.get(2));
    expect(survivors, "failed [1]");
    tell(survivors, "restore");
    await()
        .atMost(Duration.ofMinutes(1))
        .until(() -> all.get(4).ask("replace story 1 3").startsWith("ok"));
    expect(survivors, "ok [0, 1, 2]");
    List<Puppet> third = List.of(all.get(3), all.get(4), all.get(2));
    tell(third, "repeat 1000 200");
    all.get(1).process().resume();
    assertThat(all.get(1).outcome()).startsWith("failed");
    assertThat(all.get(1).ask("restore")).startsWith("failed [1]");
    expect(third, "ok");
    succeed(third, "sum 100000");
  }

  @Test
  void underRankZerosCoordinatorARestoreTimesOutAndTheShrunkenJobIsRestoredLater() {
    Launch launch =
        rig.java25(PuppetMain.class)
            .env("MASTER_ADDR", "127.0.0.1")
            .env("MASTER_PORT", Integer.toString(Rig.freePort()));
    List<Puppet> all = Puppet.start(3, launch);
    join(all.subList(0, 2), "story");
    all.get(1).process().kill();
    Puppet survivor = all.getFirst();

    assertThat(survivor.ask("sum 1")).startsWith("failed [1]");
    survivor.ask("timeout 1500");
    assertThat(survivor.ask("restore")).startsWith("missing [1]");
    survivor.ask("timeout 60000");
    assertThat(survivor.ask("shrink")).isEqualTo("ok [0]");
    assertThat(all.get(2).ask("replace story 0 2")).contains("rank 0 cannot be replaced");
    all.get(2).tell("replace story 1 2");
    assertThat(survivor.ask("replacements 1")).isEqualTo("ok [0]");
    assertThat(survivor.ask("restore")).isEqualTo("ok [0, 1]");
    succeed(List.of(survivor, all.get(2)), "sum 100000");
  }

  @Test
  @Timeout(400)
  void theExampleEndsWithTheSameWeightsWhoeverIsKilled() {
    Random random = new Random(Long.getLong("tutti.seed", 17));
    String[] deaths = {
      "0@" + random.nextInt(1250), random.nextInt(1, 3) + "@" + random.nextInt(1250)
    };

    Child run = example("-n", "3", "--job", "healed", "--max-restarts", "2").args(deaths).succeed();

    assertThat(result(run)).isEqualTo(undisturbed());
    assertThat(run.err())
        .contains(
            "job healed",
            "rank 0 failed with exit code 137; starting a replacement",
            "2 of at most 2");
  }

  @Test
  @Timeout(400)
  void theExampleEndsWithTheSameWeightsAfterEachWorkerIsRestarted() {
    Daemons daemons = rig.daemons(2, "--drain-timeout", "100s");
    Child run =
        example(
                "-n",
                "3",
                "--coordinator",
                daemons.address(),
                "--job",
                "moving",
                "--max-restarts",
                "20")
            .start();
    run.awaitOut("training from step 0");

    // The job is short, so it is held until it has been told.
    List<ProcessHandle> ranks =
        run.descendants().stream()
            .filter(each -> each.info().commandLine().orElse("").contains("java"))
            .toList();
    signal("STOP", ranks.getFirst());
    rig.tutti("drain", "w0", "--coordinator", daemons.address()).succeed();
    daemons.worker(0).terminate();
    await().atMost(Duration.ofMinutes(1)).until(() -> rig.status(daemons).contains("draining"));
    signal("CONT", ranks.getFirst());
    for (int index = 0; index < 2; index++) {
      assertThat(daemons.worker(index).exitCode()).isZero();
      if (index == 0) {
        daemons.worker(1).terminate();
      }
      rig.worker(daemons.coordinator(), "w" + index).start();
    }

    assertThat(run.exitCode()).as(run::report).isZero();
    assertThat(result(run)).isEqualTo(undisturbed());
    assertThat(run.err())
        .contains(
            "rank 0 failed with exit code 75",
            "rank 1 failed with exit code 75",
            "rank 2 failed with exit code 75");
    assertThat(rig.status(daemons)).containsPattern("moving +0 +finished").doesNotContain("lost");
  }

  @Test
  void restartsAreCountedOverAllRanksAndOnlyTheLastCopiesDecide() {
    String failsAtFirst =
        "echo \"$RANK is ${TUTTI_REPLACEMENT:-new}\"; test -n \"$TUTTI_REPLACEMENT\"";
    Function<String, Launch> run =
        restarts ->
            rig.tutti(
                "run",
                "-n",
                "2",
                "--embedded",
                "--max-restarts",
                restarts,
                "--",
                "sh",
                "-c",
                failsAtFirst);

    assertThat(run.apply("2").env("TUTTI_REPLACEMENT", "true").succeed().out().lines())
        .containsExactlyInAnyOrder("0 is new", "1 is new", "0 is true", "1 is true");
    Child spent = run.apply("1").run();
    assertThat(spent.exitCode()).isOne();
    assertThat(spent.err()).contains("--max-restarts is used up");
  }

  @Test
  void aRankThatFailsBeforeAnyHasJoinedIsStartedAgain() {
    Path program =
        rig.write(
            "Late.java",
            """
        public class Late {
          public static void main(String[] args) {
            if (System.getenv("TUTTI_REPLACEMENT") == null) System.exit(3);
            try (var world = io.tutti.Tutti.init()) { System.out.println(world.isReplacement()); }
          }
        }
        """);
    assertThat(
            rig.tutti("run", "-n", "1", "--max-restarts", "1", program.toString()).succeed().out())
        .isEqualTo("false\n");
  }

  private void signal(String name, ProcessHandle process) {
    rig.command("bash", "-c", "kill -" + name + " " + process.pid()).succeed();
  }

  private Launch example(String... flags) {
    return rig.tutti("run")
        .args(flags)
        .args(EXAMPLE, Project.fashionMnist().toString())
        .optimized();
  }

  private String undisturbed() {
    if (undisturbed == null) {
      undisturbed = result(example("-n", "3", "--embedded").succeed());
    }
    return undisturbed;
  }

  private static String result(Child run) {
    return RESULT
        .matcher(run.out())
        .results()
        .findFirst()
        .orElseThrow(() -> new AssertionError(run.report()))
        .group();
  }
}
