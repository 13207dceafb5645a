package io.tutti.internal.client.session;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.RankFailedException;
import io.tutti.internal.client.control.Cleanup;
import io.tutti.internal.client.control.CoordinatorClient;
import io.tutti.internal.client.control.CoordinatorClient.RankZeroLost;
import io.tutti.internal.client.control.CoordinatorClient.Request;
import io.tutti.internal.client.control.PendingWaits;
import io.tutti.internal.client.trace.Tracer;
import io.tutti.internal.proto.Caller;
import io.tutti.internal.proto.CountReplacementsRequest;
import io.tutti.internal.proto.CountReplacementsResponse;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.JoinRequest;
import io.tutti.internal.proto.LaunchMark;
import io.tutti.internal.proto.LeaveRequest;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.ProcessInfo;
import io.tutti.internal.rpc.Hosts;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Failures;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.spi.Span;
import io.tutti.internal.spi.WorkerBackend;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.NavigableSet;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** One rank of one job, from attaching to its worker until it leaves. It owns the rank's groups. */
public final class RankSession {
  /**
   * Which rank of which job.
   *
   * <p>The last four are as in the coordinator's {@code JoinRequest}.
   */
  public record Identity(
      String job,
      int attempt,
      int size,
      int rank,
      long driverId,
      List<LaunchMark> launch,
      boolean takesOver,
      boolean replacement) {
    /** Creates that of a rank which no launcher started. */
    public Identity(String job, int attempt, int size, int rank, long driverId) {
      this(job, attempt, size, rank, driverId, List.of(), false, false);
    }

    public Identity inJob(String name) {
      return new Identity(name, attempt, size, rank, driverId, launch, takesOver, replacement);
    }
  }

  /** What the environment sets for each of a process's ranks. */
  public record Preferences(int maxObjectBytes, Optional<Path> traceFolder) {}

  /** Why a whole job was aborted, and by which world ranks. */
  record Abort(String message, List<Integer> worldRanks, boolean reportedMismatch) {}

  /** All native memory is one buffer, which starts here, so that overlaps in it show. */
  private static final long FIRST_ADDRESS = 4096;

  private final Identity identity;
  private final CoordinatorClient coordinator;
  private final long workerId;
  private final Preferences preferences;
  private final long id = Protocol.randomId();
  private final RankBackend backend;
  private final Troubles troubles;
  private final PendingWaits waits = new PendingWaits();
  private final Cleanup afterLeaving = new Cleanup();

  // Guarded by this.
  private final Set<GroupSession> groups = new LinkedHashSet<>();
  private final NavigableSet<Long> pendingRequests = new TreeSet<>();
  private long lastRequest;
  private @Nullable Abort abort;

  private volatile boolean closed;
  private volatile @Nullable LocalCopier copier;
  private volatile @Nullable Tracer tracer;
  private volatile boolean replacement;

  /** Attaches to the worker. The rank must then {@link #join}, or be closed. */
  public RankSession(
      Identity identity,
      CoordinatorClient coordinator,
      WorkerBackend worker,
      Preferences preferences) {

    preferences.traceFolder().ifPresent(Tracer::checkFolder);
    this.identity = identity;
    this.coordinator = coordinator;
    this.workerId = worker.info().getId();
    this.preferences = preferences;
    this.troubles = new Troubles(id, identity.rank(), identity.job());
    this.backend = worker.attach(identity.job(), identity.rank(), id);
  }

