package io.tutti.internal.worker.operation;

import static java.util.Objects.requireNonNull;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.executor.Waker;
import io.tutti.internal.worker.group.Extent;
import io.tutti.internal.worker.group.Fingerprint;
import io.tutti.internal.worker.group.History;
import io.tutti.internal.worker.group.Inbox;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.group.Message;
import io.tutti.internal.worker.group.Peer;
import io.tutti.internal.worker.kernel.Reducer;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.schedule.Schedule.From;
import io.tutti.internal.worker.schedule.Schedule.Offer;
import io.tutti.internal.worker.schedule.Schedule.Range;
import io.tutti.internal.worker.schedule.Schedule.Source;
import io.tutti.internal.worker.schedule.Schedule.Space;
import io.tutti.internal.worker.tensor.RankMemory;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Runs a group's collectives, one at a time, by their schedules.
 *
 * <p>A take first gathers its sources, and then moves their bytes. One that lacks a message is set
 * aside until that arrives, so a round takes time in proportion to its messages.
 */
public final class ScheduleRunner implements Operation {
  private static final CompiledSchedule.Round[] NO_ROUNDS = {};

  private final Members members;
  private final History history;
  private final Inbox inbox;
  private final RankMemory memory;
  private final Executor executor;
  private final Route route;
  private final Supplier<Transfer> newTransfer;

  // The call.
  private @Nullable BoundCall call;
  private @Nullable Waker waker;
  private RankMemory.@Nullable Loan scratch;
  private boolean awaitsScratch;
  private Fingerprint fingerprint = Fingerprint.UNKNOWN;
  private DType type = DType.UINT8;
  private long sequence;
  private CompiledSchedule.Round[] rounds = NO_ROUNDS;
  private int inlineBytes;
  private boolean lingers;
  private int round;
  private int firstRound;
  private int firstOffer;

  /** Not null until the schedule is known. */
  private @Nullable DevicePoll poll;

  // The round's offers.
  private final Parcels parcels;
  private int offersMade;
  private boolean awaitsCredit;

  // The round's takes.
  private final ArrayDeque<Transfer> spareTransfers = new ArrayDeque<>();
  private final IntStack gathering = new IntStack();
  private final IntStack moving = new IntStack();
  private @Nullable Transfer[] transfers = {};
  private boolean[] taken = {};
  private int takesLeft;

  /** Whether a payload has just come that, unless it is used now, must be copied aside. */
  private boolean urgent;

  ScheduleRunner(
      Members members,
      History history,
      Inbox inbox,
      RankMemory memory,
      Executor executor,
      Route route,
      Function<Consumer<Parcel>, Parcel> newParcel,
      Supplier<Transfer> newTransfer) {
    this.members = members;
    this.history = history;
    this.inbox = inbox;
    this.memory = memory;
    this.executor = executor;
    this.route = route;
    parcels = new Parcels(newParcel, this::wake);
    this.newTransfer = newTransfer;
  }

  public void begin(BoundCall next, Waker task) {
    CompiledSchedule schedule = requireNonNull(next.schedule);
    call = next;
    waker = task;
    Span span = Fingerprint.anySpan(next.call);
    type = span == null ? DType.UINT8 : span.type();
    fingerprint = schedule.fingerprint;
    sequence = history.add(schedule.signature, schedule.extent);
    Message odd = inbox.findDisagreeing(sequence, fingerprint);
    if (odd != null) {
      throw disagreement(odd);
    }
    members.requireAllFor(sequence);
    if (schedule.onGpus == null) {
      follow(schedule);
    } else {
      poll = new DevicePoll(members, inbox, this::nextFrom, next.isOnGpus());
    }
  }

  private void follow(CompiledSchedule schedule) {
    if (schedule.scratchBytes > 0) {
      scratch = memory.borrow(call().scratchStorage(), schedule.scratchBytes);
    }
    rounds = schedule.rounds;
    inlineBytes = schedule.inlineBytes;
    lingers = schedule.lingers;
    beginRound(firstRound);
    offersMade = firstOffer;
    resumeAt(0, 0);
  }

  /** Has the next call begin where {@link InlineRunner} gave it up. */
  void resumeAt(int roundIndex, int offerIndex) {
    firstRound = roundIndex;
    firstOffer = offerIndex;
  }

  /** Returns whether the latest collective is unfinished. */
  public boolean isRunning() {
    return round < rounds.length || poll != null;
  }

  /** Queues a message, and checks it if this rank has made the call that it belongs to. */
  public void arrive(Message message) {
    inbox.add(message);
    if (message.sequence >= history.started()) {
      return;
    } else if (!isRunning() || !message.isFor(sequence, fingerprint)) {
      throw disagreement(message);
    }
    urgent = !message.isOffer();
    reconsider(message.from());
  }

  /** Has the take that waits for a peer look again. */
  public void reconsider(Peer peer) {
    if (isRunning() && peer.takeSetAside != 0) {
      gathering.push(peer.takeSetAside - 1);
      peer.takeSetAside = 0;
    }
  }

