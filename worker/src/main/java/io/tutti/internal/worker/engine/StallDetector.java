package io.tutti.internal.worker.engine;

import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.Stall;
import io.tutti.internal.rpc.Units;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.group.Fingerprint;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.frame.Frame;
import io.tutti.internal.worker.link.frame.FrameType;
import io.tutti.internal.worker.meter.WaitSampler;
import io.tutti.internal.worker.operation.Operation;
import io.tutti.internal.worker.operation.Receive;
import io.tutti.internal.worker.operation.ScheduleRunner;
import io.tutti.internal.worker.operation.Send;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/**
 * Looks into a group's calls that take long.
 *
 * <p>Ranks that disagree may exchange nothing at all, so a waiting rank asks the others what they
 * called. The answers find the remaining mismatches, show who has left, and name the late ranks.
 *
 * <p>Asking is bounded. A peer that has answered says unasked when it leaves or fails, so only a
 * late one is asked again. Probes count against the executor's budget, and never queue for a link.
 */
final class StallDetector {
  private static final long FIRST_PROBE_NANOS = Duration.ofMillis(150).toNanos();
  private static final long PROBE_INTERVAL_NANOS = Duration.ofMillis(500).toNanos();

  /** How long past the deadline it waits to hear who made the call. */
  private static final long LAST_ANSWERS_NANOS = Duration.ofSeconds(1).toNanos();

  /** A call is looked at after each further quarter of its wait, and at least this often. */
  private static final long LONGEST_GAP_NANOS = Duration.ofMillis(200).toNanos();

  private static final int MOST_PROBES_PER_LOOK = 64;
  private static final long PROBE_COST_BYTES = Executor.MESSAGE_COST_BYTES / 4;
  private static final long NO_COLLECTIVE = -1;

  /** How many of a group's calls are reported as stalled. */
  private static final int MOST_STALLS = 16;

  private static final int MOST_QUEUED = 4;

  final Inquiry inquiry;
  private final Mailbox mailbox;
  private final Members members;
  private final Executor executor;
  private final WaitSampler sampler;
  private final long rankId;

  /** The collective whose deadline has passed, and when that was seen. */
  private long overdue = NO_COLLECTIVE;

  private long overdueNanos;

  /** Where the next look starts among the ranks to ask, so that all get their turn. */
  private int cursor;

  StallDetector(Mailbox mailbox, Executor executor, WaitSampler sampler, long rankId) {
    this.mailbox = mailbox;
    this.executor = executor;
    this.sampler = sampler;
    this.rankId = rankId;
    members = mailbox.members;
    inquiry = new Inquiry(members);
  }

  /** Looks at a call, and returns when to look again. */
  long check(PendingCall call, long deadlineNanos, long timeoutNanos, long nowNanos) {
    Operation operation = call.operation();
    long waitedNanos = call.waitedNanos(nowNanos);
    if (waitedNanos >= timeoutNanos) {
      boolean known =
          operation instanceof Send || operation instanceof Receive || haveAllAnswered(nowNanos);
      if (waitedNanos - timeoutNanos > LAST_ANSWERS_NANOS
          || (known && inquiry.isOver(missing(call, true), nowNanos))) {
        expire(call, timeoutNanos, nowNanos);
      }
      return deadlineNanos;
    } else if (operation == null) {
      return deadlineNanos;
    }
    boolean leading = mailbox.calls.isLeading(call);
    if (leading) {
      List<Integer> late = operation.late().stream().map(members::worldRank).toList();
      sampler.sample(rankId, late, waitedNanos, nowNanos);
    }
    executor.spend(operation instanceof ScheduleRunner ? members.size() * 4L : 0);
    long gapNanos;
    if (waitedNanos < FIRST_PROBE_NANOS) {
      gapNanos = leading ? 1 : FIRST_PROBE_NANOS - waitedNanos;
    } else if (ask(operation, nowNanos) || leading || call.call().mayFail()) {
      gapNanos = Math.min(waitedNanos / 4, LONGEST_GAP_NANOS);
    } else {
      gapNanos = Long.MAX_VALUE;
    }
    return nowNanos + Math.min(gapNanos, timeoutNanos - waitedNanos);
  }

  private long sequence() {
    return mailbox.runner.isRunning() ? mailbox.history.started() - 1 : NO_COLLECTIVE;
  }

  /** Probes some of those whose answer it lacks, and returns whether there are any. */
  private boolean ask(Operation operation, long nowNanos) {
    boolean collective = operation instanceof ScheduleRunner;
    // In a large group only those waited for are asked: some rank waits for the odd one out.
    List<Integer> ranks =
        !collective ? operation.awaited() : members.isSmall() ? members.others() : operation.late();
    executor.spend(ranks.size() * Executor.LOOK_COST_BYTES);
    boolean unknown = false;
    int probes = 0;
    for (int looked = 0; looked < ranks.size() && probes < MOST_PROBES_PER_LOOK; looked++) {
      cursor = (cursor + 1) % ranks.size();
      Peer peer = members.peer(ranks.get(cursor));
      if (peer.isPresent() && (collective ? isLate(peer) : !peer.answered)) {
        unknown = true;
        boolean due = peer.probedNanos == 0 || nowNanos - peer.probedNanos >= PROBE_INTERVAL_NANOS;
        probes += due && probe(peer, nowNanos) ? 1 : 0;
      }
    }
    return unknown;
  }

