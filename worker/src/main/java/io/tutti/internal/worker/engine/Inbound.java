package io.tutti.internal.worker.engine;

import com.google.common.math.IntMath;
import com.google.protobuf.InvalidProtocolBufferException;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerNotice;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.worker.group.Inbox;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.group.Message;
import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.group.Question;
import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.Receiver.Ending;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.link.frame.ProtocolException;
import io.tutti.internal.worker.memory.Pool;
import io.tutti.internal.worker.memory.Raw;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntPredicate;

/** Applies what the links bring to one group. */
final class Inbound {
  private record Early(Link link, Frame frame) {}

  private static final int MOST_EARLY_FRAMES = 1 << 20;

  final Mailbox mailbox;
  final StallDetector detector;

  private final Members members;
  private final Message.Recycler messages;
  private final Pool pool;
  private final int mostUnmatchedSends;

  /** From members that were bound sooner. Their credits bound it. */
  private final List<Early> early = new ArrayList<>();

  /** The coordinator's notices may outrun the membership that it sent to the rank. */
  private final List<WorkerNotice.RanksFailed> earlyNotices = new ArrayList<>();

  /** Takes the most operations that a rank may have in flight. */
  Inbound(
      Mailbox mailbox,
      StallDetector detector,
      Message.Recycler messages,
      Pool pool,
      int mostInFlight) {
    this.mailbox = mailbox;
    this.detector = detector;
    this.messages = messages;
    this.pool = pool;
    members = mailbox.members;
    mostUnmatchedSends = IntMath.saturatedAdd(mostInFlight, Inbox.MOST_UNUSED_MESSAGES);
  }

  void receive(Link link, Frame frame) {
    if (!members.isBound()) {
      if (early.size() >= MOST_EARLY_FRAMES) {
        throw new ProtocolException("it sent too much to a group that has not formed");
      } else if (frame.type != FrameType.PROBE) {
        early.add(new Early(link, frame.copy(pool)));
      }
      return;
    }
    if (frame.source < 0 || frame.source >= members.size()) {
      return;
    }
    Peer peer = members.peer(frame.source);
    try {
      if (peer.adopts(link)) {
        apply(peer, link, frame);
      } else if (frame.type == FrameType.PROBE) {
        Question.of(frame).answer(link, FrameType.GONE);
      }
    } catch (FailureException e) {
      mailbox.fail(e.failure(), Mailbox.Spread.TO_ALL);
    }
  }

  private void apply(Peer peer, Link link, Frame frame) {
    switch (frame.type) {
      case SHARE, SHARE_OFFER, SEND, SEND_OFFER -> {
        if (!mailbox.hasFailed()) {
          deliver(peer, link, frame);
        }
      }
      case CREDIT -> {
        peer.takeCredit(frame);
        PendingCall running = mailbox.calls.holderOfTurn();
        if (running != null) {
          running.wake();
        }
      }
      case ABORT -> mailbox.fail(parseCause(frame), Mailbox.Spread.TO_NEIGHBOURS);
      case LEAVE -> mailbox.markLeft(peer, Question.of(frame).sequence());
      case LEAVE_SEEN -> peer.sawLeave = true;
      case GONE -> mailbox.markAbsent(peer, "closed the group");
      case ANSWER -> detector.answered(peer, frame);
      case ASK_CALLS -> detector.inquiry.answer(peer);
      case LAST_CALLS -> detector.inquiry.answered(peer, frame);
      case PROBE -> answer(peer, link, Question.of(frame));
      default -> throw new ProtocolException(frame.type + " is not for a mailbox");
    }
  }

  private void answer(Peer peer, Link link, Question probe) {
    if (mailbox.hasFailed()) {
      mailbox.sendAbort(List.of(peer));
    } else if (mailbox.isClosing()) {
      probe.answer(link, FrameType.GONE);
    } else {
      detector.answer(peer, probe.sequence());
    }
  }

  /** Advances the call that waits for a message at once, while its payload is still in place. */
  private void deliver(Peer peer, Link link, Frame frame) {
    checkRoom(peer);
    Message message = messages.open(peer, link, frame);
    if (message.isSend()) {
      mailbox.matcher.arrive(message);
    } else {
      mailbox.runner.arrive(message);
      PendingCall running = mailbox.calls.holderOfTurn();
      if (running != null) {
        running.advanceAtOnce();
      }
    }
    message.detach();
  }

  /** Offers take no credit, so they are bounded by the calls that a rank may have in flight. */
  private void checkRoom(Peer peer) {
    if (peer.unmatchedSends > mostUnmatchedSends) {
      String message =
          "rank %d holds %d sends from rank %d that no receive has matched; receive them sooner, or raise the worker's --max-operations"
              .formatted(members.rank(), peer.unmatchedSends, peer.rank);
      throw new FailureException(members.failure(Failure.Kind.KIND_OTHER, message));
    }
  }

  private static Failure parseCause(Frame frame) {
    try {
      return Failure.parseFrom(Raw.view(frame.payload, frame.payloadBytes));
    } catch (InvalidProtocolBufferException e) {
      throw new ProtocolException("an abort with a malformed cause");
    }
  }

  /** Applies what came before the group was bound. */
  void replay() {
    try {
      for (Early item : early) {
        receive(item.link, item.frame);
      }
    } catch (ProtocolException e) {
      mailbox.failOwnRank("was sent a bad frame: " + e.getMessage());
    }
    early.stream()
        .map(Early::link)
        .distinct()
        .filter(Link::hasEnded)
        .forEach(link -> linkEnded(link, Ending.BROKEN, "closed its connection"));
    earlyNotices.forEach(this::ranksFailed);
    discardEarly();
  }

  /** Fails the group if it has a member that the coordinator has given up. */
  void ranksFailed(WorkerNotice.RanksFailed notice) {
    Membership group = members.membership();
    if (!members.isBound()) {
      earlyNotices.add(notice);
    } else if (group.getAttemptId() == notice.getAttemptId()) {
      mailbox.failMembers(
          rank ->
              group.getMembers(rank).getLife()
                  <= notice.getLivesOrDefault(members.worldRank(rank), -1),
          notice.getReason());
    }
  }

  void discardEarly() {
    earlyNotices.clear();
    early.forEach(item -> item.frame.free(pool));
    early.clear();
  }

  void linkEnded(Link link, Ending ending, String reason) {
    IntPredicate there = member -> members.workerOf(member).getId() == link.peerId();
    List<Integer> ranks = members.ranks(there);
    if (ranks.isEmpty()) {
      return;
    }
    String worker = "worker " + members.workerOf(ranks.getFirst()).getName() + " " + reason;
    if (ending == Ending.BROKEN) {
      mailbox.failMembers(there, worker);
      return;
    }
    // An orderly end, or none known: members there may well have left before.
    for (int member : ranks) {
      Peer peer = members.peer(member);
      if (ending == Ending.GOODBYE || peer.uses(link)) {
        mailbox.markAbsent(peer, "is out of reach: " + worker);
      }
    }
  }
}
