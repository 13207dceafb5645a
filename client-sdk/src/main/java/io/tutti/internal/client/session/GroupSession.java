package io.tutti.internal.client.session;

import static java.util.stream.Collectors.toSet;

import com.google.common.collect.Lists;
import com.google.common.primitives.Ints;
import io.tutti.MismatchException;
import io.tutti.RankFailedException;
import io.tutti.internal.client.control.Cleanup;
import io.tutti.internal.client.control.CoordinatorClient.RankZeroLost;
import io.tutti.internal.client.control.CoordinatorClient.Request;
import io.tutti.internal.client.control.PendingWaits;
import io.tutti.internal.client.session.Guard.Exchange;
import io.tutti.internal.client.trace.Tracer;
import io.tutti.internal.proto.BarrierRequest;
import io.tutti.internal.proto.CloseGroupRequest;
import io.tutti.internal.proto.CreateGroupRequest;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallChecks;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.GroupBackend;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** One rank's end of a group: its calls to the worker and to the coordinator. */
public final class GroupSession {
  private final RankSession owner;
  private final Membership membership;
  private final String description;
  private final boolean world;
  private final int[] worldRanks;
  private final int rank;
  private final int size;
  private final Guard guard;
  private final GroupScratch scratch;
  private final ObjectMessages objectMessages;
  private final NumberReductions numbers = new NumberReductions();

  /** The lowest rank on this one's host. */
  private final int firstOnHost;

  private final boolean onOneHost;

  private final AtomicBoolean closed = new AtomicBoolean();

  /** Whether a shrink or a restore has made up for its failure, past or to come. */
  private volatile boolean excused;

  /** The members of each subgroup that is being made, or none for a split or a duplicate. */
  private final Set<List<Integer>> deriving = ConcurrentHashMap.newKeySet();

  GroupSession(RankSession owner, GroupBackend backend, Membership membership, boolean world) {
    this.owner = owner;
    this.membership = membership;
    this.description = "job \"%s\", group %s".formatted(membership.getJob(), membership.getName());
    this.world = world;
    this.worldRanks =
        membership.getMembersList().stream().mapToInt(Membership.Member::getWorldRank).toArray();
    this.rank = Ints.indexOf(worldRanks, owner.worldRank());
    this.size = worldRanks.length;
    List<String> hosts =
        Lists.transform(
            membership.getMembersList(), it -> membership.getWorkers(it.getWorker()).getHostId());
    this.firstOnHost = hosts.indexOf(hosts.get(rank));
    this.onOneHost = hosts.stream().allMatch(hosts.get(0)::equals);
    this.scratch = new GroupScratch(owner);
    this.objectMessages = new ObjectMessages(rank, scratch, owner.maxObjectBytes());
    backend.bind(membership, rank);
    Tracer tracer = owner.tracer();
    this.guard =
        new Guard(
            tracer == null ? backend : tracer.follow(backend, membership),
            description,
            rank,
            this::checked);
  }

  public int rank() {
    return rank;
  }

  public int size() {
    return size;
  }

  public int[] worldRanks() {
    return worldRanks.clone();
  }

  public boolean isOnOneHost() {
    return onOneHost;
  }

  public RankSession owner() {
    return owner;
  }

  GroupScratch scratch() {
    return scratch;
  }

  public ObjectMessages objectMessages() {
    return objectMessages;
  }

  public NumberReductions numbers() {
    return numbers;
  }

  public boolean isClosed() {
    return closed.get();
  }

  public Guard guard() {
    return guard;
  }

  /** Waits at the coordinator until every member has arrived under this name. */
  public void barrier(String name, Duration timeout) {
    guard.call(timeout.toNanos(), exchange -> exchange.meet(waits -> arrive(name, timeout, waits)));
  }

  /** Starts {@link #barrier}. Its result is null. */
  public <R> CompletableFuture<R> submitBarrier(String name, Duration timeout) {
    return guard.call(
        timeout.toNanos(), exchange -> UserFuture.ofWait(() -> barrier(name, timeout), guard));
  }

