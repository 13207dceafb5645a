package io.tutti.internal.worker.group;

import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.worker.executor.Waker;
import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.Links;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.link.transport.Tray;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** What a rank keeps about one member of its group, which may be itself. */
public final class Peer {
  /** How a frame of credit says which kind it returns. */
  private static final int FOR_SENDS = 1;

  public final int rank;

  /** Whether it has this rank's leave, or needs none. */
  public boolean sawLeave;

  /** How many collectives it is known to have started. */
  public long knownStarted;

  /** Its sends that have arrived, and wait for a receive. */
  public int unmatchedSends;

  public long probedNanos;

  /** Whether it has answered the latest probe. */
  public boolean answered;

  /** One more than the running collective's take that is set aside for its message, or 0. */
  public int takeSetAside;

  /** Its place among the known peers, which may be few of the group. */
  int place;

  /** How many collectives it had finished when it left, or 0 if it has not said so. */
  long leftAfter;

  /** Why nothing more will come from it, completing "rank 2 ...". */
  @Nullable String absence;

  /** A tray with a copy of what the running collective offers it next. */
  @Nullable Tray answerTray;

  private final WorkerInfo worker;
  private final long mailbox;
  private final int ownRank;
  private final Links links;
  private final Frame frame;
  private final Credit shareCredit = new Credit();
  private final Credit sendCredit = new Credit();
  private @Nullable Link link;

  /** Sends to it that have not left yet, in order. Few peers ever have one. */
  private @Nullable ArrayDeque<Waker> waitingSends;

  Peer(int rank, WorkerInfo worker, long mailbox, int ownRank, Links links, Frame frame) {
    this.rank = rank;
    this.worker = worker;
    this.mailbox = mailbox;
    this.ownRank = ownRank;
    this.links = links;
    this.frame = frame;
  }

  public boolean isPresent() {
    return absence == null;
  }

  /** Returns the link to its worker. It never changes, since a new one would have lost frames. */
  public Link link() {
    if (link == null) {
      link = links.to(worker);
    }
    return link;
  }

  /** Returns whether a frame that came by this link can be this peer's. */
  public boolean adopts(Link candidate) {
    if (link == null && candidate.peerId() == worker.getId()) {
      link = candidate;
    }
    return uses(candidate);
  }

  public boolean uses(Link candidate) {
    return candidate.equals(link);
  }

  /** Returns the worker's one outgoing frame, addressed to this peer. */
  public Frame frame(FrameType type, long sequence, long signature, long extent) {
    return frame.set(type, ownRank, mailbox, sequence, signature, extent);
  }

  /** Returns a probe or a leave for it, from the given mailbox. */
  public Frame question(FrameType type, long sequence, long ownMailbox) {
    return new Question(sequence, ownMailbox, rank).write(frame, type, ownRank, mailbox);
  }

  public boolean hasCredit(boolean isSend, long bytes) {
    return credit(isSend).allows(bytes, link().medium());
  }

  /** Sends a message with its payload, if there is credit and the link takes it now. */
  public boolean trySend(Frame frame, @Nullable MemorySegment base, long address, long bytes) {
    Credit credit = credit(frame.type == FrameType.SEND);
    Link to = link();
    boolean sent =
        credit.allows(bytes, to.medium()) && to.trySend(frame.carrying(address, (int) bytes), base);
    if (sent) {
      credit.spend(bytes);
    }
    return sent;
  }

  /** Gives the answer's tray back to the link. Returns its address, or 0 if there is none. */
  public long releaseAnswer() {
    Tray tray = answerTray;
    if (tray == null) {
      return 0;
    }
    answerTray = null;
    tray.release();
    return tray.address();
  }

  /** Notes that a message's payload has been used. Credit goes back in batches. */
  public void returnCredit(boolean isSend, long bytes) {
    long due = credit(isSend).settle(bytes, link().medium());
    if (due > 0) {
      link().send(frame(FrameType.CREDIT, isSend ? FOR_SENDS : 0, 0, due));
    }
  }

  /** Returns whether one of its frames gives back credit of this kind, and no more than it may. */
  public boolean returnsCredit(Frame frame, boolean isSend) {
    return frame.type == FrameType.CREDIT
        && (frame.sequence == FOR_SENDS) == isSend
        && credit(isSend).hasSpent(frame.count);
  }

  /** Takes a frame of credit that it has returned. */
  public void takeCredit(Frame returned) {
    credit(returned.sequence == FOR_SENDS).refund(returned.count);
  }

  Credit credit(boolean isSend) {
    return isSend ? sendCredit : shareCredit;
  }

  /** Returns the send that must leave before any other does, if one waits. */
  public @Nullable Waker firstWaitingSend() {
    return waitingSends == null ? null : waitingSends.peek();
  }

  public void addWaitingSend(Waker send) {
    waitingSends = waitingSends != null ? waitingSends : new ArrayDeque<>();
    waitingSends.add(send);
  }

  public void removeWaitingSend(Waker send) {
    if (waitingSends != null && waitingSends.remove(send) && !waitingSends.isEmpty()) {
      waitingSends.element().wake();
    }
  }
}
