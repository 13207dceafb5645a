package io.tutti.internal.worker.group;

import static java.util.stream.Collectors.joining;

import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.FailureException;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.worker.link.Links;
import io.tutti.internal.worker.link.frame.Frame;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A group's members as one of them sees them: where they are, who is left, and whom to blame. */
public final class Members {
  /** Up to this size, every rank can afford a word with every other. */
  private static final int SMALL_SIZE = 64;

  private static final int LISTED_RANKS = 16;

  private final String job;
  private final LastCalls lastCalls;
  private final Links links;
  private final Frame frame;
  private final List<Peer> known = new ArrayList<>();
  private Membership membership = Membership.getDefaultInstance();
  private @Nullable Peer[] peers = {};
  private String groupName = "";
  private int rank;
  private long mailbox;

  /** A mask, since code compiled for one value of a flag is thrown away at the other. */
  private int spinMask;

  private int absentOthers;
  private @Nullable Peer firstLeaver;

  /** Takes the worker's one outgoing frame, which is filled just before it is sent. */
  public Members(String job, LastCalls lastCalls, Links links, Frame frame) {
    this.job = job;
    this.lastCalls = lastCalls;
    this.links = links;
    this.frame = frame;
  }

  /** Takes whether each member on this host has a CPU of its own. */
  public void bind(Membership members, int ownRank, boolean maySpin) {
    membership = members;
    groupName = members.getName();
    rank = ownRank;
    mailbox = members.getMembers(ownRank).getMailbox();
    peers = new Peer[members.getMembersCount()];
    spinMask = maySpin ? -1 : 0;
  }

  public String job() {
    return job;
  }

  public boolean isBound() {
    return peers.length > 0;
  }

  public Membership membership() {
    return membership;
  }

  public int rank() {
    return rank;
  }

  public long mailbox() {
    return mailbox;
  }

  public int size() {
    return peers.length;
  }

  public boolean isSmall() {
    return size() <= SMALL_SIZE;
  }

  public int worldRank(int member) {
    return membership.getMembers(member).getWorldRank();
  }

  public WorkerInfo workerOf(int member) {
    return membership.getWorkers(membership.getMembers(member).getWorker());
  }

  /** Returns this much spinning, or none if it would hold up members that have no CPU. */
  public int spins(int most) {
    return most & spinMask;
  }

  public Peer peer(int member) {
    Peer peer = peers[member];
    if (peer == null) {
      long address = membership.getMembers(member).getMailbox();
      peer = new Peer(member, workerOf(member), address, rank, links, frame);
      peers[member] = peer;
      peer.place = known.size();
      known.add(peer);
    }
    return peer;
  }

  boolean isKnown(int member) {
    return peers[member] != null;
  }

  /** Returns the peers that this rank has had dealings with. */
  public List<Peer> known() {
    return known;
  }

  public List<Integer> ranks(IntPredicate wanted) {
    return IntStream.range(0, size()).filter(wanted).boxed().toList();
  }

  public List<Integer> others() {
    return ranks(member -> member != rank);
  }

  /**
   * Returns the others that hear unasked when this rank leaves, or fails for a cause not its own:
   * those that it has a link to and, in a large group, dealings with. The rest hear when they ask.
   */
  public List<Peer> neighbours() {
    return (isSmall() ? others().stream().map(this::peer) : known.stream())
        .filter(peer -> peer.rank != rank && links.existing(workerOf(peer.rank).getId()) != null)
        .toList();
  }

  /** As {@link LastCalls#add}. */
  public void noteCall(long signature, long extent, int tag, long number) {
    lastCalls.add(groupName, signature, extent, tag, number);
  }

  public String lastCalls() {
    return lastCalls.describe(groupName);
  }

  /** Returns a failure's message with a rank's last calls, unless it has them already. */
  public static String withLastCalls(String message, int rank, String calls) {
    String heading = ". The last calls of rank " + rank + ": ";
    return message.contains(heading) ? message : message + heading + calls;
  }

  /** Returns whether no member has left or gone. */
  public boolean isIntact() {
    return absentOthers == 0;
  }

  /** Notes that nothing more will come from a member, and returns whether that is news. */
  public boolean markAbsent(Peer peer, String reason) {
    peer.sawLeave = true;
    if (!peer.isPresent()) {
      return false;
    }
    peer.absence = reason;
    absentOthers++;
    return true;
  }

  /** Notes that an absent member had finished this many collectives when it left. */
  public void markLeftAfter(Peer peer, long collectives) {
    peer.leftAfter = collectives;
    if (firstLeaver == null || collectives < firstLeaver.leftAfter) {
      firstLeaver = peer;
    }
  }

  /** Fails the call that is about to wait for this peer, if that would be in vain. */
  public void require(Peer peer) {
    if (peer.absence != null) {
      String message =
          "rank %d still needs rank %d, which %s".formatted(rank, peer.rank, peer.absence);
      throw new FailureException(blame(List.of(peer.rank), message));
    }
  }

  /** As {@link #require}. A peer that finished this collective without us made another call. */
  public void requireFor(long sequence, Fingerprint own, Peer peer) {
    if (peer.leftAfter > sequence) {
      throw disagreement(sequence, own, peer, Fingerprint.UNKNOWN);
    }
    require(peer);
  }

  /** Fails a collective that some member left before. */
  public void requireAllFor(long sequence) {
    if (firstLeaver != null && firstLeaver.leftAfter <= sequence) {
      require(firstLeaver);
    }
  }

  public void requireAnyOther() {
    if (absentOthers > 0 && absentOthers == size() - 1) {
      Peer first = peer(others().getFirst());
      String message = "no other rank is left to send; rank " + first.rank + " " + first.absence;
      throw new FailureException(blame(others(), message));
    }
  }

  /** Describes a peer's collective that differs from this rank's of the same number. */
  public FailureException disagreement(
      long sequence, Fingerprint own, Peer peer, Fingerprint theirs) {
    return mismatch(
        "their histories part at collective %d, where %s"
            .formatted(sequence + 1, own.contrast(rank, theirs, peer.rank)));
  }

  public FailureException mismatch(String details) {
    return new FailureException(failure(Failure.Kind.KIND_MISMATCH, "ranks disagree: " + details));
  }

  public Failure blame(List<Integer> ranks, String message) {
    return failure(Failure.Kind.KIND_RANK_FAILED, message, ranks);
  }

  public Failure failure(Failure.Kind kind, String message) {
    return failure(kind, message, List.of());
  }

  public Failure failure(Failure.Kind kind, String message, List<Integer> ranks) {
    return Failures.of(kind, name() + ": " + message, ranks);
  }

  public String name() {
    return "job '" + job + "', group " + membership.getName();
  }

  @Override
  public String toString() {
    return name();
  }

  /** Returns "rank 2" or "ranks 2, 3". */
  public static String describe(List<Integer> ranks) {
    String listed = ranks.stream().limit(LISTED_RANKS).map(String::valueOf).collect(joining(", "));
    int more = ranks.size() - LISTED_RANKS;
    return switch (ranks.size()) {
      case 0 -> "its own work";
      case 1 -> "rank " + listed;
      default -> "ranks " + listed + (more > 0 ? " and " + more + " more" : "");
    };
  }
}
