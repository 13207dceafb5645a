package io.tutti.internal.worker.link.transport;

/**
 * A buffer that came with a frame, and that both ends of the link can write. Once kept, it stays
 * mapped and out of use until released, even if its link ends.
 */
public interface Tray {
  /** Fits a piece of an allreduce. Part of the protocol. */
  int BYTES = 256 << 10;

  long address();

  /** Has the link's next payload go on it, with no copy if that lies at its address. */
  void release();
}
