package io.tutti.internal.worker.engine;

import static java.util.Objects.requireNonNull;

import io.tutti.DType;
import io.tutti.ReduceOp;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.Span;
import io.tutti.internal.worker.cuda.Gpu;
import io.tutti.internal.worker.link.FrameType;
import io.tutti.internal.worker.link.Link;
import io.tutti.internal.worker.link.Medium;
import io.tutti.internal.worker.link.Outflow;
import io.tutti.internal.worker.memory.Block;
import io.tutti.internal.worker.schedule.Schedule;
import io.tutti.internal.worker.schedule.Schedule.From;
import io.tutti.internal.worker.schedule.Schedule.Offer;
import io.tutti.internal.worker.schedule.Schedule.Range;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** Runs a group's collectives, one at a time, by their schedules. */
final class Collective implements Operation {
  private static final Routine.Round[] NO_ROUNDS = {};

  private final Group group;
  private final List<Outflow> outflows = new ArrayList<>();
  private final List<Transfer> transfers = new ArrayList<>();
  private boolean[] taken = {};

  private @Nullable Span in;
  private @Nullable Span out;
  private @Nullable ArrayWindow window;
  private @Nullable Block scratch;
  private final Snapshot snapshot;

  /** Where the scratch lies: on the output's GPU, or else the input's. Null if neither has one. */
  private @Nullable Gpu gpu;

  private DType type = DType.UINT8;
  private @Nullable ReduceOp reduction;
  private long sequence;
  private long signature;
  private long count;

  private Routine.Round[] rounds = NO_ROUNDS;
  private int inlineBytes;
  private int round;
  private int offersMade;
  private int takesLeft;
  private int firstRound;
  private int firstOffer;

  /** Messages that have arrived, and that no take has claimed yet. */
  private int unclaimed;

  Collective(Group group) {
    this.group = group;
    snapshot = new Snapshot(group.machinery);
  }

  Collective begin(Call call, Routine routine, @Nullable ArrayWindow arrayWindow) {
    window = arrayWindow;
    in = call.in();
    out = call.out();
    gpu = Allocation.gpu(out);
    gpu = gpu != null ? gpu : Allocation.gpu(in);
    Span span = Fingerprint.anySpan(call);
    type = span == null ? DType.UINT8 : span.type();
    reduction = call.reduction();
    signature = routine.signature;
    count = routine.count;
    sequence = group.history.add(signature, count);
    Message odd = isQuiet() ? null : findDisagreeing(sequence, routine);
    if (odd != null) {
      throw disagreement(odd);
    }
    group.requireAllFor(sequence);
    if (routine.scratchBytes > 0) {
      scratch = group.owner.borrowScratch(gpu, routine.scratchBytes);
    }
    rounds = routine.rounds;
    inlineBytes = routine.inlineBytes;
    beginRound(firstRound);
    offersMade = firstOffer;
    resumeAt(0, 0);
    return this;
  }

  /** Has the next call begin where {@link Express} gave it up. */
  void resumeAt(int roundIndex, int offerIndex) {
    firstRound = roundIndex;
    firstOffer = offerIndex;
  }

  /** Returns whether every message that has arrived has been used. */
  boolean isQuiet() {
    return unclaimed == 0;
  }

  /** Returns whether the latest collective is unfinished. */
  boolean isRunning() {
    return round < rounds.length;
  }

  /** Queues a message, and checks it if this rank has made the call that it belongs to. */
  void arrive(Message message) {
    message.from().inbox.add(message);
    unclaimed++;
    boolean finished = message.sequence < group.history.started() - (isRunning() ? 1 : 0);
    if (finished || (message.sequence < group.history.started() && !matches(message))) {
      throw disagreement(message);
    }
  }

  /** Finds a message that disagrees with a call, even from a rank that the call never reads. */
  @Nullable Message findDisagreeing(long call, Routine routine) {
    List<Peer> peers = group.knownPeers();
    for (int index = 0; index < peers.size(); index++) {
      Message message = peers.get(index).inbox.peek();
      if (message != null
          && message.sequence <= call
          && !message.isFor(call, routine.signature, routine.count)) {
        return message;
      }
    }
    return null;
  }

