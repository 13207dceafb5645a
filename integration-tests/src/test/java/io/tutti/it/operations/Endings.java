package io.tutti.it.operations;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.tutti.Cluster;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.JoinOptions;
import io.tutti.RankFailedException;
import io.tutti.RankTask;
import io.tutti.ReduceOp;
import io.tutti.Tutti;
import io.tutti.TuttiException;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/** Jobs of two ranks that end badly, each inside try-with-resources. */
final class Endings {
  private Endings() {}

  static void mismatch(Cluster cluster, String name) {
    end(cluster, name, world -> world.allReduce(new int[1 + world.rank()], ReduceOp.SUM));
  }

  static void timeout(Cluster cluster, String name) {
    end(
        cluster,
        name,
        world -> {
          if (world.rank() == 0) {
            world.withTimeout(Duration.ofMillis(300)).barrier();
          }
        });
  }

  /** Replaces rank 1 after it has aborted and left, and finishes. */
  static void healed(Cluster cluster, String coordinator, String name) {
    try (Job job = cluster.createJob(name, 2)) {
      job.rank(1).abort(new IOException("its disk is full"));
      job.rank(1).close();
      assertThatThrownBy(() -> job.rank(0).barrier()).isInstanceOf(RankFailedException.class);
      var restored =
          CompletableFuture.runAsync(
              () -> job.rank(0).restore().barrier(), Thread.ofPlatform()::start);
      try (Group replacement =
          Tutti.init(
              JoinOptions.builder()
                  .coordinator(coordinator)
                  .job(name)
                  .rank(1)
                  .size(2)
                  .replacement(true)
                  .build())) {
        replacement.barrier();
        restored.join();
      }
    }
  }

  /** Each rank catches its exception, so only closing the group can tell of it. */
  private static void end(Cluster cluster, String name, RankTask task) {
    try (Job job = cluster.createJob(name, 2)) {
      assertThat(job.map(world -> catchThrowable(() -> task.run(world))).getFirst())
          .isInstanceOf(TuttiException.class);
    }
  }
}
