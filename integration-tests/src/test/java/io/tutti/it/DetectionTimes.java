package io.tutti.it;

import static io.tutti.DType.INT32;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.Cluster;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Op;
import io.tutti.ReduceOp;
import io.tutti.Tutti;
import io.tutti.TuttiException;
import io.tutti.it.faults.Sums;
import io.tutti.it.harness.Child;
import io.tutti.it.harness.Daemons;
import io.tutti.it.harness.Rig;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Prints how long after each fault rank 0's waiting call fails. It measures and is no test, so it
 * runs only when named: {@code -Dtest=DetectionTimes}.
 */
final class DetectionTimes {
  private static final int RUNS = 3;

  @RegisterExtension final Rig rig = new Rig().optimize();

  private Cluster cluster;
  private int jobs;

  @ParameterizedTest
  @ValueSource(strings = {"auto", "tcp"})
  void measure(String transport) {
    Child coordinator = rig.coordinator("--liveness-timeout", "3s");
    Daemons daemons = rig.daemons(coordinator, 1, "--transport", transport);
    Child[] victim = {rig.worker(coordinator, "w1", "--transport", transport).start().awaitReady()};
    Runnable replace = () -> victim[0].restart();
    Runnable nothing = () -> {};
    System.out.println("--transport " + transport + ": median and greatest of " + RUNS);
    try (Cluster connected = Tutti.connect(daemons.address())) {
      cluster = connected;
      time(
          "counts differ",
          world -> sum(world, 1),
          world -> {
            var _ = sum(world, 2);
          },
          nothing);
      time(
          "each names the other as root",
          DetectionTimes::listen,
          world -> {
            var _ = listen(world);
          },
          nothing);
      time("abort", world -> sum(world, 1), world -> world.abort(new Exception("stop")), nothing);
      time("close", world -> sum(world, 1), Group::close, nothing);
      time(
          "absence, timeout 1 s",
          world -> sum(world.withTimeout(Duration.ofSeconds(1)), 1),
          _ -> {},
          nothing);
      time(
          "kill -9 of the worker",
          world -> sum(world, 1),
          _ -> ProcessHandle.of(victim[0].pid()).orElseThrow().destroyForcibly(),
          replace);
      time("freeze, liveness 3 s", world -> sum(world, 1), _ -> victim[0].pause(), replace);
    }
  }

  private void time(
      String name,
      Function<Group, CompletableFuture<?>> call,
      Consumer<Group> fault,
      Runnable repair) {
    long[] millis = new long[RUNS];
    for (int run = 0; run < RUNS; run++) {
      try (Job job = cluster.createJob("timed-" + ++jobs, 2)) {
        job.run(world -> Sums.check(world, 1, 0));
        long start = System.nanoTime();
        CompletableFuture<?> waiting = call.apply(job.rank(0));
        fault.accept(job.rank(1));
        assertThatThrownBy(waiting::join).hasCauseInstanceOf(TuttiException.class);
        millis[run] = Duration.ofNanos(System.nanoTime() - start).toMillis();
        job.rank(0).abort(new Exception("measured"));
        repair.run();
      }
    }
    Arrays.sort(millis);
    System.out.printf("%-30s %5d ms %5d ms%n", name, millis[RUNS / 2], millis[RUNS - 1]);
  }

  private static CompletableFuture<?> sum(Group world, int count) {
    return world.submit(Op.allReduce(world.allocate(INT32, count), ReduceOp.SUM));
  }

  private static CompletableFuture<?> listen(Group world) {
    return world.submit(Op.broadcast(world.allocate(INT32, 1), 1 - world.rank()));
  }
}
