package io.tutti.internal.worker.engine;

import static java.util.stream.Collectors.joining;

import com.google.common.base.Ascii;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.worker.link.FrameType;
import io.tutti.internal.worker.memory.Raw;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One rank's state in one group: its members, and the one path by which it fails. */
final class Group {
  private static final int LISTED_RANKS = 16;
  private static final int CAUSE_CHARACTERS = 4000;

  /** Who is told of a failure. */
  enum Spread {
    /** Every member, because only this rank knows. */
    TO_ALL,
    /** Members with a link, which may be reading this rank's offers. */
    TO_LINKED
  }

  final Rank owner;
  final Machinery machinery;
  final long mailbox;
  final Express express;
  final History history = new History();
  final Collective collective;
  final Matcher matcher = new Matcher();
  final Watch watch = new Watch(this);
  final Inbound inbound = new Inbound(this);

  /** Programs with collectives, in the order started. Only the first runs. */
  final ArrayDeque<Program> turns = new ArrayDeque<>(2);

  final CompletableFuture<Failure> failed = new CompletableFuture<>();

  private final List<Peer> knownPeers = new ArrayList<>();
  private Membership membership = Membership.getDefaultInstance();
  private @Nullable Peer[] peers = {};
  private int rank;

  /** A mask, since code compiled for one value of a flag is thrown away at the other. */
  private int spinMask;

  /** Kept between blocking calls, so that they allocate nothing. */
  private @Nullable Program spare;

  private int absentOthers;
  private @Nullable Peer firstLeaver;
  private @Nullable Failure failure;
  private boolean failureReported;
  private boolean closed;

  Group(Rank owner, Machinery machinery) {
    this.owner = owner;
    this.machinery = machinery;
    collective = new Collective(this);
    mailbox = machinery.mailboxes.add(this);
    express = new Express(this, machinery);
  }

  void bind(Membership members, int ownRank) {
    membership = members;
    rank = ownRank;
    peers = new Peer[members.getMembersCount()];
    String host = workerOf(rank).getHostId();
    int neighbours = ranks(member -> workerOf(member).getHostId().equals(host)).size();
    spinMask = neighbours > Runtime.getRuntime().availableProcessors() ? 0 : -1;
    inbound.replay();
  }

  boolean isBound() {
    return peers.length > 0;
  }

  Membership membership() {
    return membership;
  }

  int rank() {
    return rank;
  }

  int size() {
    return peers.length;
  }

  int worldRank(int member) {
    return membership.getMembers(member).getWorldRank();
  }

  WorkerInfo workerOf(int member) {
    return membership.getWorkers(membership.getMembers(member).getWorker());
  }

  /** Returns this much spinning, or none if it would hold up members that have no CPU. */
  int spins(int most) {
    return most & spinMask;
  }

  Peer peer(int member) {
    Peer peer = peers[member];
    if (peer == null) {
      peer = new Peer(this, member, workerOf(member), membership.getMembers(member).getMailbox());
      peers[member] = peer;
      knownPeers.add(peer);
    }
    return peer;
  }

  Program takeProgram() {
    Program program = spare != null ? spare : new Program(this);
    spare = null;
    return program;
  }

  void recycle(Program program) {
    spare = program;
  }

  /** Returns the peers that this rank has had dealings with. */
  List<Peer> knownPeers() {
    return knownPeers;
  }

  List<Integer> ranks(IntPredicate wanted) {
    return IntStream.range(0, size()).filter(wanted).boxed().toList();
  }

  List<Integer> otherRanks() {
    return ranks(member -> member != rank);
  }

  private List<Peer> presentPeers() {
    return otherRanks().stream().map(this::peer).filter(peer -> peer.absence == null).toList();
  }

  /** Returns the other members whose workers this one has a link to. */
  List<Peer> linkedPeers() {
    return otherRanks().stream()
        .filter(member -> machinery.links().existing(workerOf(member).getId()) != null)
        .map(this::peer)
        .toList();
  }

  /** Returns whether no member has left or gone. */
  boolean isIntact() {
    return absentOthers == 0;
  }

  /** Throws unless a call may start. */
  void checkUsable() {
    if (closed) {
      throw new IllegalStateException(name() + " is closed");
    } else if (failure != null) {
      failureReported = true;
      throw Failures.toException(failure);
    }
  }

  /** Notes that nothing more will come from a member, which fails only the calls that need it. */
  void markAbsent(Peer peer, String reason) {
    peer.sawLeave = true;
    if (peer.absence == null) {
      peer.absence = reason;
      absentOthers++;
      machinery.executor().wakeAll();
    }
  }

  /** Notes that a member closed the group after this many collectives. */
  void markLeft(Peer peer, long collectives) {
    markAbsent(peer, "closed the group");
    peer.knownStarted = collectives;
    if (firstLeaver == null || collectives < firstLeaver.knownStarted) {
      firstLeaver = peer;
    }
    if (collective.isRunning()) {
      requireAllFor(history.started() - 1);
    }
  }

  /** Fails a collective that some member left before. */
  void requireAllFor(long sequence) {
    if (firstLeaver != null && firstLeaver.knownStarted <= sequence) {
      firstLeaver.requirePresent();
    }
  }

