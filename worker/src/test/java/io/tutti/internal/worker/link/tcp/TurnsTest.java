package io.tutti.internal.worker.link.tcp;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import org.junit.jupiter.api.Test;

class TurnsTest {
  private final Turns turns = new Turns();
  private final Frame chunk = frame(FrameType.DATA, 256 << 10);
  private final Frame message = frame(FrameType.SHARE, 100 << 10);

  @Test
  void aChunkGivesWayOnceToAMessageThatFoundNoRoom() {
    assertThat(turns.admit(chunk, true)).isTrue();
    assertThat(turns.admit(message, false)).isFalse();
    assertThat(turns.admit(chunk, false)).isFalse();
    assertThat(turns.admit(chunk, true)).isFalse();
    assertThat(turns.admit(chunk, true)).isTrue();
  }

  @Test
  void endlessMessagesLeaveChunksTheirShare() {
    StringBuilder order = new StringBuilder();
    for (int room = 0; room < 8; room++) {
      turns.admit(message, false);
      order.append(turns.admit(chunk, true) ? 'C' : turns.admit(message, true) ? 'm' : '-');
    }
    assertThat(order).hasToString("mmmCmmmC");
  }

  private static Frame frame(FrameType type, int bytes) {
    return new Frame().set(type, 0, 0, 0, 0, 0).carrying(0, bytes);
  }
}