  public GroupSession subgroup(int[] ranks, String name, Duration timeout) {
    Set<Integer> seen = new HashSet<>();
    for (int member : ranks) {
      CallChecks.checkRank("subgroup", "member", member, size);
      if (!seen.add(member)) {
        throw new IllegalArgumentException("subgroup: rank " + member + " is listed twice");
      }
    }
    List<Integer> members = Ints.asList(ranks);
    if (!seen.contains(rank)) {
      throw new IllegalArgumentException(
          "subgroup: only its members call it, and rank " + rank + " is not in " + members);
    }
    CreateGroupRequest.Builder request = CreateGroupRequest.newBuilder().setName(name);
    request.getSubgroupBuilder().addAllRanks(members);
    return derive("subgroup", request, timeout);
  }

  public GroupSession split(int color, int key, String name, Duration timeout) {
    CreateGroupRequest.Builder request = CreateGroupRequest.newBuilder().setName(name);
    request.getSplitBuilder().setColor(color).setKey(key);
    return derive("split", request, timeout);
  }

  public GroupSession splitByHost(Duration timeout) {
    return split(firstOnHost, 0, "", timeout);
  }

  public GroupSession duplicate(String name, Duration timeout) {
    var how = CreateGroupRequest.Duplicate.getDefaultInstance();
    return derive(
        "duplicate", CreateGroupRequest.newBuilder().setDuplicate(how).setName(name), timeout);
  }

  public GroupSession shrink(Duration timeout) {
    var how = CreateGroupRequest.Shrink.getDefaultInstance();
    CreateGroupRequest.Builder request = CreateGroupRequest.newBuilder().setShrink(how);
    GroupSession shrunk =
        guard.callEvenIfFailed(
            timeout.toNanos(), null, exchange -> create(exchange, "shrink", request, timeout));
    Set<Integer> kept = Set.copyOf(Ints.asList(shrunk.worldRanks));
    List<Integer> leftOut =
        IntStream.range(0, size).filter(it -> !kept.contains(worldRanks[it])).boxed().toList();
    if (!leftOut.isEmpty()) {
      // If this group had not failed, a rank that was merely late would wait in it for the others.
      String message = "%s: a shrink left out ranks %s".formatted(description, leftOut);
      guard.fail(new RankFailedException(message, leftOut));
    }
    Set<Integer> lost = leftOut.stream().map(member -> worldRanks[member]).collect(toSet());
    owner.mended(shrunk, member -> lost.contains(member.getWorldRank()));
    return shrunk;
  }

  public GroupSession restore(Duration timeout) {
    if (!membership.getRestorable()) {
      throw new IllegalStateException(
          this + ": restore() is for the world group, or one that shrink or restore made from it");
    }
    var how = CreateGroupRequest.Restore.getDefaultInstance();
    CreateGroupRequest.Builder request = CreateGroupRequest.newBuilder().setRestore(how);
    GroupSession restored =
        guard.callEvenIfFailed(
            timeout.toNanos(), null, exchange -> create(exchange, "restore", request, timeout));
    owner.mended(
        restored,
        member ->
            member.getLife() != restored.membership.getMembers(member.getWorldRank()).getLife());
    return restored;
  }

  /** Keeps its failure from counting against the job, if it has failed or has a lost member. */
  void excuse(Predicate<Membership.Member> lost) {
    if (!excused && (guard.hasFailed() || membership.getMembersList().stream().anyMatch(lost))) {
      excused = true;
    }
  }

  /**
   * Returns the failure that its program has met and not mended. It names this world rank, or none.
   */
  Optional<Failure> trouble() {
    return guard
        .knownFailure()
        .filter(failure -> !excused)
        .map(
            failure ->
                failure.toBuilder()
                    .clearRanks()
                    .addAllRanks(
                        failure.getRanksList().contains(rank)
                            ? List.of(worldRanks[rank])
                            : List.of())
                    .build());
  }

  /** Fails the group on every member, blaming this rank. */
  public void abort(Throwable cause) {
    guard.abort(cause);
  }

  /** Leaves the group. Leaving the world group ends the rank. May be repeated. */
  public void close() {
    if (world) {
      owner.close();
    } else if (!isClosed()) {
      try {
        release();
      } finally {
        owner.forget(this);
        tellLeft(membership.getGroupId());
      }
    }
  }

  @Override
  public String toString() {
    return description + ", rank " + rank + " of " + size;
  }

