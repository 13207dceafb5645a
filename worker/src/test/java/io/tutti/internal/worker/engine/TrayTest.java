package io.tutti.internal.worker.engine;

import static io.tutti.internal.worker.engine.Ensemble.allReduce;
import static io.tutti.internal.worker.engine.Ensemble.broadcast;
import static io.tutti.internal.worker.engine.Ensemble.distinct;
import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.link.Medium;
import java.io.IOException;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Allreduces on one host, whose pieces go on their links' trays. */
class TrayTest {
  /** Around the ring's limit, an answer's block, one segment and two. */
  private static final int[] COUNTS = {
    1025, 16_384, 16_385, 34_815, 131_071, 131_072, 131_073, 262_145, 1_000_003
  };

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void everySizeIsRightWhoeverHoldsTheTrays(int size) throws IOException {
    int sum = size * (size + 1) / 2;
    try (Ensemble all = new Ensemble(size, Medium.SHARED_MEMORY)) {
      all.each(
          member -> {
            Span small = member.ints(100, 0);
            for (int count : COUNTS) {
              Span span = member.ints(count, 0);
              for (int holder = 0; holder < 3; holder++) {
                span.buffer().writeArray(0, ramp(count, member.rank() + 1), 0, count);
                // Two frames one way leave both trays with their receiver.
                for (int frame = 0; holder < 2 && frame < 2; frame++) {
                  member.run(broadcast(small, 1 - holder));
                }
                member.run(allReduce(span));
                int[] values = new int[count];
                span.buffer().readArray(0, values, 0, count);
                assertThat(Arrays.mismatch(values, ramp(count, sum)))
                    .as("of %d", count)
                    .isNegative();
              }
            }
          });
    }
  }

  @Test
  void anArrayIsRightBesideSendsThatTakeTheTrays() throws IOException {
    try (Ensemble two = new Ensemble(2, Medium.SHARED_MEMORY)) {
      two.each(
          member -> {
            int other = 1 - member.rank();
            Span sent = member.ints(1000, member.rank() + 7);
            Span received = member.ints(1000, 0);
            var chatter =
                CompletableFuture.runAsync(
                    () -> {
                      for (int time = 0; time < 2000; time++) {
                        member.run(Ensemble.send(sent, other, 0));
                        member.run(Ensemble.recv(received, other, 0));
                        assertThat(distinct(received)).containsExactly(other + 7);
                      }
                    },
                    Ensemble::newThread);
            for (int time = 0; time < 10 * COUNTS.length; time++) {
              int count = COUNTS[time % COUNTS.length];
              int[] values = ramp(count, member.rank() + 1);
              member
                  .group()
                  .tryAllReduce(values, 0, count, DType.INT32, ReduceOp.SUM, Ensemble.TIMEOUT);
              assertThat(Arrays.mismatch(values, ramp(count, 3))).as("of %d", count).isNegative();
            }
            chatter.join();
          });
    }
  }

  private static int[] ramp(int count, int step) {
    return IntStream.range(0, count).map(index -> index * step).toArray();
  }
}
