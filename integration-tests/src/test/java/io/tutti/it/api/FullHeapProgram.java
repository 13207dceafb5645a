package io.tutti.it.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import io.tutti.Cluster;
import io.tutti.Codec;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.ObjectChannel;
import io.tutti.RankFailedException;
import io.tutti.Tutti;
import java.time.Duration;
import java.util.List;
import java.util.function.BiConsumer;

/** Rank 1 sends an object of over half the heap, so rank 0, in the same JVM, has no room for it. */
final class FullHeapProgram {
  static final String HEAP = "-Xmx128m -Xmn16m";

  private static final byte[] LARGE = new byte[68 << 20];
  private static final byte[] SMALL = new byte[1];

  private FullHeapProgram() {}

  public static void main(String[] args) {
    List<BiConsumer<ObjectChannel<byte[]>, Boolean>> calls =
        List.of(
            (objects, sends) -> {
              if (sends) {
                objects.send(LARGE, 0, 0);
              } else {
                objects.recv(1, 0);
              }
            },
            (objects, sends) -> objects.broadcast(LARGE, 1),
            (objects, sends) -> objects.gather(sends ? LARGE : SMALL, 0),
            (objects, sends) -> objects.scatter(List.of(LARGE, SMALL), 1));
    try (Cluster cluster = Tutti.local(1);
        Job job = cluster.createJob("full", 2)) {
      for (var call : calls) {
        job.run(world -> check(world, call));
      }
    }
  }

  private static void check(Group world, BiConsumer<ObjectChannel<byte[]>, Boolean> call) {
    try (Group group = world.withTimeout(Duration.ofSeconds(20)).duplicate()) {
      ObjectChannel<byte[]> objects = group.objects(Codec.bytes());
      if (world.rank() == 0) {
        assertThatExceptionOfType(OutOfMemoryError.class)
            .isThrownBy(() -> call.accept(objects, false));
      } else {
        assertThatExceptionOfType(RankFailedException.class)
            .isThrownBy(
                () -> {
                  call.accept(objects, true);
                  group.barrier();
                })
            .withMessageContaining("OutOfMemoryError")
            .satisfies(e -> assertThat(e.failedRanks()).containsExactly(0));
      }
      world.barrier();
    }
  }
}
