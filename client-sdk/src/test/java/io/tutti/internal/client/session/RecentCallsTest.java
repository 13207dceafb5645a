package io.tutti.internal.client.session;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.DType;
import io.tutti.Receipt;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Blocks;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.spi.Span;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class RecentCallsTest {
  private static final Buffer[] BUFFERS = {buffer(), buffer()};
  private static final Blocks BLOCKS = new Blocks(1, 2);

  private record Prepared(Call call) implements PreparedCall {
    @Override
    public Receipt run(long timeoutNanos) {
      throw new AssertionError("preparing runs nothing");
    }

    @Override
    public CompletableFuture<Receipt> submit(long timeoutNanos) {
      throw new AssertionError("preparing starts nothing");
    }
  }

  private final List<Call> prepared = new ArrayList<>();
  private final RecentCalls recent =
      new RecentCalls(
          call -> {
            prepared.add(call);
            return new Prepared(call);
          });

  @Test
  void anEqualCallIsPreparedOnce() {
    assertThat(recent.get(call(new Random(1)))).isSameAs(recent.get(call(new Random(1))));
    assertThat(prepared).hasSize(1);
  }

  /** As in a halo exchange on arrays that take turns. A few may share a slot by chance. */
  @Test
  void callsThatDifferOnlyInTheBufferOfBothSidesAreKeptApart() {
    List<Call> calls =
        Stream.generate(RecentCallsTest::buffer)
            .limit(32)
            .map(
                both ->
                    Call.sendRecv(
                        new Span(both, DType.INT8, 0, 8),
                        1,
                        new Span(both, DType.INT8, 8, 8),
                        1,
                        0))
            .toList();
    calls.forEach(recent::get);
    prepared.clear();
    calls.forEach(recent::get);
    assertThat(prepared).hasSizeLessThan(calls.size());
  }

  @Test
  void neverRunsOneCallForAnother() {
    Random random = new Random(2);
    for (int time = 0; time < 200_000; time++) {
      Call call = call(random);
      assertThat(recent.get(call)).isEqualTo(new Prepared(call));
    }
  }

  /** Each part has few values, so that many calls differ in only one. */
  private static Call call(Random random) {
    return new Call(
        random.nextBoolean() ? Kind.REDUCE : Kind.ALL_REDUCE,
        span(random),
        span(random),
        random.nextBoolean() ? ReduceOp.SUM : ReduceOp.MAX,
        random.nextInt(2),
        random.nextInt(2),
        random.nextBoolean() ? null : BLOCKS,
        random.nextBoolean() ? null : BLOCKS);
  }

  private static Span span(Random random) {
    DType type = random.nextBoolean() ? DType.INT32 : DType.FLOAT32;
    return random.nextBoolean()
        ? null
        : new Span(BUFFERS[random.nextInt(2)], type, 31L * random.nextInt(2), random.nextInt(2));
  }

  @SuppressWarnings("ReferenceEquality")
  private static Buffer buffer() {
    return (Buffer)
        Proxy.newProxyInstance(
            Buffer.class.getClassLoader(),
            new Class<?>[] {Buffer.class},
            (self, method, arguments) ->
                switch (method.getName()) {
                  case "equals" -> self == arguments[0];
                  case "hashCode" -> System.identityHashCode(self);
                  default -> "buffer";
                });
  }
}
