package io.tutti.internal.worker.engine;

import static com.google.common.base.Preconditions.checkArgument;
import static com.google.common.base.Preconditions.checkState;

import io.tutti.DType;
import io.tutti.Receipt;
import io.tutti.ReduceOp;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.PlanBackend;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.worker.schedule.Placement;
import io.tutti.internal.worker.schedule.Selection;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A group as its rank's threads call it: it takes the lock for whatever runs. */
final class GroupHandle implements GroupBackend {
  private final Group group;
  private final Executor executor;
  private final Selection selection;
  private volatile @Nullable Routines routines;
  private volatile @Nullable ArrayReducer arrays;

  GroupHandle(Group group, Selection selection) {
    this.group = group;
    this.selection = selection;
    executor = group.machinery.executor();
  }

  @Override
  public long mailbox() {
    return group.mailbox;
  }

  @Override
  public void bind(Membership membership, int rank) {
    int size = membership.getMembersCount();
    checkArgument(
        rank >= 0 && rank < size && membership.getMembers(rank).getMailbox() == mailbox(),
        "rank %s of this membership is not this mailbox's",
        rank);
    for (Membership.Member member : membership.getMembersList()) {
      checkArgument(
          member.getWorker() >= 0 && member.getWorker() < membership.getWorkersCount(),
          "a member's worker is missing from the membership");
    }
    List<WorkerInfo> workers = membership.getWorkersList();
    boolean oneHost =
        workers.size() == 1
            || (workers.stream().noneMatch(WorkerInfo::getTcpOnly)
                && workers.stream().map(WorkerInfo::getHostId).distinct().count() == 1);
    if (!oneHost) {
      group.owner.expectLoans();
    }
    executor.locked(
        () -> {
          checkState(!group.isBound(), "the group is bound already");
          group.checkUsable();
          Routines made = new Routines(rank, size, selection, new Placement(oneHost));
          routines = made;
          arrays = new ArrayReducer(group, made);
          group.bind(membership, rank);
        });
  }

  private Routines routines() {
    Routines bound = routines;
    if (bound == null) {
      throw new IllegalStateException("the group has no members yet");
    }
    return bound;
  }

  private ReadyCall ready(Call call) {
    group.owner.checkOwns(call.in());
    group.owner.checkOwns(call.out());
    return new ReadyCall(group, call, routines().of(call), null);
  }

  private ReadyCall[] ready(List<Call> calls) {
    ReadyCall[] script = new ReadyCall[calls.size()];
    Arrays.setAll(script, index -> ready(calls.get(index)));
    return script;
  }

  @Override
  public PreparedCall prepare(Call call) {
    return new BlockingCall(group, ready(call));
  }

  @Override
  public boolean tryAllReduce(
      Object array, int from, int count, DType type, ReduceOp op, long timeoutNanos) {
    ArrayReducer bound = arrays;
    return bound != null && bound.tryRun(array, from, count, type, op, timeoutNanos);
  }

  @Override
  public CompletableFuture<@Nullable Receipt> submit(List<Call> calls, long timeoutNanos) {
    return submit(ready(calls), 1, timeoutNanos);
  }

  private CompletableFuture<@Nullable Receipt> submit(
      ReadyCall[] script, long times, long timeout) {
    CompletableFuture<@Nullable Receipt> future = new CompletableFuture<>();
    if (script.length == 0 || times <= 0) {
      executor.locked(group::checkUsable);
      future.complete(null);
      return future;
    }
    Program program = new Program(group);
    executor.locked(
        () -> {
          program.admit(script, times, timeout, future);
          executor.submit(program);
        });
    return future;
  }

  @Override
  public PlanBackend plan(List<Call> calls) {
    ReadyCall[] script = ready(calls);
    executor.locked(
        () -> {
          group.checkUsable();
          Arrays.stream(script).forEach(ReadyCall::checkOpen);
        });
    return new Plan(script);
  }

  @Override
  public void abort(Failure failure) {
    executor.locked(() -> group.fail(failure, Group.Spread.TO_ALL));
  }

  @Override
  public CompletableFuture<Failure> failure() {
    return group.failed;
  }

  @Override
  public void close() {
    try {
      group.owner.closeGroups(List.of(group));
    } finally {
      ArrayReducer bound = arrays;
      if (bound != null) {
        bound.close();
      }
    }
  }

  /** Calls whose schedules stay ready. It holds nothing else, so closing frees nothing. */
  private final class Plan implements PlanBackend {
    private final ReadyCall[] script;

    Plan(ReadyCall[] script) {
      this.script = script;
    }

    @Override
    public void run(long times, long timeoutNanos) {
      executor.lock();
      try {
        group.checkUsable();
        if (script.length > 0 && times > 0) {
          group.takeProgram().run(script, times, timeoutNanos);
        }
      } finally {
        executor.unlock();
      }
    }

    @Override
    public CompletableFuture<?> submit(long times, long timeoutNanos) {
      return GroupHandle.this.submit(script, times, timeoutNanos);
    }

    @Override
    public void close() {}
  }
}