  /** Waits for the job's other ranks, and returns the world group. A failure ends the rank. */
  public GroupSession join(Duration timeout) {
    try {
      GroupBackend group = backend.openGroup();
      JoinRequest.Builder request =
          JoinRequest.newBuilder()
              .setJob(identity.job())
              .setAttempt(identity.attempt())
              .setSize(identity.size())
              .setRank(identity.rank())
              .setRankId(id)
              .setWorkerId(workerId)
              .setMailbox(group.mailbox())
              .setDriverId(identity.driverId())
              .addAllLaunch(identity.launch())
              .setTakesOver(identity.takesOver())
              .setReplacement(identity.replacement())
              .setProcess(thisProcess())
              .setProtocolVersion(Protocol.VERSION);
      Membership world =
          call(
              "joining",
              timeout,
              attempt ->
                  attempt
                      .coordinator()
                      .join(request.setTimeoutMillis(attempt.millisLeft()).build()));
      replacement = world.getMembers(identity.rank()).getLife() > 0;
      tracer =
          preferences
              .traceFolder()
              .flatMap(folder -> Tracer.start(folder, world, identity.rank(), coordinator))
              .orElse(null);
      copier = new LocalCopier(backend, world, identity.rank());
      return adopt(group, world, true);
    } catch (RuntimeException e) {
      // The others may have formed the job all the same, and must not wait for this rank.
      backend.fail("it could not join: " + e.getMessage());
      throw e;
    }
  }

  private static ProcessInfo thisProcess() {
    return ProcessInfo.newBuilder()
        .setHost(Hosts.name())
        .setPid(ProcessHandle.current().pid())
        .setUser(System.getProperty("user.name", ""))
        .build();
  }

  public boolean isReplacement() {
    return replacement;
  }

  public boolean isDraining() {
    return backend.isDraining();
  }

  /** Returns 0 while the coordinator is away, since no restore could succeed then. */
  public int waitingReplacements() {
    CountReplacementsRequest request = CountReplacementsRequest.newBuilder().setRankId(id).build();
    return coordinator
        .askOnce(attempt -> attempt.coordinator().countReplacements(request))
        .map(CountReplacementsResponse::getWaiting)
        .orElse(0);
  }

  /** Tells operators of an exception that has ended the rank's program. */
  public void reportCrash(Throwable thrown) {
    currentGroups().forEach(group -> group.trouble().ifPresent(troubles::add));
    troubles.addCrash(thrown);
    reportTrouble();
  }

  /** The worker's word gets through even if the coordinator is away now, but may come later. */
  private void reportTrouble() {
    troubles.unmended().ifPresent(backend::noteTrouble);
    troubles.tell(coordinator);
  }

  /** Notes that a shrink or a restore has made a new group, and gone on without these members. */
  void mended(GroupSession made, Predicate<Membership.Member> lost) {
    troubles.mend();
    currentGroups().stream()
        .filter(group -> !group.equals(made))
        .forEach(group -> group.excuse(lost));
  }

  void addTrouble(Failure failure) {
    troubles.add(failure);
  }

  @Nullable Tracer tracer() {
    return tracer;
  }

  private synchronized List<GroupSession> currentGroups() {
    return List.copyOf(groups);
  }

  /** Returns new, zeroed memory. */
  public Buffer allocate(Device device, long bytes) {
    return backend.allocate(device, bytes);
  }

  /** Returns the memory behind the caller's buffer. */
  public Buffer wrap(ByteBuffer buffer) {
    return backend.wrap(buffer);
  }

  /** Returns the caller's native memory, on the CPU or a GPU, with the digest of its shape. */
  public Span wrap(Device device, long address, DType type, long count, int shape) {
    long bytes = count * type.bytes();
    if ((address | (address + bytes)) < 0
        || (address < FIRST_ADDRESS && count > 0)
        || (address & (type.bytes() - 1)) != 0) {
      throw new IllegalArgumentException(
          "the address 0x%x is null, out of range, or not a multiple of %s's %s bytes"
              .formatted(address, type, type.bytes()));
    }
    if (device.isCuda()) {
      return new Span(backend.wrapOnGpu(device, address, bytes), type, address, count, shape);
    }
    Buffer all = backend.wrap(FIRST_ADDRESS, Long.MAX_VALUE - FIRST_ADDRESS);
    return new Span(all, type, Math.max(0, address - FIRST_ADDRESS), count, shape);
  }

