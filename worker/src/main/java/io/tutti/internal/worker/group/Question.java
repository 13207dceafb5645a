package io.tutti.internal.worker.group;

import io.tutti.internal.proto.Failure;
import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;

/**
 * A probe or a leave. It names both ends, so that a worker can answer it even when the mailbox has
 * closed.
 *
 * @param sequence the collective that a probe asks about, or how many a leaver has finished
 */
public record Question(long sequence, long askersMailbox, int askedRank) {
  public static Question of(Frame frame) {
    return new Question(frame.sequence, frame.signature, (int) frame.count);
  }

  Frame write(Frame frame, FrameType type, int askersRank, long askedMailbox) {
    return frame.set(type, askersRank, askedMailbox, sequence, askersMailbox, askedRank);
  }

  /** Sends an answer that says nothing but its type. */
  public void answer(Link link, FrameType type) {
    link.send(new Frame().set(type, askedRank, askersMailbox, 0, 0, 0));
  }

  /** Answers that the group has failed. */
  public void answer(Link link, Failure cause) {
    link.send(
        new Frame().set(FrameType.ABORT, askedRank, askersMailbox, 0, 0, 0), cause.toByteArray());
  }
}
