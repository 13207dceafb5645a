package io.tutti.internal.wire;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.proto.CallSpec;
import io.tutti.internal.spi.Kind;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The rules that both ends of a rank's stream rely on. */
final class WireTest {
  @Test
  void theProtocolNumbersEnumsAsJavaDoes() {
    for (Kind kind : Kind.values()) {
      assertThat(CallSpec.Kind.valueOf("KIND_" + kind).getNumber()).isEqualTo(kind.ordinal());
    }
    for (DType type : DType.values()) {
      assertThat(CallSpec.Type.valueOf("TYPE_" + type).getNumber()).isEqualTo(type.ordinal());
    }
    for (ReduceOp op : ReduceOp.values()) {
      assertThat(CallSpec.Reduction.valueOf("REDUCTION_" + op).getNumber()).isEqualTo(op.ordinal());
    }
  }

  @Test
  void oneSideAloneTakesACommand() {
    Lane lane = new Lane(ByteBuffer.allocateDirect(Lane.BYTES));
    assertThat(lane.post(7, 1, new byte[Lane.MOST_COMMAND_BYTES])).isFalse();
    assertThat(lane.take(6)).isFalse();
    assertThat(lane.take(7)).isTrue();
    assertThat(lane.take(7)).isFalse();
    assertThat(lane.command()).hasSize(Lane.MOST_COMMAND_BYTES);
  }

  @ParameterizedTest
  @ValueSource(longs = {100, 1000, 9900, 10_000, 30_000})
  void aPauseWithinTheLimitDoesNoHarmThoughItStartsJustBeforeAPing(long limitMillis) {
    Duration limit = Duration.ofMillis(limitMillis);
    for (long tick : new long[] {Pulse.TICK_MILLIS, Pulse.tickMillis(limit)}) {
      long pingTicks = ticksUntil(Pulse.Verdict.PING, limit, tick);
      assertThat(ticksUntil(Pulse.Verdict.GIVE_UP, limit, tick))
          .isEqualTo(limitMillis / tick + pingTicks + 1);
      assertThat(pingTicks * tick).isLessThanOrEqualTo(1000);
    }
  }

  private static long ticksUntil(Pulse.Verdict wanted, Duration limit, long tick) {
    Pulse pulse = new Pulse();
    return 1 + Stream.generate(() -> pulse.tick(limit, tick)).takeWhile(it -> it != wanted).count();
  }
}