  private FailureException disagreement(Message message) {
    Fingerprint own =
        isRunning() && message.sequence == sequence ? fingerprint : history.get(message.sequence);
    Fingerprint theirs = new Fingerprint(message.signature, message.extent);
    return members.disagreement(message.sequence, own, message.from(), theirs);
  }

  private void beginRound(int index) {
    round = index;
    offersMade = 0;
    parcels.beginRound(index);
    takesLeft = isRunning() ? rounds[round].takes.length : 0;
    if (taken.length < takesLeft) {
      taken = new boolean[takesLeft];
      transfers = new Transfer[takesLeft];
    }
    for (int take = 0; take < takesLeft; take++) {
      taken[take] = false;
      gathering.push(take);
    }
  }

  @Override
  public boolean advance() {
    if (poll != null && !endPoll(poll)) {
      return false;
    }
    awaitsScratch = scratch != null && !scratch.isReady();
    if (awaitsScratch) {
      return false;
    }
    while (isRunning()) {
      CompiledSchedule.Round current = rounds[round];
      // Offers come first: a take may overwrite what a small offer has yet to copy.
      if (!makeOffers(current)) {
        return false;
      }
      while (!gathering.isEmpty()) {
        gather(gathering.pop(), current);
      }
      move();
      if (takesLeft > 0 || !areReleased()) {
        return false;
      }
      beginRound(round + 1);
    }
    end();
    return true;
  }

  private boolean endPoll(DevicePoll running) {
    if (!running.advance(sequence, fingerprint)) {
      return false;
    }
    poll = null;
    CompiledSchedule schedule = requireNonNull(call().schedule);
    follow(running.isUnanimous() ? requireNonNull(schedule.onGpus) : schedule);
    return true;
  }

  @Override
  public boolean awaitsEvent() {
    if (poll != null) {
      return poll.hasToldAll();
    } else if (awaitsScratch) {
      return false;
    }
    return offersMade < rounds[round].offers.length ? awaitsCredit : moving.isEmpty();
  }

  private boolean makeOffers(CompiledSchedule.Round current) {
    awaitsCredit = false;
    for (int first = offersMade; offersMade < current.offers.length; offersMade++) {
      if (offersMade > first && !executor.hasBudget()) {
        return false;
      }
      Parcel parcel = pack(current.offers[offersMade], current.rewritten[offersMade]);
      if (!members.isSmall() && parcel.isWayCrowded()) {
        return false;
      }
      Route.Outcome outcome = route.send(parcel);
      if (outcome != Route.Outcome.SENT) {
        awaitsCredit = outcome == Route.Outcome.AWAITS_CREDIT;
        return false;
      }
      parcels.noteSent(current.offers[offersMade].lingers());
    }
    return true;
  }

  private Parcel pack(Offer offer, boolean rewritten) {
    Peer peer = members.peer(offer.peer());
    members.requireFor(sequence, fingerprint, peer);
    Parcel parcel = parcels.next();
    parcel.label(peer, false, sequence, fingerprint.signature(), fingerprint.extent());
    parcel.fill(block(offer.range()), offset(offer.range()), offer.range().bytes());
    parcel.inlineBytes = inlineBytes;
    parcel.rewritten = rewritten;
    parcel.waitsForCredit = !lingers;
    return parcel;
  }

  private void wake() {
    requireNonNull(waker).wake();
    executor.stopDelivering();
  }

  private boolean areReleased() {
    if (!members.isIntact()) {
      parcels.awaited().forEach(peer -> members.requireFor(sequence, fingerprint, peer));
    }
    return parcels.noneIsDue();
  }

  /** Adds a take's sources in order, as far as they have come. */
  private void gather(int index, CompiledSchedule.Round current) {
    CompiledSchedule.Take take = current.takes[index];
    for (int source = gathered(index); source < take.sources.length; source++) {
      if (take.sources[source] instanceof From(int rank)) {
        Peer from = members.peer(rank);
        if (!hasMessage(from, take.target.bytes())) {
          from.takeSetAside = index + 1;
          return;
        }
        transfer(index, take).add(inbox.remove(from));
      } else if (take.sources[source] instanceof Range range) {
        transfer(index, take).add(block(range), offset(range));
      } else {
        transfer(index, take).add(Identities.reader(type, requireNonNull(call().call.reduction())));
      }
    }
    moving.push(index);
  }

  private int gathered(int take) {
    Transfer transfer = transfers[take];
    return transfer == null ? 0 : transfer.added();
  }

  /** Returns a take's transfer, which it gets with its first source. */
  private Transfer transfer(int index, CompiledSchedule.Take take) {
    Transfer transfer = transfers[index];
    if (transfer == null) {
      transfer = spareTransfers.isEmpty() ? newTransfer.get() : spareTransfers.removeLast();
      begin(transfer, take);
      transfer.hint(take.targetWasOffered, take.resultGoesBack, rounds[round].takes.length);
      transfers[index] = transfer;
    }
    return transfer;
  }

