package io.tutti.internal.worker.link.tcp;

import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.transport.Medium;

/**
 * Shares a busy socket between bulk data and other frames. A link offers its next chunk the moment
 * that there is room, so a message whose sender has to try again would otherwise never get in.
 */
final class Turns {
  /** After this much of other frames, a chunk no longer gives way. */
  private static final int TURN_BYTES = Medium.TCP.maxPayloadBytes();

  private boolean messageWaits;
  private long bytesSinceChunk;

  /** Returns whether a message should go before the next chunk. */
  boolean isForMessages() {
    return messageWaits && bytesSinceChunk < TURN_BYTES;
  }

  /** Returns whether the frame goes now. */
  boolean admit(Frame frame, boolean hasRoom) {
    if (!frame.type.isBulk()) {
      messageWaits |= !hasRoom;
      bytesSinceChunk += hasRoom ? Frame.HEADER_BYTES + frame.payloadBytes : 0;
      return hasRoom;
    } else if (!hasRoom) {
      return false;
    } else if (isForMessages()) {
      messageWaits = false; // Only once, since its sender may have given up.
      return false;
    }
    bytesSinceChunk = 0;
    return true;
  }
}
