package io.tutti.internal.worker.engine;

import static io.tutti.internal.worker.engine.Ensemble.allReduce;
import static io.tutti.internal.worker.engine.Ensemble.broadcast;
import static io.tutti.internal.worker.engine.Ensemble.distinct;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.engine.Ensemble.Member;
import io.tutti.internal.worker.link.transport.Medium;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class CallerMemoryTest {
  private static final int MARGIN = 3;

  @ParameterizedTest
  @EnumSource(Medium.class)
  void anArrayAndABufferMatchATensorAtEverySizeAndTouchOnlyTheirRanges(Medium medium)
      throws IOException {
    // One segment among three ranks is 196,608 elements.
    int[] counts = {0, 1, 5, 1024, 1025, 16_384, 16_385, 24_577, 196_608, 196_609, 1_200_003, 5};
    try (Ensemble three = new Ensemble(3, medium)) {
      three.each(
          member -> {
            for (int count : counts) {
              int[] values = ramp(count, member.rank() + 1);
              Buffer buffer =
                  switch (member.rank()) {
                    case 0 -> CallerMemory.ofArray(new int[values.length]);
                    case 1 -> member.ints(values.length, 0).buffer();
                    default -> CallerMemory.of(ByteBuffer.allocateDirect(4 * values.length));
                  };
              Span span = new Span(buffer, DType.INT32, 4 * MARGIN, count);
              buffer.writeArray(0, values, 0, values.length);
              member.run(allReduce(span));
              member.run(new Call(Kind.REDUCE, null, span, ReduceOp.SUM, 0, 0));
              member.run(broadcast(span, 0));
              buffer.readArray(0, values, 0, values.length);
              assertThat(Arrays.mismatch(values, ramp(count, 18))).as("of %d", count).isNegative();
            }
          });
    }
  }

  @ParameterizedTest
  @EnumSource(Medium.class)
  void booleansFoldThoughNoSegmentShowsThem(Medium medium) throws IOException {
    try (Ensemble two = new Ensemble(2, medium)) {
      two.each(
          member -> {
            for (int count : new int[] {3, 700_001}) {
              boolean[] flags = new boolean[count];
              for (int index = 0; index < count; index++) {
                flags[index] = index % (2 + member.rank()) == 0;
              }
              Span span = new Span(CallerMemory.ofArray(flags), DType.BOOL, 0, count);
              member.run(new Call(Kind.ALL_REDUCE, null, span, ReduceOp.BAND, 0, 0));
              assertThat(IntStream.range(0, count).allMatch(at -> flags[at] == (at % 6 == 0)))
                  .isTrue();
            }
          });
    }
  }

  @Test
  void aLargeArrayTakesNoMemoryOfTheWorkerAndIsNotRetained() throws IOException {
    try (Ensemble two = new Ensemble(2, Medium.SHARED_MEMORY)) {
      List<WeakReference<int[]>> arrays = new CopyOnWriteArrayList<>();
      two.each(
          member -> {
            int[] values = new int[1 << 23];
            arrays.add(new WeakReference<>(values));
            Span span = new Span(CallerMemory.ofArray(values), DType.INT32, 0, values.length);
            member.run(allReduce(span));
            member.submit(broadcast(span, 0)).join();
            member.run(member.rank() == 0 ? Ensemble.send(span, 1, 0) : Ensemble.recv(span, 0, 0));
          });
      assertThat(two.engines.getFirst().metrics().getMemoryBytesOrThrow("cpu")).isZero();
      await()
          .until(
              () -> {
                System.gc();
                return arrays.stream().allMatch(array -> array.refersTo(null));
              });
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {16, 1 << 20})
  void aViewThatOutlivesItsTensorShowsAndChangesNoOther(int count) throws IOException {
    try (Ensemble one = new Ensemble(1, Medium.LOCAL)) {
      Member member = one.rank(0);
      Span first = member.ints(count, 7);
      IntBuffer stale = first.buffer().view(0, 4 * count).asIntBuffer();
      assertThat(stale.get(count - 1)).isEqualTo(7);
      first.buffer().close();
      System.gc();

      Span second = member.ints(count, 8);
      assertThat(stale.get(0)).isNotEqualTo(8);
      stale.put(new int[count]);
      assertThat(distinct(second)).containsExactly(8);
      member.backend().close();
      assertThat(stale.put(0, 9).get(0)).isEqualTo(9);
    }
  }

  /** Returns multiples of the step, between margins of -1. */
  private static int[] ramp(int count, int step) {
    return IntStream.range(-MARGIN, count + MARGIN)
        .map(index -> index < 0 || index >= count ? -1 : index * step)
        .toArray();
  }
}