  private boolean matches(Message message) {
    return message.isFor(sequence, signature, count);
  }

  private FailureException disagreement(Message message) {
    return group.disagreement(message.sequence, message.from(), message.signature, message.count);
  }

  private void beginRound(int index) {
    round = index;
    offersMade = 0;
    if (window != null) {
      window.enter(index);
    }
    if (!isRunning()) {
      return;
    }
    Routine.Take[] takes = rounds[round].takes;
    makeRoom(rounds[round].offers.length, takes.length);
    takesLeft = takes.length;
    for (int take = 0; take < takes.length; take++) {
      Range target = takes[take].target;
      ReduceOp folding = takes[take].folds ? reduction : null;
      int sources = takes[take].sources.length;
      transfers.get(take).begin(address(target), target.bytes(), sources, type, folding);
      Gpu home = gpu(target);
      if (home != null) {
        transfers.get(take).targetIsOn(home);
      }
      if (takes[take].targetWasOffered) {
        transfers.get(take).targetWasOffered();
      }
      if (takes[take].resultGoesBack) {
        transfers.get(take).resultGoesBack();
      }
      taken[take] = false;
    }
  }

  private void makeRoom(int offers, int takes) {
    while (outflows.size() < offers) {
      outflows.add(new Outflow(() -> {}));
    }
    while (transfers.size() < takes) {
      transfers.add(new Transfer(group.machinery));
    }
    if (taken.length < takes) {
      taken = Arrays.copyOf(taken, takes);
    }
  }

  @Override
  public boolean advance() {
    if (gpu != null) {
      Allocation.checkGpu(in);
      Allocation.checkGpu(out);
    }
    long movedBytes = 0;
    while (isRunning()) {
      Routine.Round current = rounds[round];
      // Offers come first: a take may overwrite what a small offer has yet to copy.
      if (!makeOffers(current) || movedBytes >= CHUNK_BYTES) {
        return false;
      }
      for (int take = 0; takesLeft > 0 && take < current.takes.length; take++) {
        if (!taken[take] && advance(current.takes[take], transfers.get(take))) {
          taken[take] = true;
          takesLeft--;
          movedBytes += current.takes[take].target.bytes();
        }
      }
      if (takesLeft > 0 || !areReleased(current.offers)) {
        return false;
      }
      beginRound(round + 1);
    }
    end();
    return true;
  }

  private boolean makeOffers(Routine.Round current) {
    Offer[] offers = current.offers;
    for (; offersMade < offers.length; offersMade++) {
      Peer peer = group.peer(offers[offersMade].peer());
      Range range = offers[offersMade].range();
      Link link = peer.link();
      peer.requirePresent();
      long bytes = range.bytes();
      Gpu home = gpu(range);
      if (current.suitsTray[offersMade] && home == null && tryTray(peer, range)) {
        continue;
      } else if (bytes > Math.max(inlineBytes, link.medium().inlineBytes())) {
        var header = peer.frame(FrameType.SHARE_OFFER, sequence, signature, count);
        outflows.get(offersMade).offer(link, header, block(range), offset(range), bytes);
        if (window != null && link.medium() != Medium.TCP) {
          window.noteReadInPlace();
        }
        continue;
      }
      if (!peer.shareCredit.allows(bytes, link.medium())
          || (home != null && !snapshot.take(home, address(range), bytes))) {
        return false;
      }
      long payload = home == null ? address(range) : snapshot.address();
      var frame = peer.frame(FrameType.SHARE, sequence, signature, count);
      if (!peer.trySend(frame, payload, bytes)) {
        return false;
      }
    }
    if (gpu != null) {
      snapshot.drop();
    }
    return true;
  }

  private boolean tryTray(Peer peer, Range range) {
    // If the link has ended, this address is unmapped, but then there is no tray to reserve.
    long answer = peer.releaseAnswer();
    var frame = peer.frame(FrameType.SHARE, sequence, signature, count);
    return peer.link().reserveTray(range.bytes())
        && peer.trySend(frame, answer != 0 ? answer : address(range), range.bytes());
  }

