package io.tutti.internal.worker.engine;

import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.worker.link.Frame;
import io.tutti.internal.worker.link.FrameType;
import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.Trays.Tray;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** What a rank keeps about one member of its group, which may be itself. */
final class Peer {
  final int rank;
  final WorkerInfo worker;

  /** Its messages for collectives, in order. */
  final ArrayDeque<Message> inbox = new ArrayDeque<>(4);

  /** Sends to it that have not left yet, in order. */
  final ArrayDeque<Send> waitingSends = new ArrayDeque<>(1);

  final Credit shareCredit = new Credit();
  final Credit sendCredit = new Credit();

  /** Why nothing more will come from it, completing "rank 2 ...". */
  @Nullable String absence;

  /** Whether it has this rank's leave, or needs none. */
  boolean sawLeave;

  /** How many collectives it is known to have started. */
  long knownStarted;

  /** Its sends that have arrived, and wait for a receive. */
  int unmatchedSends;

  /** A tray with a copy of what the running collective offers it next. */
  @Nullable Tray answerTray;

  long probedNanos;
  boolean answered;

  private final Group group;
  private final long mailbox;
  private final Frame frame;
  private @Nullable Link link;

  Peer(Group group, int rank, WorkerInfo worker, long mailbox) {
    this.group = group;
    this.rank = rank;
    this.worker = worker;
    this.mailbox = mailbox;
    frame = group.machinery.frame;
  }

  /** Returns the link to its worker. It never changes, since a new one would have lost frames. */
  Link link() {
    if (link == null) {
      link = group.machinery.links().to(worker);
    }
    return link;
  }

  /** Returns whether a frame that came by this link can be this peer's. */
  boolean adopts(Link candidate) {
    if (link == null && candidate.peerId() == worker.getId()) {
      link = candidate;
    }
    return uses(candidate);
  }

  boolean uses(Link candidate) {
    return candidate.equals(link);
  }

  /** Returns the shared frame, addressed to this peer. */
  Frame frame(FrameType type, long sequence, long signature, long count) {
    return frame.set(type, group.rank(), mailbox, sequence, signature, count);
  }

  /** Sends a message with its payload, if there is credit and the link takes it now. */
  boolean trySend(Frame frame, long address, long bytes) {
    Credit credit = credit(frame.type == FrameType.SEND);
    Link to = link();
    boolean sent =
        credit.allows(bytes, to.medium()) && to.trySend(frame.carrying(address, (int) bytes));
    if (sent) {
      credit.spend(bytes);
    }
    return sent;
  }

  /** Gives the answer's tray back to the link. Returns its address, or 0 if there is none. */
  long releaseAnswer() {
    Tray tray = answerTray;
    if (tray == null) {
      return 0;
    }
    answerTray = null;
    tray.release();
    return tray.address();
  }

  /** Notes that a message's payload has been used. Credit goes back in batches. */
  void returnCredit(boolean isSend, long bytes) {
    long due = credit(isSend).settle(bytes, link().medium());
    if (due > 0) {
      link().send(frame(FrameType.CREDIT, isSend ? 1 : 0, 0, due));
    }
  }

  Credit credit(boolean isSend) {
    return isSend ? sendCredit : shareCredit;
  }

  /** Sends a frame that its worker can answer even if the mailbox has closed. */
  void ask(FrameType type, long sequence) {
    link().send(frame(type, sequence, group.mailbox, rank));
  }

  /** Fails the call that is about to wait for this peer, if that would be in vain. */
  void requirePresent() {
    if (absence != null) {
      throw group.needed(rank, absence);
    }
  }
}
