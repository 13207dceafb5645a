package io.tutti.internal.worker.engine;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import io.tutti.internal.proto.Envelope;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.group.LastCalls;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.group.Message;
import io.tutti.internal.worker.group.Question;
import io.tutti.internal.worker.link.IdTable;
import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.Links;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.memory.Pool;
import io.tutti.internal.worker.meter.Meters;
import io.tutti.internal.worker.meter.WaitSampler;
import io.tutti.internal.worker.operation.InlineRunner;
import io.tutti.internal.worker.operation.Operations;
import io.tutti.internal.worker.tensor.RankMemory;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A worker's open mailboxes: it assembles them, and brings each its frames. */
final class Mailboxes {
  private static final int MOST_REMEMBERED_FAILURES = 1024;

  final UnreceivedLog unreceived = new UnreceivedLog();
  private final IdTable<Inbound> open = new IdTable<>(Protocol.randomId());

  /**
   * Why closed ones failed. A member that had no link to hear it by would take them to have left.
   */
  private final Cache<Long, Failure> failures =
      CacheBuilder.newBuilder().concurrencyLevel(1).maximumSize(MOST_REMEMBERED_FAILURES).build();

  /** The one outgoing frame, filled just before it is sent. */
  private final Frame frame = new Frame();

  private final Links links;
  private final Executor executor;
  private final Pool pool;
  private final Meters meters;
  private final WaitSampler sampler;
  private final Operations operations;
  private final Message.Recycler messages;

  Mailboxes(Links links, Executor executor, Pool pool, Meters meters, WaitSampler sampler) {
    this.links = links;
    this.executor = executor;
    this.pool = pool;
    this.meters = meters;
    this.sampler = sampler;
    operations = new Operations(executor, pool, meters);
    messages = new Message.Recycler(pool, meters);
  }

  GroupHandle open(
      String job,
      long rankId,
      LastCalls lastCalls,
      RankMemory memory,
      InFlightLimit limit,
      GroupHandle.Owner owner) {
    Members members = new Members(job, lastCalls, links, frame);
    Mailbox mailbox = new Mailbox(members, memory, operations, executor);
    StallDetector detector = new StallDetector(mailbox, executor, sampler, rankId);
    Inbound inbound = new Inbound(mailbox, detector, messages, pool, limit.most());
    InlineRunner inline =
        operations.newInlineRunner(
            members, mailbox.history, mailbox.inbox, mailbox.matcher, mailbox.runner);
    CallStarter starter =
        new CallStarter(
            mailbox,
            executor,
            () -> new CallSequence(mailbox, inline, detector, limit, operations, executor, meters));
    long address = open.add(inbound);
    return new GroupHandle(
        address,
        inbound,
        starter,
        call -> new BlockingCall(call, mailbox, inline, starter, limit, executor),
        memory,
        executor,
        meters,
        owner);
  }

  @Nullable Mailbox get(long address) {
    Inbound inbound = open.get(address);
    return inbound == null ? null : inbound.mailbox;
  }

  /** Returns a copy. */
  List<Inbound> all() {
    return open.values();
  }

  /** Closes a mailbox, if it is open, and returns a mismatch that no call has reported. */
  @Nullable Failure close(long address) {
    Inbound inbound = open.get(address);
    if (inbound == null) {
      return null;
    }
    open.remove(address);
    inbound.discardEarly();
    Mailbox mailbox = inbound.mailbox;
    Failure cause = mailbox.failure();
    if (cause != null) {
      failures.put(address, Mailbox.forPeers(cause));
    } else if (mailbox.members.isBound()) {
      List<Envelope> first = mailbox.unmatched(UnreceivedLog.MOST_EXAMPLES);
      unreceived.closing(address, mailbox.members, first, mailbox.matcher.unmatchedCount());
    }
    return mailbox.finishClosing();
  }

  /** Takes a frame, and answers for a mailbox that has closed. */
  void receive(Link link, Frame received) {
    Inbound inbound = open.get(received.mailbox);
    if (inbound != null) {
      inbound.receive(link, received);
    } else if (received.type == FrameType.SEND || received.type == FrameType.SEND_OFFER) {
      unreceived.arrivedLate(received);
    } else if (received.type == FrameType.PROBE) {
      Failure cause = failures.getIfPresent(received.mailbox);
      if (cause == null) {
        Question.of(received).answer(link, FrameType.GONE);
      } else {
        Question.of(received).answer(link, cause);
      }
    }
    if (received.type == FrameType.LEAVE) {
      Question.of(received).answer(link, FrameType.LEAVE_SEEN);
    }
  }
}
