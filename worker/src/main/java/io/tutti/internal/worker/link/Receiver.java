package io.tutti.internal.worker.link;

import io.tutti.internal.worker.link.frame.Frame;

/** What the links report to. */
public interface Receiver {
  /** How a link ended. */
  enum Ending {
    /** The peer stopped in good order. */
    GOODBYE,
    /** The link never came up. */
    UNREACHABLE,
    /** The peer died, froze or broke the protocol. */
    BROKEN
  }

  /** Takes a frame addressed to a mailbox. */
  void receive(Link link, Frame frame);

  /** Returns false if a caller can now return, and should not be kept for further frames. */
  boolean wantsMore();

  /**
   * Learns that a link has ended for good.
   *
   * @param reason completes "its worker ..."
   */
  void ended(Link link, Ending ending, String reason);
}
