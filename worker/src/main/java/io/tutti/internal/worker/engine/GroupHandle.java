package io.tutti.internal.worker.engine;

import static com.google.common.base.Preconditions.checkArgument;
import static com.google.common.base.Preconditions.checkState;

import com.google.common.collect.Interner;
import com.google.common.collect.Interners;
import com.google.common.collect.Lists;
import com.google.common.primitives.Ints;
import io.tutti.Receipt;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallBackend;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.PlanBackend;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.meter.Meters;
import io.tutti.internal.worker.operation.BoundCall;
import io.tutti.internal.worker.operation.ScheduleCache;
import io.tutti.internal.worker.schedule.Placement;
import io.tutti.internal.worker.schedule.Selection;
import io.tutti.internal.worker.tensor.RankMemory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A group as its rank's threads call it: it takes the lock for whatever runs. */
final class GroupHandle implements GroupBackend {
  /** The ranks of a group on one worker share its membership, which is as long as the group. */
  private static final Interner<Membership> MEMBERSHIPS = Interners.newWeakInterner();

  private final long address;
  private final Inbound inbound;
  private final Mailbox mailbox;
  private final CallStarter starter;
  private final Function<BoundCall, PreparedCall> blocking;
  private final RankMemory memory;
  private final Executor executor;
  private final Meters meters;
  private final Runnable leave;
  private volatile @Nullable ScheduleCache schedules;

  GroupHandle(
      long address,
      Inbound inbound,
      CallStarter starter,
      Function<BoundCall, PreparedCall> blocking,
      RankMemory memory,
      Executor executor,
      Meters meters,
      Runnable leave) {
    this.address = address;
    this.inbound = inbound;
    this.starter = starter;
    this.blocking = blocking;
    this.memory = memory;
    this.executor = executor;
    this.meters = meters;
    this.leave = leave;
    mailbox = inbound.mailbox;
  }

  @Override
  public long mailbox() {
    return address;
  }

  @Override
  public void bind(Membership given, int rank) {
    Membership membership = MEMBERSHIPS.intern(given);
    int size = membership.getMembersCount();
    checkArgument(
        rank >= 0 && rank < size && membership.getMembers(rank).getMailbox() == mailbox(),
        "rank %s of this membership is not this mailbox's",
        rank);
    List<WorkerInfo> workers = membership.getWorkersList();
    for (Membership.Member member : membership.getMembersList()) {
      checkArgument(
          member.getWorker() >= 0 && member.getWorker() < workers.size(),
          "a member's worker is missing from the membership");
    }
    String host = workers.get(membership.getMembers(rank).getWorker()).getHostId();
    long onHost =
        membership.getMembersList().stream()
            .filter(member -> workers.get(member.getWorker()).getHostId().equals(host))
            .count();
    boolean maySpin = onHost <= Runtime.getRuntime().availableProcessors();
    Placement where = placement(membership);
    if (!where.oneHost()) {
      memory.expectLoans();
    }
    Selection selection = Selection.ofAll(Lists.transform(workers, WorkerInfo::getAlgorithms));
    boolean haveGpus = workers.stream().allMatch(worker -> worker.getDevicesCount() > 0);
    ScheduleCache made = new ScheduleCache(rank, size, selection, where, haveGpus);
    executor.locked(
        () -> {
          checkState(!mailbox.members.isBound(), "the group is bound already");
          mailbox.checkUsable();
          mailbox.members.bind(membership, rank, maySpin);
          inbound.replay();
          schedules = made;
        });
  }

  /** A worker that links by TCP alone counts as a host of its own. */
  static Placement placement(Membership membership) {
    int[] ranksOn = new int[membership.getWorkersCount()];
    List<Object> hosts = new ArrayList<>();
    for (Membership.Member member : membership.getMembersList()) {
      WorkerInfo worker = membership.getWorkers(member.getWorker());
      hosts.add(worker.getTcpOnly() ? worker.getId() : worker.getHostId());
      ranksOn[member.getWorker()]++;
    }
    int cpus = Collections.min(Lists.transform(membership.getWorkersList(), WorkerInfo::getCpus));
    return Placement.of(hosts, Ints.max(ranksOn), cpus);
  }

  private BoundCall bind(Call call) {
    ScheduleCache cache = schedules;
    if (cache == null) {
      throw new IllegalStateException("the group has no members yet");
    }
    return new BoundCall(call, cache, memory, meters);
  }

  Script script(List<Call> calls, boolean once) {
    BoundCall[] bound = new BoundCall[calls.size()];
    Arrays.setAll(bound, index -> bind(calls.get(index)));
    return starter.script(once, bound);
  }

  @Override
  public PreparedCall prepare(Call call) {
    return blocking.apply(bind(call));
  }

  @Override
  public CompletableFuture<@Nullable Receipt> submit(List<Call> calls, long timeoutNanos) {
    return starter.submit(script(calls, true), 1, timeoutNanos);
  }

  @Override
  public PlanBackend plan(List<Call> calls) {
    return new ScriptPlan(planScript(calls));
  }

  Script planScript(List<Call> calls) {
    Script script = script(calls, false);
    executor.locked(mailbox::checkUsable);
    script.checkOpen();
    return script;
  }

  @Override
  public CallBackend onStream(long stream) {
    return new StreamCalls(this, mailbox, starter, executor, memory.stream(stream));
  }

  @Override
  public void abort(Failure failure) {
    executor.locked(() -> mailbox.fail(failure, Mailbox.Spread.TO_ALL));
  }

  @Override
  public CompletableFuture<Failure> failure() {
    return mailbox.failed;
  }

  @Override
  public void close() {
    leave.run();
  }

  /** Calls whose schedules stay ready. It holds nothing else, so closing frees nothing. */
  private final class ScriptPlan implements PlanBackend {
    private final Script script;

    ScriptPlan(Script script) {
      this.script = script;
    }

    @Override
    public void run(long times, long timeoutNanos) {
      executor.lock();
      try {
        starter.run(script, times, timeoutNanos, false);
      } finally {
        executor.unlock();
      }
    }

    @Override
    public CompletableFuture<?> submit(long times, long timeoutNanos) {
      return starter.submit(script, times, timeoutNanos);
    }

    @Override
    public void close() {}
  }
}
