package io.tutti.internal.worker.engine;

import static io.tutti.internal.worker.engine.Ensemble.distinct;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.ReduceOp;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;

/** How much an engine does for a call, counted in its own steps. */
class WorkPerStepTest {
  @Test
  void neighboursStayOnTheShortPathWhileCreditComesBack() throws IOException {
    try (var pair = new SteppedPair()) {
      long before = generalCalls(pair);
      List<Span> edges = List.of(pair.rank(0).ints(2048, 5), pair.rank(1).ints(2048, 6));
      List<Span> halos = List.of(pair.rank(0).ints(2048, 0), pair.rank(1).ints(2048, 0));

      // Four times the credit that either has.
      for (int step = 0; step < 512; step++) {
        pair.members.forEach(it -> it.run(Ensemble.send(edges.get(it.rank()), 1 - it.rank(), 0)));
        pair.members.forEach(it -> it.run(Ensemble.recv(halos.get(it.rank()), 1 - it.rank(), 0)));
      }

      assertThat(generalCalls(pair)).isEqualTo(before);
      assertThat(distinct(halos.get(0))).containsExactly(6);
      assertThat(distinct(halos.get(1))).containsExactly(5);
    }
  }

  private static long generalCalls(SteppedPair pair) {
    return pair.first.engine.metrics().getPathsOrDefault("general", 0)
        + pair.second.engine.metrics().getPathsOrDefault("general", 0);
  }

  @Test
  void aFoldGivesUpTheLockMoreOftenUntilItHasRunForAWhile() throws IOException {
    try (var pair = new SteppedPair()) {
      int cold = stepsToReduce(pair, ReduceOp.SUM, 3);
      for (int time = 0; time < 4; time++) {
        stepsToReduce(pair, ReduceOp.SUM, 3);
      }

      assertThat(stepsToReduce(pair, ReduceOp.SUM, 3)).isLessThan(cold / 10);
      assertThat(stepsToReduce(pair, ReduceOp.MAX, 2)).isEqualTo(cold);
    }
  }

  private static int stepsToReduce(SteppedPair pair, ReduceOp op, int expected) {
    Span own = pair.rank(0).ints(1 << 18, 1);
    var root = pair.rank(0).submit(new Call(Kind.REDUCE, null, own, op, 0, 0));
    var other =
        pair.rank(1).submit(new Call(Kind.REDUCE, null, pair.rank(1).ints(1 << 18, 2), op, 0, 0));
    int steps = 0;
    for (; !root.isDone(); steps++) {
      pair.first.step();
      pair.second.step();
    }
    pair.finish(List.of(root, other));
    assertThat(distinct(own)).containsExactly(expected);
    return steps;
  }
}
