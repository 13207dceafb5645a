package io.tutti.internal.worker.link.transport;

/** What a link runs over, and the sizes that suit it. */
public enum Medium {
  LOCAL("local", 12 << 10, 1 << 20, 64 << 10),
  SHARED_MEMORY("shm", 12 << 10, 1 << 20, 64 << 10),
  /** Asking for data costs a round trip here, so far more is sent unasked. */
  TCP("tcp", 256 << 10, 2 << 20, 256 << 10);

  private final String label;
  private final int inlineBytes;
  private final int creditBytes;
  private final int maxPayloadBytes;

  Medium(String label, int inlineBytes, int creditBytes, int maxPayloadBytes) {
    this.label = label;
    this.inlineBytes = inlineBytes;
    this.creditBytes = creditBytes;
    this.maxPayloadBytes = maxPayloadBytes;
  }

  /** Returns its name in metrics. */
  public String label() {
    return label;
  }

  /** Returns the size up to which a message is best sent with its payload. */
  public int inlineBytes() {
    return inlineBytes;
  }

  /** Returns how much one rank may send another, in one group, ahead of its use. */
  public int creditBytes() {
    return creditBytes;
  }

  public int maxPayloadBytes() {
    return maxPayloadBytes;
  }
}
