package io.tutti.internal.worker.engine;

import static io.tutti.internal.worker.engine.Ensemble.allReduce;
import static io.tutti.internal.worker.engine.Ensemble.distinct;
import static io.tutti.internal.worker.engine.Ensemble.recv;
import static io.tutti.internal.worker.engine.Ensemble.send;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tutti.MismatchException;
import io.tutti.internal.spi.Shapes;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.engine.Ensemble.Member;
import io.tutti.internal.worker.link.transport.Medium;
import java.io.IOException;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ShapesTest {
  @ParameterizedTest
  @EnumSource(Medium.class)
  void aFlatTensorMatchesAnyShapeButTwoShapesMustAgree(Medium medium) throws IOException {
    for (int rows : new int[] {2, 20_000}) {
      try (Ensemble three = new Ensemble(3, medium)) {
        three.each(
            member -> {
              Span span = member.rank() == 0 ? tensor(member, 3L * rows) : tensor(member, rows, 3);
              member.run(allReduce(span));
              assertThat(distinct(span)).containsExactly(3);
            });
        three.each(
            member -> {
              long[][] shapes = {{3L * rows}, {rows, 3}, {3, rows}};
              assertThatThrownBy(() -> member.run(allReduce(tensor(member, shapes[member.rank()]))))
                  .isInstanceOf(MismatchException.class)
                  .hasMessageContainingAll("[" + rows + ", 3]", "[3, " + rows + "]");
            });
      }
    }
  }

  @Test
  void shapesThatMeetOnlyThroughFlatRanksMustAgreeToo() throws IOException {
    // So many ranks sum by a tree, in which the last two of four have different parents.
    try (Ensemble many = new Ensemble(32, Medium.LOCAL)) {
      many.each(
          member -> {
            Span span =
                switch (member.rank()) {
                  case 15 -> tensor(member, 2, 3, 4);
                  case 31 -> tensor(member, 2, 4, 3);
                  default -> tensor(member, 24);
                };
            assertThatThrownBy(() -> member.run(allReduce(span)))
                .isInstanceOf(MismatchException.class);
          });
    }
  }

  @Test
  void aMessageKeepsItsShapeUnlessItsReceiveIsFlatOrLonger() throws IOException {
    try (Ensemble two = new Ensemble(2, Medium.SHARED_MEMORY)) {
      Member receiver = two.rank(1);
      for (int message = 0; message < 4; message++) {
        two.rank(0).run(send(tensor(two.rank(0), 2, 3), 1, 0));
      }
      for (long[] shape : new long[][] {{2, 3}, {6}, {5, 3}}) {
        assertThat(receiver.run(recv(tensor(receiver, shape), 0, 0)).count()).isEqualTo(6);
      }
      assertThatThrownBy(() -> receiver.run(recv(tensor(receiver, 3, 2), 0, 0)))
          .isInstanceOf(MismatchException.class)
          .hasMessageContainingAll("[2, 3]", "[3, 2]");
    }
  }

  private static Span tensor(Member member, long... shape) {
    int count = (int) Arrays.stream(shape).reduce(1, Math::multiplyExact);
    return member.ints(count, 1).withShape(Shapes.digest(shape));
  }
}