  /** Copies within the rank, even when all its groups have failed. */
  public void copy(Span from, Span to) {
    Objects.requireNonNull(copier).copy(from, to);
  }

  /** As {@link #copy}, between types and on one device. */
  public void convert(Span from, Span to) {
    Objects.requireNonNull(copier).convert(from, to);
  }

  /** Returns the size of the largest encoded object that this rank sends or accepts. */
  public int maxObjectBytes() {
    return preferences.maxObjectBytes();
  }

  public boolean isClosed() {
    return closed;
  }

  public synchronized boolean isAborted() {
    return abort != null;
  }

  public long id() {
    return id;
  }

  int worldRank() {
    return identity.rank();
  }

  CoordinatorClient coordinator() {
    return coordinator;
  }

  GroupBackend openGroup() {
    return backend.openGroup();
  }

  /** Takes over services that were started for this rank alone. */
  public void own(Cleanup services) {
    afterLeaving.add(services::close);
  }

  /** Binds an open mailbox to its group, which this rank then owns. */
  GroupSession adopt(GroupBackend mailbox, Membership membership, boolean world) {
    GroupSession group = new GroupSession(this, mailbox, membership, world);
    Abort earlier;
    synchronized (this) {
      if (closed) {
        throw new IllegalStateException(this + " is closed");
      }
      groups.add(group);
      earlier = abort;
    }
    if (earlier != null) {
      group.abort(earlier);
    }
    return group;
  }

  synchronized void forget(GroupSession group) {
    groups.remove(group);
  }

  /** Makes a request that no group's failure ends. Failed ranks are named as in the world group. */
  public <T> T call(String what, Duration timeout, Request<T> request) {
    try {
      return coordinator.call(this + ": " + what, timeout, waits, request);
    } catch (RankZeroLost e) {
      throw new RankFailedException(Objects.requireNonNull(e.getMessage()), List.of(0));
    }
  }

  PendingWaits waits() {
    return waits;
  }

  /** Gives a request the number by which the coordinator knows its retries. */
  public <T> T numbered(Function<Caller, T> request) {
    Caller.Builder caller = Caller.newBuilder().setRankId(id);
    synchronized (this) {
      pendingRequests.add(++lastRequest);
      caller.setRequest(lastRequest).setOldestPending(pendingRequests.first());
    }
    try {
      return request.apply(caller.build());
    } finally {
      synchronized (this) {
        pendingRequests.remove(caller.getRequest());
      }
    }
  }

  /** Fails every group of this rank, present and future, and every wait at the coordinator. */
  void abort(Abort cause) {
    List<GroupSession> current;
    synchronized (this) {
      abort = cause;
      current = List.copyOf(groups);
    }
    waits.end(Failures.of(Failure.Kind.KIND_RANK_FAILED, cause.message(), cause.worldRanks()));
    current.forEach(group -> group.abort(cause));
  }

  /** Closes the groups, newest first, frees the tensors, and leaves the job. May be repeated. */
  public void close() {
    try (Cleanup steps = new Cleanup()) {
      synchronized (this) {
        if (closed) {
          return;
        }
        closed = true;
        coordinator
            .reconnector()
            .ifPresent(again -> steps.add(() -> Aftermath.watch(troubles, again)));
        steps.add(afterLeaving::close);
        Optional.ofNullable(tracer).ifPresent(tracing -> steps.add(tracing::close));
        LeaveRequest leave = LeaveRequest.newBuilder().setRankId(id).build();
        steps.add(() -> coordinator.tell(attempt -> attempt.coordinator().leave(leave)));
        steps.add(backend::close);
        steps.add(this::reportTrouble);
        groups.forEach(group -> steps.add(group::release));
        groups.clear();
      }
      waits.end(Failures.of(Failure.Kind.KIND_CLOSED, this + " is closed"));
    }
  }

  @Override
  public String toString() {
    return "rank " + identity.rank() + " of job \"" + identity.job() + "\"";
  }
}
