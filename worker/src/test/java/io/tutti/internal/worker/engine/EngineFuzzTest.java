package io.tutti.internal.worker.engine;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.junit.jupiter.api.Assertions.assertFalse;

import com.code_intelligence.jazzer.api.FuzzedDataProvider;
import com.code_intelligence.jazzer.junit.FuzzTest;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Timeout;

/** A peer that knows the token sends any frames at all to a rank with calls running. */
@Timeout(value = 31, unit = MINUTES)
class EngineFuzzTest {
  private static final int[] COUNTS = {0, 1, 8, Duet.MOST_COUNT};
  private static final FrameType[] TYPES = FrameType.values();
  private static final int MOST_STEPS = 24;

  private static Duet duet;

  @BeforeAll
  static void start() throws IOException {
    duet = new Duet();
  }

  @AfterAll
  static void stop() {
    duet.close();
  }

  @FuzzTest(maxExecutions = 1_000_000, maxDuration = "30m")
  void frames(FuzzedDataProvider data) throws IOException {
    duet.begin();
    for (int step = 0; step < MOST_STEPS && data.remainingBytes() > 0; step++) {
      switch (data.consumeInt(0, 7)) {
        case 0 -> duet.bind();
        case 1 -> duet.submit(COUNTS[data.consumeInt(0, 3)], Ensemble::allReduce);
        case 2 -> duet.submit(COUNTS[data.consumeInt(0, 3)], span -> Ensemble.send(span, 1, 0));
        case 3 -> duet.submit(COUNTS[data.consumeInt(0, 3)], span -> Ensemble.recv(span, -1, -1));
        default -> send(data);
      }
    }
    for (String failure : duet.finish()) {
      assertFalse(failure.contains("Exception"), failure);
    }
  }

  private static void send(FuzzedDataProvider data) throws IOException {
    List<Long> heard = duet.listen();
    Frame frame =
        new Frame()
            .set(
                data.pickValue(TYPES),
                data.consumeBoolean() ? data.consumeInt(-1, 2) : 1,
                duet.mailbox(),
                word(data, heard),
                word(data, heard),
                word(data, heard));
    byte[] payload =
        switch (data.consumeInt(0, 2)) {
          case 0 -> new byte[4 * COUNTS[data.consumeInt(0, 2)]];
          case 1 -> offer(data, heard);
          default -> data.consumeBytes(data.consumeInt(0, 16));
        };
    duet.send(frame, payload);
  }

  private static byte[] offer(FuzzedDataProvider data, List<Long> heard) {
    byte[] offer = new byte[32];
    for (var words = ByteBuffer.wrap(offer).order(ByteOrder.LITTLE_ENDIAN);
        words.hasRemaining(); ) {
      words.putLong(word(data, heard));
    }
    return offer;
  }

  private static long word(FuzzedDataProvider data, List<Long> heard) {
    return switch (data.consumeInt(0, 4)) {
      case 0 -> data.consumeInt(-1, 12);
      case 1 -> COUNTS[data.consumeInt(0, 3)];
      case 2 -> 4L * COUNTS[data.consumeInt(0, 3)];
      case 3 -> heard.get(heard.size() - 1 - data.consumeInt(0, 3) % heard.size());
      default -> data.consumeLong();
    };
  }
}
