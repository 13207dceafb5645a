package io.tutti.internal.worker.group;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.DType;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallerMemory;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.spi.Span;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class LastCallsTest {
  private static final Fingerprint BARRIER =
      Fingerprint.of(new Call(Kind.BARRIER, null, null, null, 0, 0));

  private final LastCalls calls = new LastCalls();

  @Test
  void runsAreCountedAndOtherGroupsNamed() {
    assertThat(calls.describe("world")).isEqualTo("none");
    LongStream.rangeClosed(1, 3).forEach(number -> add("world", BARRIER, 0, number));
    add("world", receive(Call.ANY), Call.ANY, 0);
    add("world", receive(2), 7, 0);
    add("world", receive(2), 7, 0);
    add("halo", BARRIER, 0, 1);

    assertThat(calls.describe("world"))
        .isEqualTo(
            "#1-3 barrier(), recv(INT32 x 4, from any rank, any tag), recv(INT32 x 4, from rank 2, tag 7) 2 times, #1 barrier() in group halo");
  }

  @Test
  void onlyTheLatestAreKept() {
    IntStream.range(0, 100).forEach(tag -> add("world", receive(1), tag, 0));
    assertThat(calls.describe("world"))
        .startsWith("..., recv(INT32 x 4, from rank 1, tag 92)")
        .endsWith("tag 99)");
  }

  private void add(String group, Fingerprint call, int tag, long number) {
    calls.add(group, call.signature(), call.extent(), tag, number);
  }

  private static Fingerprint receive(int from) {
    Span span = new Span(CallerMemory.ofArray(new int[4]), DType.INT32, 0, 4);
    return Fingerprint.ofMessage(new Call(Kind.RECV, null, span, null, from, 0));
  }
}
