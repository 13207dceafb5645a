package io.tutti.internal.worker.engine;

import static com.google.common.base.Preconditions.checkArgument;
import static com.google.common.base.Preconditions.checkState;

import com.google.errorprone.annotations.Keep;
import io.tutti.Receipt;
import io.tutti.internal.proto.Failure;
import io.tutti.internal.proto.Membership;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.CallBackend;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.PlanBackend;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.meter.Meters;
import io.tutti.internal.worker.operation.BoundCall;
import io.tutti.internal.worker.operation.ScheduleCache;
import io.tutti.internal.worker.tensor.RankMemory;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A group as its rank's threads call it: it takes the lock for whatever runs. */
final class GroupHandle implements GroupBackend {
  /** The rank, which keeps its groups by their mailboxes' addresses. */
  interface Owner {
    void leave(long address);

    CompletableFuture<?> leaveAsync(long address);
  }

  private final long address;
  private final Inbound inbound;
  private final Mailbox mailbox;
  private final CallStarter starter;
  private final Function<BoundCall, PreparedCall> blocking;
  private final RankMemory memory;
  private final Executor executor;
  private final Meters meters;
  private final Owner owner;
  private volatile @Nullable ScheduleCache schedules;

  @Keep // For the group's other ranks to find.
  private @Nullable Layout layout;

  GroupHandle(
      long address,
      Inbound inbound,
      CallStarter starter,
      Function<BoundCall, PreparedCall> blocking,
      RankMemory memory,
      Executor executor,
      Meters meters,
      Owner owner) {
    this.address = address;
    this.inbound = inbound;
    this.starter = starter;
    this.blocking = blocking;
    this.memory = memory;
    this.executor = executor;
    this.meters = meters;
    this.owner = owner;
    mailbox = inbound.mailbox;
  }

  @Override
  public long mailbox() {
    return address;
  }

  @Override
  public void bind(Membership given, int rank) {
    Layout layout = Layout.of(given);
    Membership membership = layout.membership;
    int size = membership.getMembersCount();
    checkArgument(
        rank >= 0 && rank < size && membership.getMembers(rank).getMailbox() == mailbox(),
        "rank %s of this membership is not this mailbox's",
        rank);
    boolean maySpin = layout.ranksBeside(rank) <= Runtime.getRuntime().availableProcessors();
    if (!layout.placement.oneHost()) {
      memory.expectLoans();
    }
    ScheduleCache made =
        new ScheduleCache(rank, size, layout.selection, layout.placement, layout.haveGpus);
    executor.locked(
        () -> {
          checkState(!mailbox.members.isBound(), "the group is bound already");
          mailbox.checkUsable();
          mailbox.members.bind(membership, rank, maySpin);
          inbound.replay();
          schedules = made;
          this.layout = layout;
        });
  }

  private BoundCall bind(Call call) {
    ScheduleCache cache = schedules;
    if (cache == null) {
      throw new IllegalStateException("the group has no members yet");
    }
    return new BoundCall(call, cache, memory, meters);
  }

  private Script script(List<Call> calls, boolean once) {
    BoundCall[] bound = new BoundCall[calls.size()];
    Arrays.setAll(bound, index -> bind(calls.get(index)));
    Script script = starter.script(once, bound);
    if (!once) {
      // Any other is checked as it starts, which is at once.
      executor.locked(mailbox::checkUsable);
      script.checkOpen();
    }
    return script;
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
    return new ScriptPlan(script(calls, false));
  }

  @Override
  public CallBackend onStream(long stream) {
    return new StreamCalls(this::script, mailbox, starter, executor, memory.stream(stream));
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
    owner.leave(address);
  }

  @Override
  public CompletableFuture<?> closeAsync() {
    return owner.leaveAsync(address);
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
