package io.tutti.internal.worker.link;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.link.frame.FrameType;
import java.util.Arrays;
import org.junit.jupiter.api.Test;

/** These ordinals travel between workers: append, or raise the protocol's version. */
class WireCodesTest {
  @Test
  void ordinalsKeepTheirMeaning() {
    assertThat(Arrays.toString(FrameType.values()))
        .startsWith(
            "[SHARE, SHARE_OFFER, SEND, SEND_OFFER, CREDIT, PULL, DATA, RELEASE, ABORT, LEAVE,"
                + " LEAVE_SEEN, PROBE, ANSWER, GONE, UNMAP, HEARTBEAT, GOODBYE, LOAN, VOUCH");
    assertThat(Arrays.toString(Kind.values()))
        .startsWith(
            "[BARRIER, BROADCAST, REDUCE, ALL_REDUCE, GATHER, SCATTER, ALL_GATHER, REDUCE_SCATTER,"
                + " ALL_TO_ALL, SEND, RECV, COPY, COMBINE, CONVERT, SCAN, EXCLUSIVE_SCAN");
    assertThat(Arrays.toString(DType.values()))
        .startsWith("[FLOAT16, BFLOAT16, FLOAT32, FLOAT64, INT8, UINT8, INT16, INT32, INT64, BOOL");
    assertThat(Arrays.toString(ReduceOp.values()))
        .startsWith("[SUM, PRODUCT, MIN, MAX, AVG, BAND, BOR, BXOR");
  }

  @Test
  void everyOrdinalFitsItsFieldInAFingerprint() {
    assertThat(Kind.values()).hasSizeLessThan(1 << 5);
    assertThat(DType.values()).hasSizeLessThan(1 << 4);
    assertThat(ReduceOp.values()).hasSizeLessThan(1 << 4);
  }
}
