package io.tutti.it.api;

import static io.tutti.ReduceOp.MAX;
import static io.tutti.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.Codec;
import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.MismatchException;
import io.tutti.ObjectChannel;
import io.tutti.Op;
import io.tutti.OperationTimeoutException;
import io.tutti.Uneven;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;

/** A mismatch or a timeout shows the program's own calls, and where the ranks' histories part. */
final class HistoriesTest extends OnBothClusters {
  @Test
  void aMismatchShowsWhatCameBefore() {
    run(
        2,
        world -> {
          for (int round = 0; round < 3; round++) {
            world.allReduce(new int[4], SUM);
          }
          assertThatThrownBy(() -> world.allReduce(new int[5 + world.rank()], SUM))
              .hasMessageContaining("part at collective 4")
              .hasMessageContaining(
                  "The last calls of rank %s: #1-3 allReduce(INT32 x 4, SUM)", world.rank());
        });
  }

  @Test
  void aTimeoutShowsWhatTheLateRankCalledInstead() {
    try (Job job = job(2)) {
      List<Group> others = job.map(world -> world.duplicate("halo"));
      job.run(Group::barrier);
      var _ = others.get(1).submit(Op.recv(job.rank(1).allocate(DType.INT8, 2), 0, 9));
      others.get(1).probe(0, 0);

      assertThatThrownBy(() -> job.rank(0).withTimeout(Duration.ofMillis(300)).barrier())
          .isInstanceOf(OperationTimeoutException.class)
          .hasMessageContainingAll(
              "part at collective 2",
              "The last calls of rank 0: #1-2 barrier()",
              "The last calls of rank 1: #1 barrier(), recv(INT8 x 2, from rank 0, tag 9) in group halo");
    }
  }

  @Test
  void callsOnObjectsAndCountsGoByTheirOwnNames() {
    expect(
        world -> texts(world).broadcast("text", 0),
        "broadcast(an object, root 0)",
        world -> world.allReduce(new long[4], MAX),
        "allReduce(INT64 x 4, MAX)");
    expect(
        world -> texts(world).gather("text", 0),
        "gather(objects, root 0)",
        world -> texts(world).gather("text", 1),
        "gather(objects, root 1)");
    expect(
        world -> texts(world).allGather("text"), "allGather(objects)",
        world -> Uneven.allGather(world, world.allocate(DType.INT8, 1)),
            "Uneven.allGather(unknown counts)");
  }

  private static ObjectChannel<String> texts(Group world) {
    return world.objects(Codec.strings());
  }

  private static void expect(
      Consumer<Group> first, String firstCall, Consumer<Group> second, String secondCall) {
    run(
        2,
        world ->
            assertThatThrownBy(() -> (world.rank() == 0 ? first : second).accept(world))
                .isInstanceOf(MismatchException.class)
                .hasMessageContainingAll(
                    "rank 0 called " + firstCall, "rank 1 called " + secondCall));
  }
}
