package io.tutti.internal.worker.engine;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Ascii;
import io.tutti.internal.proto.Envelope;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.executor.Task.JobTurns;
import io.tutti.internal.worker.group.History;
import io.tutti.internal.worker.group.Inbox;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.operation.Matcher;
import io.tutti.internal.worker.operation.Operations;
import io.tutti.internal.worker.operation.ScheduleRunner;
import io.tutti.internal.worker.tensor.RankMemory;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;

/** One rank's end of a group: its messages and calls, and the one path by which they all fail. */
final class Mailbox {
  private static final int CAUSE_CHARACTERS = 4000;

  /** Who is told of a failure. */
  enum Spread {
    /** Every member, because only this rank knows. */
    TO_ALL,
    /** Its {@linkplain Members#neighbours neighbours}, which may be reading its offers. */
    TO_NEIGHBOURS
  }

  final Members members;
  final History history = new History();
  final Inbox inbox;
  final Matcher matcher = new Matcher();
  final ScheduleRunner runner;
  final CallList calls;
  final JobTurns turns;
  final CompletableFuture<Failure> failed = new CompletableFuture<>();

  private final Executor executor;
  private @Nullable Failure failure;
  private @Nullable Failure spreading;
  private boolean failureReported;
  private boolean closing;
  private boolean closed;

  Mailbox(Members members, RankMemory memory, Operations operations, Executor executor) {
    this.members = members;
    this.executor = executor;
    inbox = new Inbox(members);
    runner = operations.newRunner(members, history, inbox, memory);
    calls = new CallList(executor);
    turns = executor.turnsOf(members.job());
  }

  /** Throws unless a call may start. */
  void checkUsable() {
    if (closing) {
      throw new IllegalStateException(members.name() + " is closed");
    } else if (failure != null) {
      failureReported = true;
      throw Failures.toException(failure);
    }
  }

  /** Notes that nothing more will come from a member, which fails only the calls that need it. */
  void markAbsent(Peer peer, String reason) {
    if (members.markAbsent(peer, reason)) {
      runner.reconsider(peer);
      calls.stream().forEach(PendingCall::wake);
    }
  }

  /** Notes that a member closed the group after this many collectives. */
  void markLeft(Peer peer, long collectives) {
    markAbsent(peer, "closed the group");
    members.markLeftAfter(peer, collectives);
    if (runner.isRunning()) {
      members.requireAllFor(history.started() - 1);
    }
  }

  /** Fails the group because of those members, unless they had left it. */
  void failMembers(IntPredicate dead, String reason) {
    List<Integer> lost =
        members.ranks(rank -> dead.test(rank) && members.markAbsent(members.peer(rank), "failed"));
    if (!lost.isEmpty()) {
      fail(
          members.blame(lost, Members.describe(lost) + " failed: " + reason), Spread.TO_NEIGHBOURS);
    }
  }

  /** Fails the group because of this rank. The reason completes "rank 2 ...". */
  void failOwnRank(String reason) {
    int rank = members.rank();
    fail(members.blame(List.of(rank), "rank " + rank + " " + reason), Spread.TO_ALL);
  }

  /** Fails every call, now and later, with the first cause given. */
  void fail(Failure cause, Spread spread) {
    if (failure != null) {
      return;
    }
    String message = Ascii.truncate(cause.getMessage(), CAUSE_CHARACTERS, "...");
    boolean outOfStep =
        cause.getKind() == Failure.Kind.KIND_MISMATCH
            || cause.getKind() == Failure.Kind.KIND_TIMEOUT;
    String told =
        outOfStep ? Members.withLastCalls(message, members.rank(), members.lastCalls()) : message;
    Failure first = cause.toBuilder().setMessage(told).build();
    failure = first;
    // A cause that is passed on stays as it came, or it would gather every rank's calls.
    spreading = spread == Spread.TO_ALL ? first : cause;
    // Aborts go first: they void this rank's offers before any caller can write to them.
    sendAbort(
        spread == Spread.TO_ALL
            ? members.others().stream().map(members::peer).filter(Peer::isPresent).toList()
            : members.neighbours());
    for (PendingCall call : calls.stream().toList()) {
      call.fail(first);
      failureReported = true;
    }
    discardMessages();
    executor.afterUnlock(() -> failed.complete(first));
  }

  boolean hasFailed() {
    return failure != null;
  }

  @Nullable Failure failure() {
    return failure;
  }

  /** Tells peers why the group has failed. */
  void sendAbort(List<Peer> peers) {
    byte[] cause = forPeers(requireNonNull(spreading)).toByteArray();
    for (Peer peer : peers) {
      peer.link().send(peer.frame(FrameType.ABORT, 0, 0, 0), cause);
    }
    executor.spend(peers.size() * Executor.MESSAGE_COST_BYTES);
  }

  /** Returns a failure that fits in any link's frame. */
  static Failure forPeers(Failure cause) {
    return cause.toBuilder()
        .setMessage(Ascii.truncate(cause.getMessage(), CAUSE_CHARACTERS, "..."))
        .build();
  }

  /** Identifies the first messages that have come, and that no receive has matched. */
  List<Envelope> unmatched(int most) {
    return matcher
        .unmatched()
        .limit(most)
        .map(
            message ->
                UnreceivedLog.envelope(
                    members.membership(), message.from().rank, members.rank(), message.sequence))
        .toList();
  }

  /** Refuses new calls and ends running ones. Returns false if that had been done already. */
  boolean beginClosing() {
    if (closing) {
      return false;
    }
    closing = true;
    for (PendingCall call : calls.stream().filter(PendingCall::isOnlyListening).toList()) {
      call.fail(members.failure(Failure.Kind.KIND_CLOSED, "the group was closed"));
    }
    if (calls.stream().findAny().isPresent()) {
      failOwnRank("closed the group with calls still running");
    }
    return true;
  }

  boolean isClosing() {
    return closing;
  }

  /** Drops what has arrived, and returns a mismatch that no call has reported. */
  @Nullable Failure finishClosing() {
    closed = true;
    discardMessages();
    boolean mismatch = failure != null && failure.getKind() == Failure.Kind.KIND_MISMATCH;
    return mismatch && !failureReported ? failure : null;
  }

  /** Returns whether frames no longer reach it. */
  boolean isClosed() {
    return closed;
  }

  private void discardMessages() {
    matcher.discardAll();
    inbox.discardAll();
  }
}