  private void begin(Transfer transfer, CompiledSchedule.Take take) {
    Block block = block(take.target);
    long offset = offset(take.target);
    long bytes = take.target.bytes();
    ReduceOp op = call().call.reduction();
    switch (take.action) {
      case COPY -> transfer.begin(block, offset, bytes, 1, type, null);
      case FOLD -> transfer.begin(block, offset, bytes, take.sources.length, type, op);
      case WIDEN -> {
        transfer.begin(block, offset, bytes, 1, partialType(), null);
        transfer.convertFrom(type, 1);
      }
      case ACCUMULATE -> {
        ReduceOp step = op == ReduceOp.AVG ? ReduceOp.SUM : op;
        transfer.begin(block, offset, bytes, take.sources.length, partialType(), step);
      }
      case FINISH -> {
        transfer.begin(block, offset, bytes, 1, type, null);
        transfer.convertFrom(partialType(), op == ReduceOp.AVG ? members.size() : 1);
      }
    }
  }

  private DType partialType() {
    return requireNonNull(Reducer.partialType(type, requireNonNull(call().call.reduction())));
  }

  /** Returns whether the peer's next message has come, and throws unless it is the one expected. */
  private boolean hasMessage(Peer peer, long bytes) {
    Message message = nextFrom(peer);
    if (message != null && message.bytes != bytes) {
      throw members.mismatch(
          "in %s, rank %d expected %d elements from rank %d, which sent %d"
              .formatted(
                  fingerprint,
                  members.rank(),
                  bytes / type.bytes(),
                  peer.rank,
                  message.bytes / type.bytes()));
    }
    return message != null;
  }

  /** Returns the peer's next message if it has come, and throws unless it belongs to this call. */
  private @Nullable Message nextFrom(Peer peer) {
    Message message = inbox.peek(peer);
    if (message == null) {
      // Waiting makes the link, whose end shows a death.
      peer.link();
      members.requireFor(sequence, fingerprint, peer);
      return null;
    } else if (message.sequence > sequence) {
      throw members.disagreement(sequence, fingerprint, peer, Fingerprint.UNKNOWN);
    } else if (!message.isFor(sequence, fingerprint)) {
      throw disagreement(message);
    }
    if (message.extent != fingerprint.extent() && Extent.isFlat(fingerprint.extent())) {
      // A flat tensor takes on the first shape that it meets, so that two others cannot differ.
      fingerprint = new Fingerprint(message.signature, message.extent);
    }
    peer.knownStarted = Math.max(peer.knownStarted, sequence + 1);
    return message;
  }

  /** Gives the takes that have all their sources a step each, the latest first. */
  private void move() {
    for (int place = moving.size() - 1; place >= 0 && (urgent || executor.hasBudget()); place--) {
      urgent = false;
      int take = moving.get(place);
      Transfer transfer = requireNonNull(transfers[take]);
      if (transfer.advance()) {
        moving.replaceWithTop(place);
        spareTransfers.add(transfer);
        transfers[take] = null;
        taken[take] = true;
        takesLeft--;
      }
    }
  }

  private BoundCall call() {
    return requireNonNull(call);
  }

  private Block block(Range range) {
    if (range.bytes() == 0) {
      return Block.NATIVE;
    }
    return range.space() == Space.SCRATCH
        ? requireNonNull(scratch).block()
        : call().operand(range.space()).block;
  }

  private long offset(Range range) {
    boolean inTensor = range.bytes() > 0 && range.space() != Space.SCRATCH;
    return range.offset() + (inTensor ? call().operand(range.space()).offset : 0);
  }

  private void end() {
    call = null;
    waker = null;
    if (scratch != null) {
      memory.giveBack(scratch);
      scratch = null;
    }
  }

  /** It never runs again, since its group has failed. */
  @Override
  public void cancel() {
    parcels.cancel();
    for (Transfer transfer : transfers) {
      if (transfer != null) {
        transfer.cancel();
      }
    }
    members.known().forEach(Peer::releaseAnswer);
    rounds = NO_ROUNDS;
    poll = null;
    end();
  }

  @Override
  public List<Integer> awaited() {
    if (poll != null) {
      return poll.awaited();
    }
    BitSet ranks = sources(false);
    if (isRunning()) {
      Offer[] offers = rounds[round].offers;
      for (int offer = offersMade; offer < offers.length; offer++) {
        ranks.set(offers[offer].peer());
      }
      parcels.awaited().forEach(peer -> ranks.set(peer.rank));
    }
    return ranks.stream().boxed().toList();
  }

  /** With every message at hand, it waits for those who have yet to read its own. */
  @Override
  public List<Integer> late() {
    BitSet silent = poll != null ? new BitSet() : sources(true);
    return silent.isEmpty() ? awaited() : silent.stream().boxed().toList();
  }

  /** Returns the senders of the round's unfinished takes, or those whose message has not come. */
  private BitSet sources(boolean silentOnly) {
    BitSet ranks = new BitSet();
    for (int take = 0; isRunning() && take < rounds[round].takes.length; take++) {
      Source[] sources = rounds[round].takes[take].sources;
      for (int at = silentOnly ? gathered(take) : 0; !taken[take] && at < sources.length; at++) {
        if (sources[at] instanceof From(int rank) && !(silentOnly && inbox.hasFrom(rank))) {
          ranks.set(rank);
        }
      }
    }
    return ranks;
  }
}