  private boolean isLate(Peer peer) {
    return peer.knownStarted <= sequence();
  }

  /** Returns whether its link took the probe. */
  private boolean probe(Peer peer, long nowNanos) {
    executor.spend(PROBE_COST_BYTES);
    Link link = peer.link();
    if (!link.trySend(peer.question(FrameType.PROBE, sequence(), members.mailbox()))) {
      return false;
    }
    peer.probedNanos = nowNanos;
    peer.answered = false;
    return true;
  }

  /** Asks, once more, all that are not known to have made the call that is overdue. */
  private boolean haveAllAnswered(long nowNanos) {
    if (overdue != sequence()) {
      overdue = sequence();
      overdueNanos = nowNanos;
    }
    boolean all = true;
    for (int rank = 0; rank < members.size() && sequence() != NO_COLLECTIVE; rank++) {
      Peer peer = members.peer(rank);
      if (rank != members.rank() && peer.isPresent() && isLate(peer)) {
        boolean asked = peer.probedNanos != 0 && peer.probedNanos - overdueNanos >= 0;
        if (!asked && executor.hasBudget()) {
          probe(peer, nowNanos);
        }
        all &= asked && peer.answered;
      }
    }
    executor.spend(members.size() * 4L);
    return all;
  }

  /** Answers another rank's probe. */
  void answer(Peer peer, long sequence) {
    Fingerprint own = mailbox.history.get(sequence);
    peer.link().send(peer.frame(FrameType.ANSWER, sequence, own.signature(), own.extent()));
  }

  /** Takes the answer to one of this rank's probes. */
  void answered(Peer peer, Frame answer) {
    peer.answered |=
        answer.sequence == sequence() || sequence() != overdue || overdue == NO_COLLECTIVE;
    Fingerprint own = mailbox.history.get(answer.sequence);
    if (own.signature() == 0 || answer.signature == 0) {
      return;
    } else if (!own.agrees(answer.signature, answer.count)) {
      Fingerprint theirs = new Fingerprint(answer.signature, answer.count);
      throw members.disagreement(answer.sequence, own, peer, theirs);
    }
    peer.knownStarted = Math.max(peer.knownStarted, answer.sequence + 1);
  }

  private void expire(PendingCall call, long timeoutNanos, long nowNanos) {
    List<Integer> missing = missing(call, true);
    String message =
        "%s on rank %d timed out after %s, waiting for %s; a longer timeout (Group.withTimeout) allows more time"
            .formatted(
                Fingerprint.describe(call.call().call),
                members.rank(),
                Units.formatDuration(Duration.ofNanos(timeoutNanos)),
                Members.describe(missing));
    if (call.operation() instanceof ScheduleRunner
        && missing.stream().anyMatch(rank -> isLate(members.peer(rank)))) {
      message += ". The ranks' histories part at collective " + mailbox.history.started();
    }
    mailbox.fail(
        members.failure(Failure.Kind.KIND_TIMEOUT, inquiry.addTo(message, nowNanos), missing),
        Mailbox.Spread.TO_ALL);
  }

  /** Returns the ranks that have not made the call, or else those that it waits for directly. */
  private List<Integer> missing(PendingCall call, boolean askedAll) {
    // One that waits for its turn waits for whatever holds that turn.
    PendingCall waiting = call.operation() == null ? mailbox.calls.holderOfTurn() : call;
    Operation operation = waiting == null ? null : waiting.operation();
    if (!(operation instanceof ScheduleRunner)) {
      return operation == null ? List.of() : operation.awaited();
    }
    List<Integer> late =
        (askedAll ? members.others() : operation.late())
            .stream().filter(rank -> isLate(members.peer(rank))).toList();
    return late.isEmpty() ? operation.awaited() : late;
  }

  /** Describes the oldest calls that have waited at least this long. */
  List<Stall> stalls(long leastNanos) {
    long now = executor.now();
    return Stream.concat(
            Stream.ofNullable(mailbox.calls.holderOfTurn()),
            mailbox.calls.stream().limit(MOST_STALLS))
        .distinct()
        .filter(call -> call.operation() != null && !call.call().kind.hasParts())
        .filter(call -> call.waitedNanos(now) >= leastNanos)
        .map(call -> stall(call, call.waitedNanos(now)))
        .toList();
  }

  private Stall stall(PendingCall call, long waitedNanos) {
    Membership group = members.membership();
    return Stall.newBuilder()
        .setAttemptId(group.getAttemptId())
        .setGroupId(group.getGroupId())
        .setGroup(group.getName())
        .setCall(Fingerprint.describe(call.call().call))
        .setCollective(call.operation() instanceof ScheduleRunner ? mailbox.history.started() : 0)
        .putWaitedMillis(
            members.worldRank(members.rank()), Duration.ofNanos(waitedNanos).toMillis())
        .addAllWaitingFor(
            missing(call, members.isSmall()).stream().map(members::worldRank).toList())
        .addAllQueued(
            call.operation() instanceof Receive ? mailbox.unmatched(MOST_QUEUED) : List.of())
        .build();
  }
}
