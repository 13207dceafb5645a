package io.tutti.internal.worker.link.tcp;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class UnsentLimitTest {
  private static final long SLOW_BYTES_PER_MILLI = 12_500;
  private static final long FAST_BYTES_PER_MILLI = 1_250_000;

  private final UnsentLimit limit = new UnsentLimit(0);
  private long millis;
  private long ackedBytes;

  @Test
  void aSlowLinkHoldsLittle() {
    sendFlatOut(1000, SLOW_BYTES_PER_MILLI);
    assertThat(limit.bytes()).isEqualTo(UnsentLimit.LEAST_BYTES);
  }

  @Test
  void aFastLinkIsTrustedBeforeAPeriodIsOver() {
    sendFlatOut(1, FAST_BYTES_PER_MILLI);
    assertThat(limit.bytes()).isEqualTo(1 << 20);
  }

  @Test
  void anIdleLinkIsNotTakenForASlowOne() {
    sendFlatOut(100, FAST_BYTES_PER_MILLI);
    assertThat(limit.update(60_000_000_000L, ackedBytes, 0)).isFalse();
    assertThat(limit.bytes()).isEqualTo(8 << 20);
  }

  @Test
  void aLinkThatSlowsDownHoldsLess() {
    sendFlatOut(100, FAST_BYTES_PER_MILLI);
    sendFlatOut(100, SLOW_BYTES_PER_MILLI);
    assertThat(limit.bytes()).isEqualTo(128 << 10);
  }

  private void sendFlatOut(int forMillis, long bytesPerMilli) {
    for (int step = 0; step < forMillis; step++) {
      ackedBytes += bytesPerMilli;
      limit.update(++millis * 1_000_000, ackedBytes, limit.bytes());
    }
  }
}
