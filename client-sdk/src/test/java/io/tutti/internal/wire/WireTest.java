package io.tutti.internal.wire;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.DType;
import io.tutti.Receipt;
import io.tutti.ReduceOp;
import io.tutti.internal.proto.CallSpec;
import io.tutti.internal.spi.Kind;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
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
  void aFullLaneKeepsItsCommandsAndAnswersApart() {
    Lane lane = new Lane(ByteBuffer.allocateDirect(Lane.BYTES));
    byte[][] commands = new byte[Lane.SLOTS][Lane.MOST_COMMAND_BYTES];
    for (int slot = 0; slot < Lane.SLOTS; slot++) {
      Arrays.fill(commands[slot], (byte) slot);
      var post = new Lane.Post(100 + slot, 7, slot, true, Lane.MOST_COMMAND_BYTES);
      assertThat(lane.post(slot + 1, post, commands[slot])).isFalse();
      assertThat(lane.answer(post, new Receipt(1, slot, 2))).isFalse();
    }
    for (int slot = 0; slot < Lane.SLOTS; slot++) {
      Lane.Post post = lane.posted(slot + 1);
      assertThat(post).isEqualTo(new Lane.Post(100 + slot, 7, slot, true, commands[slot].length));
      assertThat(lane.command(post)).isEqualTo(commands[slot]);
      assertThat(lane.isAnswered(post)).isTrue();
      assertThat(lane.receipt(post)).isEqualTo(new Receipt(1, slot, 2));
    }
    assertThat(lane.posted(Lane.SLOTS + 1)).isNull();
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