  /** Returns the call as this rank sends it, or refuses it. */
  Call checked(Call call) {
    Call own = OwnCalls.of(call, rank);
    try {
      CallChecks.check(own, rank, size);
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(this + ": " + e.getMessage(), e);
    }
    return own;
  }

  void abort(RankSession.Abort cause) {
    if (cause.reportedMismatch()) {
      guard.noteMismatchReported();
    }
    guard.fail(new RankFailedException(cause.message(), ranksOf(cause.worldRanks())));
  }

  /** Closes this rank's end, without telling the coordinator. */
  void release() {
    if (closed.getAndSet(true)) {
      return;
    }
    trouble().ifPresent(owner::addTrouble);
    try {
      guard.close();
    } catch (MismatchException unreported) {
      if (!excused) {
        owner.addTrouble(Failures.from(unreported));
      }
      throw unreported;
    } finally {
      scratch.close();
    }
  }

  private Object arrive(String name, Duration timeout, PendingWaits waits) {
    BarrierRequest.Builder request =
        BarrierRequest.newBuilder().setGroupId(membership.getGroupId()).setName(name);
    return owner.numbered(
        caller ->
            ask(
                "barrier(\"" + name + "\")",
                timeout,
                waits,
                attempt -> {
                  request.setCaller(caller).setTimeoutMillis(attempt.millisLeft());
                  return attempt.coordinator().barrier(request.build());
                }));
  }

  /** The coordinator pairs the members' requests for the same ranks by their order. */
  private GroupSession derive(String what, CreateGroupRequest.Builder request, Duration timeout) {
    return guard.call(
        timeout.toNanos(),
        exchange -> {
          List<Integer> members = List.copyOf(request.getSubgroup().getRanksList());
          if (!deriving.add(members)) {
            throw guard.clash(
                what
                    + ": two threads are deriving groups of the same ranks at once, which would"
                    + " pair by chance: call duplicate() on one thread, and hand the groups out");
          }
          try {
            return create(exchange, what, request, timeout);
          } finally {
            deriving.remove(members);
          }
        });
  }

  private GroupSession create(
      Exchange exchange, String what, CreateGroupRequest.Builder request, Duration timeout) {
    try (Cleanup undo = new Cleanup()) {
      GroupBackend mailbox = owner.openGroup();
      undo.add(mailbox::close);
      request.setParentId(membership.getGroupId()).setMailbox(mailbox.mailbox());
      Request<Membership> create =
          attempt ->
              attempt
                  .coordinator()
                  .createGroup(request.setTimeoutMillis(attempt.millisLeft()).build());
      Membership made =
          exchange.meet(
              waits ->
                  owner.numbered(
                      caller -> {
                        request.setCaller(caller);
                        boolean mends = request.hasShrink() || request.hasRestore();
                        PendingWaits endedBy = mends ? owner.waits() : waits;
                        return ask(what, timeout, endedBy, create);
                      }));
      // The others have the group now, and must not wait in it for a rank that could not enter.
      undo.add(() -> tellLeft(made.getGroupId()));
      GroupSession group = owner.adopt(mailbox, made, false);
      undo.transfer();
      return group;
    }
  }

  private void tellLeft(long groupId) {
    CloseGroupRequest request =
        CloseGroupRequest.newBuilder().setRankId(owner.id()).setGroupId(groupId).build();
    owner.coordinator().tell(attempt -> attempt.coordinator().closeGroup(request));
  }

  private <T> T ask(String what, Duration timeout, PendingWaits endedBy, Request<T> request) {
    Supplier<T> meeting =
        () -> owner.coordinator().call(description + ": " + what, timeout, endedBy, request);
    Tracer tracer = owner.tracer();
    try {
      return tracer == null ? meeting.get() : tracer.meet(membership, what, meeting);
    } catch (RankZeroLost e) {
      throw new RankFailedException(Objects.requireNonNull(e.getMessage()), ranksOf(List.of(0)));
    }
  }

  /** Returns the ranks here of those world ranks that are members. */
  private List<Integer> ranksOf(List<Integer> inWorld) {
    return inWorld.stream()
        .map(worldRank -> Ints.indexOf(worldRanks, worldRank))
        .filter(member -> member >= 0)
        .toList();
  }
}
