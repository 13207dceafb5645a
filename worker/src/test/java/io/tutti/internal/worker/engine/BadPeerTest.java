package io.tutti.internal.worker.engine;

import static org.assertj.core.api.Assertions.assertThat;

import io.tutti.DType;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Frames that no correct worker sends. */
class BadPeerTest {
  private Duet duet;

  @BeforeEach
  void start() throws IOException {
    duet = new Duet();
    duet.begin();
    duet.bind();
  }

  @AfterEach
  void stop() {
    duet.close();
  }

  @Test
  void unmatchedOffersAreBounded() {
    repeat(20_000, FrameType.SEND_OFFER);
    assertThat(duet.finish()).singleElement().asString().contains("--max-operations");
  }

  @Test
  void offersForCollectivesToComeAreBounded() {
    repeat(20_000, FrameType.SHARE_OFFER);
    assertThat(duet.finish()).singleElement().asString().contains("too far ahead");
  }

  @Test
  void payloadsAreBoundedByCredit() {
    repeat(20_000, FrameType.SEND);
    assertThat(duet.finish()).singleElement().asString().contains("beyond its credit");
  }

  @Test
  void creditCannotBeInvented() {
    repeat(1, FrameType.CREDIT);
    assertThat(duet.finish()).singleElement().asString().contains("credit that it never had");
  }

  @Test
  void aPeerThatLeavesWithItsOfferUnservedCannotHangTheReceive() {
    duet.submit(8, span -> Ensemble.recv(span, 1, 0));
    repeat(1, FrameType.SEND_OFFER);
    repeat(1, FrameType.LEAVE);
    assertThat(duet.finish()).singleElement().asString().contains("rank 1");
  }

  private void repeat(int times, FrameType type) {
    byte[] offer = new byte[32];
    ByteBuffer.wrap(offer).order(ByteOrder.LITTLE_ENDIAN).putLong(8, 32);
    for (int time = 0; time < times; time++) {
      duet.send(new Frame().set(type, 1, duet.mailbox(), 0, DType.INT32.ordinal(), 8), offer);
    }
  }
}
