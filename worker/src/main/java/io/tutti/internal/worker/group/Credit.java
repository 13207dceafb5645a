package io.tutti.internal.worker.group;

import io.tutti.internal.worker.link.frame.ProtocolException;
import io.tutti.internal.worker.link.transport.Medium;

/** Bounds the payloads that two ranks have sent each other and not yet used. */
final class Credit {
  /** Charged for each message, so that empty ones are bounded too. */
  private static final int OVERHEAD_BYTES = 256;

  private long spentBytes;
  private long heldBytes;
  private long owedBytes;

  boolean allows(long bytes, Medium medium) {
    return spentBytes + bytes + OVERHEAD_BYTES <= medium.creditBytes();
  }

  void spend(long bytes) {
    spentBytes += bytes + OVERHEAD_BYTES;
  }

  boolean hasSpent(long bytes) {
    return bytes >= 0 && bytes <= spentBytes;
  }

  void refund(long bytes) {
    if (!hasSpent(bytes)) {
      throw new ProtocolException("it returned credit that it never had");
    }
    spentBytes -= bytes;
  }

  /** Counts a message that has arrived. */
  void hold(long bytes, Medium medium) {
    heldBytes += bytes + OVERHEAD_BYTES;
    if (heldBytes > medium.creditBytes()) {
      throw new ProtocolException("it sent beyond its credit");
    }
  }

  void letGo(long bytes) {
    heldBytes -= bytes + OVERHEAD_BYTES;
  }

  /** Counts a message that has been used, and returns what to give back now, mostly nothing. */
  long settle(long bytes, Medium medium) {
    owedBytes += bytes + OVERHEAD_BYTES;
    long due = owedBytes >= medium.creditBytes() / 4 ? owedBytes : 0;
    owedBytes -= due;
    return due;
  }
}
