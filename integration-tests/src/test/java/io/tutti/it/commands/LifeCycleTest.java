package io.tutti.it.commands;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.tutti.Cluster;
import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Tutti;
import io.tutti.TuttiException;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Rig;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** How services are set up, and how commands stop. */
final class LifeCycleTest {
  private static final int HELPERS = 2; // the watchdog, and the witness of signals

  @RegisterExtension final Rig rig = new Rig();

  @Test
  void variablesStandForFlagsAndFlagsWin() {
    int port = Rig.freePort();
    Child coordinator =
        rig.tutti("coordinator").env("TUTTI_LISTEN", "127.0.0.1:" + port).start().awaitReady();
    Child worker =
        rig.tutti("worker", "--name", "flag")
            .env("TUTTI_NAME", "variable")
            .env("TUTTI_COORDINATOR", coordinator.grpc())
            .env("TUTTI_MEMORY_LIMIT", " 1mib ")
            .start();

    assertThat(worker.ready("name")).isEqualTo("flag");
    assertThat(rig.folder().resolve("state/tutti/127.0.0.1-" + port)).isNotEmptyDirectory();
    try (Cluster cluster = Tutti.connect("127.0.0.1:" + port);
        Job job = cluster.createJob("greedy", 1)) {
      assertThatThrownBy(() -> job.rank(0).allocate(DType.UINT8, 2 << 20))
          .isInstanceOf(TuttiException.class)
          .hasMessageContaining("--memory-limit");
    }
    coordinator.terminate();
    assertThat(coordinator.exitCode()).isZero();
  }

  @Test
  void sigtermDrainsAWorkerAndSigintDoesNot() {
    Daemons daemons = rig.daemons(2, "--drain-timeout", "10m");
    try (Cluster cluster = Tutti.connect(daemons.address())) {
      try (Job job = cluster.createJob("finishing", 2)) {
        daemons.worker(0).terminate();
        await()
            .atMost(Duration.ofSeconds(60))
            .until(() -> rig.status(daemons).matches("(?s).*w0 +draining.*"));
        job.run(Group::barrier);
      }
      assertThat(daemons.worker(0).exitCode()).isZero();

      Job job = cluster.createJob("cut short", 1);
      daemons.worker(1).interrupt();
      assertThat(daemons.worker(1).exitCode()).isZero();
      assertThatThrownBy(() -> job.run(Group::barrier)).isInstanceOf(TuttiException.class);
    }
  }

  @Test
  void upServesUntilInterrupted() throws IOException {
    Leftovers leftovers = new Leftovers(rig);
    Child up = leftovers.start(rig.tutti("up", "--workers", "2", "--listen", "127.0.0.1:0"));
    String address = up.awaitOut("^cluster ready grpc=(\\S+) workers=2$").group(1);
    try (Cluster cluster = Tutti.connect(address);
        Job job = cluster.createJob("demo", 2)) {
      job.run(Group::barrier);
    }
    leftovers.note(up, 2);

    up.interrupt();

    assertThat(up.exitCode()).isZero();
    assertThat(up.out()).contains("coordinator ready", "ready name=w0", "ready name=w1");
    leftovers.assertNone();
  }

  @Test
  void ranksCanAgreeToStopAfterCtrlCAndNothingIsLeft() throws IOException {
    Path program =
        rig.write(
            "Agree.java",
            """
            import io.tutti.*;

            volatile int stop;

            void main() {
              sun.misc.Signal.handle(new sun.misc.Signal("INT"), signal -> stop++);
              try (Group world = Tutti.init()) {
                world.barrier();
                IO.println("busy");
                for (int[] all = {0}; all[0] == 0; world.allReduce(all, ReduceOp.MIN)) {
                  all[0] = stop;
                }
                if (world.rank() == 0) {
                  IO.println("agreed");
                  IO.readln();
                }
                world.barrier();
                IO.println("stopped together after " + stop);
              }
            }
            """);
    Leftovers leftovers = new Leftovers(rig);
    Child run = leftovers.start(rig.tutti("run", "-n", "2", "" + program).prefix("setsid"));
    run.awaitOut("busy");
    leftovers.note(run, 4 + HELPERS);

    // A terminal signals the whole process group, which setsid has made for this command alone.
    rig.command("bash", "-c", "kill -INT -- -" + run.pid()).succeed();
    run.awaitOut("agreed");
    run.awaitErr("the ranks have 30 s to end after SIGINT");
    run.send("saved");

    assertThat(run.exitCode()).isEqualTo(1);
    assertThat(run.out().lines()).filteredOn("stopped together after 1"::equals).hasSize(2);
    assertThat(run.err()).endsWith("tutti run: interrupted\n");
    leftovers.assertNone();
  }

  @Test
  void sigtermLeavesNothing() throws IOException {
    Leftovers leftovers = new Leftovers(rig);
    Child bench = leftovers.start(rig.tutti("bench"));
    bench.awaitOut("^barrier");
    leftovers.note(bench, 2);

    bench.terminate();

    assertThat(bench.exitCode()).isEqualTo(1);
    leftovers.assertNone();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void killingTheParentLeavesNothing(boolean embedded) throws IOException {
    Leftovers leftovers = new Leftovers(rig);
    Child run =
        leftovers.start(
            rig.tutti("run", "-n", "2", "--embedded=" + embedded, Programs.endless(rig)));
    run.awaitOut("busy");
    leftovers.note(run, (embedded ? 2 : 4) + HELPERS);

    run.kill();

    leftovers.awaitNone();
  }
}