  private boolean areReleased(Offer[] offers) {
    for (int offer = 0; offer < offers.length; offer++) {
      if (!outflows.get(offer).isReleased()) {
        group.peer(offers[offer].peer()).requirePresent();
        return false;
      }
    }
    return true;
  }

  private boolean advance(Routine.Take take, Transfer transfer) {
    while (transfer.added() < take.sources.length) {
      if (take.sources[transfer.added()] instanceof From(int rank)) {
        Message message = claim(group.peer(rank), take.target.bytes());
        if (message == null) {
          return false;
        }
        transfer.add(message);
      } else {
        Range range = (Range) take.sources[transfer.added()];
        transfer.add(address(range));
        Gpu home = gpu(range);
        if (home != null) {
          transfer.sourceIsOn(home);
        }
      }
    }
    return transfer.advance();
  }

  private @Nullable Message claim(Peer peer, long bytes) {
    Message message = peer.inbox.peek();
    if (message == null) {
      // Waiting makes the link, whose end shows a death.
      peer.link();
      peer.requirePresent();
      return null;
    }
    if (message.sequence > sequence) {
      throw group.disagreement(sequence, peer, 0, 0);
    } else if (!matches(message)) {
      throw disagreement(message);
    } else if (message.bytes != bytes) {
      throw group.mismatch(
          "in %s, rank %d expected %d elements from rank %d, which sent %d"
              .formatted(
                  Fingerprint.describe(signature, count),
                  group.rank(),
                  bytes / type.bytes(),
                  peer.rank,
                  message.bytes / type.bytes()));
    }
    return claimFirst(peer);
  }

  /** Takes a peer's earliest message, which the caller has checked. */
  Message claimFirst(Peer peer) {
    unclaimed--;
    return peer.inbox.remove();
  }

  private long address(Range range) {
    return range.bytes() == 0 ? 0 : block(range).address() + offset(range);
  }

  private @Nullable Gpu gpu(Range range) {
    return gpu == null || range.bytes() == 0 ? null : Gpu.of(block(range));
  }

  private Block block(Range range) {
    return range.space() == Schedule.Space.SCRATCH
        ? requireNonNull(scratch)
        : Allocation.of(span(range)).block;
  }

  private long offset(Range range) {
    if (range.space() == Schedule.Space.SCRATCH) {
      return range.offset();
    }
    return range.offset() + (window == null ? span(range).offset() : -window.start());
  }

  private Span span(Range range) {
    return requireNonNull(range.space() == Schedule.Space.IN ? in : out);
  }

  private void end() {
    if (scratch != null) {
      group.owner.returnScratch(scratch);
      scratch = null;
    }
  }

  @Override
  public void cancel() {
    outflows.forEach(Outflow::release);
    transfers.forEach(Transfer::cancel);
    group.knownPeers().forEach(Peer::releaseAnswer);
    snapshot.drop();
    rounds = NO_ROUNDS;
    end();
  }

  @Override
  public List<Integer> awaited() {
    if (!isRunning()) {
      return List.of();
    }
    Set<Integer> ranks = new TreeSet<>();
    Routine.Round current = rounds[round];
    for (int offer = 0; offer < current.offers.length; offer++) {
      if (offer >= offersMade || !outflows.get(offer).isReleased()) {
        ranks.add(current.offers[offer].peer());
      }
    }
    for (int take = 0; take < current.takes.length; take++) {
      for (Schedule.Source source : current.takes[take].sources) {
        if (!taken[take] && source instanceof From(int rank)) {
          ranks.add(rank);
        }
      }
    }
    return List.copyOf(ranks);
  }

  /** Returns the ranks whose message for this round has not arrived. */
  List<Integer> silent() {
    List<Integer> ranks = new ArrayList<>();
    for (int take = 0; isRunning() && take < rounds[round].takes.length; take++) {
      Schedule.Source[] sources = rounds[round].takes[take].sources;
      for (int source = transfers.get(take).added(); source < sources.length; source++) {
        if (sources[source] instanceof From(int rank) && group.peer(rank).inbox.isEmpty()) {
          ranks.add(rank);
        }
      }
    }
    return ranks;
  }
}
