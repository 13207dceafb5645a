package io.tutti.internal.worker.group;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class HistoryTest {
  @Test
  void recallsRecentCallsWhetherOrNotTheyRepeat() {
    History history = new History();
    List<Fingerprint> calls = new ArrayList<>();
    Random random = new Random(1);
    for (int sequence = 0; sequence < 30_000; sequence++) {
      var call = new Fingerprint(1 + random.nextInt(2), random.nextInt(2));
      calls.add(call);
      assertThat(history.add(call.signature(), call.extent())).isEqualTo(sequence);
      int asked = sequence - random.nextInt(Math.min(sequence + 1, 8192));
      assertThat(history.get(asked)).isEqualTo(calls.get(asked));
    }
    assertThat(history.get(calls.size())).as("a call to come").isEqualTo(Fingerprint.UNKNOWN);
    assertThat(history.get(0)).as("a forgotten call").isEqualTo(Fingerprint.UNKNOWN);
    assertThat(history.get(-1)).isEqualTo(Fingerprint.UNKNOWN);
  }
}
