package io.tutti.internal.worker.engine;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Ascii;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.memory.Raw;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Asks a rank that a timeout is about to blame what it has called instead. */
final class Inquiry {
  private static final long PATIENCE_NANOS = Duration.ofMillis(250).toNanos();
  private static final int MOST_CHARACTERS = 1200;
  private static final int NOBODY = -1;

  private final Members members;
  private int asked = NOBODY;
  private long askedNanos;
  private @Nullable String answer;

  Inquiry(Members members) {
    this.members = members;
  }

  /** Asks the first of these ranks, and returns whether there is no more to wait for. */
  boolean isOver(List<Integer> missing, long nowNanos) {
    if (missing.isEmpty() || !members.peer(missing.getFirst()).isPresent()) {
      return true;
    } else if (asked == missing.getFirst() && !isStale(nowNanos)) {
      return answer != null || nowNanos - askedNanos > PATIENCE_NANOS;
    }
    asked = missing.getFirst();
    askedNanos = nowNanos;
    answer = null;
    Peer peer = members.peer(asked);
    return !peer.link().trySend(peer.frame(FrameType.ASK_CALLS, 0, 0, 0));
  }

  /** Returns a timeout's message, with the calls of the rank that was asked if it has told them. */
  String addTo(String message, long nowNanos) {
    return answer == null || isStale(nowNanos)
        ? message
        : Members.withLastCalls(message, asked, answer);
  }

  /** The call for which it asked may have ended well after all. */
  private boolean isStale(long nowNanos) {
    return nowNanos - askedNanos > 4 * PATIENCE_NANOS;
  }

  void answer(Peer asker) {
    byte[] text = Ascii.truncate(members.lastCalls(), MOST_CHARACTERS, "...").getBytes(UTF_8);
    asker.link().send(asker.frame(FrameType.LAST_CALLS, 0, 0, 0), text);
  }

  void answered(Peer peer, Frame frame) {
    if (peer.rank == asked) {
      answer =
          Ascii.truncate(
              UTF_8.decode(Raw.view(frame.payload, frame.payloadBytes)), MOST_CHARACTERS, "...");
    }
  }
}
