package io.tutti.it.commands;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.it.harness.Child;
import io.tutti.it.harness.Rig;
import java.nio.file.Path;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Ranks that end without closing their world group. */
final class ExitTest {
  /** Rank 1 asks for what rank 0 sent only once that process has ended, in the way named. */
  private static final String PROGRAM =
      """
      import io.tutti.*;

      void main(String[] arguments) {
        Group world = Tutti.init();
        long[] pid = {ProcessHandle.current().pid()};
        world.broadcast(ArrayRange.of(pid), 0);
        int[] value = {world.rank() == 0 ? 42 : 0};
        Runnable broadcast = () -> world.broadcast(ArrayRange.of(value), 0);
        if (world.rank() == 1) {
          try {
            world.barrier();
            ProcessHandle.of(pid[0]).ifPresent(sender -> sender.onExit().join());
            broadcast.run();
            IO.println("got " + value[0]);
          } catch (RankFailedException e) {
            IO.println("lost " + e.failedRanks());
          }
          return;
        }
        world.barrier();
        if (arguments[0].equals("hook")) {
          Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            // A store's round trips leave Tutti's own hook time to close the group, if it would.
            for (int trip = 0; trip < 20; trip++) {
              world.store().add("trips", 1);
            }
            broadcast.run();
          }));
        } else {
          broadcast.run();
          if (arguments[0].equals("throw")) {
            throw new IllegalStateException("bad batch");
          }
          System.exit(0);
        }
      }
      """;

  @RegisterExtension final Rig rig = new Rig();

  @ParameterizedTest
  @CsvSource({"false, hook, got 42", "true, exit, got 42", "true, throw, lost [0]"})
  void aNormalExitDeliversAndAnExceptionIsADeath(boolean embedded, String how, String heard) {
    Path program = rig.write("Leave.java", PROGRAM);

    Child run =
        rig.tutti("run", "-n", "2", "--keep-going", "--embedded=" + embedded, "" + program, how)
            .run();

    assertThat(run.out()).isEqualTo(heard + "\n");
    assertThat(run.exitCode()).isEqualTo(how.equals("throw") ? 1 : 0);
  }
}