  void requireAnyOther() {
    if (absentOthers > 0 && absentOthers == size() - 1) {
      Peer first = peer(otherRanks().getFirst());
      String message = "no other rank is left to send; rank " + first.rank + " " + first.absence;
      throw new FailureException(failure(Failure.Kind.KIND_RANK_FAILED, message, otherRanks()));
    }
  }

  /** Fails the group because of those members, unless they had left it. */
  void failMembers(IntPredicate dead, String reason) {
    List<Integer> members = ranks(member -> dead.test(member) && peer(member).absence == null);
    members.forEach(member -> markAbsent(peer(member), "failed"));
    if (!members.isEmpty()) {
      String message = describe(members) + " failed: " + reason;
      fail(failure(Failure.Kind.KIND_RANK_FAILED, message, members), Spread.TO_LINKED);
    }
  }

  /** Fails the group because of this rank. The reason completes "rank 2 ...". */
  void failOwnRank(String reason) {
    String message = "rank " + rank + " " + reason;
    fail(failure(Failure.Kind.KIND_RANK_FAILED, message, List.of(rank)), Spread.TO_ALL);
  }

  /** Fails every call, now and later, with the first cause given. */
  void fail(Failure cause, Spread spread) {
    if (failure != null) {
      return;
    }
    String message = Ascii.truncate(cause.getMessage(), CAUSE_CHARACTERS, "...");
    Failure first = cause.toBuilder().setMessage(message).build();
    failure = first;
    owner.expectStrayReaders();
    // Aborts go first: they void this rank's offers before any caller can write to them.
    List<Peer> told = spread == Spread.TO_ALL ? presentPeers() : linkedPeers();
    told.forEach(this::sendAbort);
    for (Program program : programs()) {
      program.fail(first);
      failureReported = true;
    }
    discardMessages();
    machinery.executor().afterUnlock(() -> failed.complete(first));
  }

  boolean hasFailed() {
    return failure != null;
  }

  void sendAbort(Peer peer) {
    byte[] cause = failure == null ? new byte[0] : failure.toByteArray();
    long address = machinery.pool.take(cause.length);
    MemorySegment.copy(MemorySegment.ofArray(cause), 0, Raw.ALL, address, cause.length);
    peer.link().send(peer.frame(FrameType.ABORT, 0, 0, 0).carrying(address, cause.length));
    machinery.pool.give(address, cause.length);
  }

  private List<Program> programs() {
    return machinery.executor().tasks().stream()
        .filter(task -> task instanceof Program && equals(task.group))
        .map(Program.class::cast)
        .toList();
  }

  /** Refuses new calls and ends running ones. Returns false if it was closed already. */
  boolean beginClosing() {
    if (closed) {
      return false;
    }
    closed = true;
    for (Program program : programs()) {
      if (program.isOnlyListening()) {
        program.fail(failure(Failure.Kind.KIND_CLOSED, "the group was closed"));
      }
    }
    if (!programs().isEmpty()) {
      failOwnRank("closed the group with calls still running");
    }
    return true;
  }

  /** Closes the mailbox, and returns a mismatch that no call has reported. */
  @Nullable Failure finishClosing() {
    machinery.mailboxes.remove(mailbox);
    discardMessages();
    inbound.discardEarly();
    boolean mismatch = failure != null && failure.getKind() == Failure.Kind.KIND_MISMATCH;
    return mismatch && !failureReported ? failure : null;
  }

  private void discardMessages() {
    matcher.discardAll();
    for (Peer peer : knownPeers) {
      peer.inbox.forEach(Message::discard);
      peer.inbox.clear();
    }
  }

  /** Describes a peer's collective that differs from this rank's of the same number. */
  FailureException disagreement(long sequence, Peer peer, long signature, long count) {
    long ownSignature = history.signature(sequence);
    long ownCount = history.count(sequence);
    return mismatch(
        "at collective %d, %s"
            .formatted(
                sequence + 1,
                Fingerprint.contrast(rank, ownSignature, ownCount, peer.rank, signature, count)));
  }

  FailureException mismatch(String details) {
    return new FailureException(failure(Failure.Kind.KIND_MISMATCH, "ranks disagree: " + details));
  }

  FailureException needed(int member, String absence) {
    String message = "rank %d still needs rank %d, which %s".formatted(rank, member, absence);
    return new FailureException(failure(Failure.Kind.KIND_RANK_FAILED, message, List.of(member)));
  }

  Failure failure(Failure.Kind kind, String message) {
    return failure(kind, message, List.of());
  }

  Failure failure(Failure.Kind kind, String message, List<Integer> ranks) {
    return Failures.of(kind, name() + ": " + message, ranks);
  }

  private String name() {
    return "job '" + owner.job() + "', group " + membership.getName();
  }

  /** Returns "rank 2" or "ranks 2, 3". */
  static String describe(List<Integer> ranks) {
    String listed = ranks.stream().limit(LISTED_RANKS).map(String::valueOf).collect(joining(", "));
    int more = ranks.size() - LISTED_RANKS;
    return switch (ranks.size()) {
      case 0 -> "its own work";
      case 1 -> "rank " + listed;
      default -> "ranks " + listed + (more > 0 ? " and " + more + " more" : "");
    };
  }
}
