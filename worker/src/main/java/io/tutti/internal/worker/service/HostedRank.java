package io.tutti.internal.worker.service;

import static com.google.common.base.Preconditions.checkArgument;

import com.google.common.collect.MapMaker;
import io.tutti.Device;
import io.tutti.Receipt;
import io.tutti.TuttiException;
import io.tutti.internal.proto.CallSpec;
import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Event;
import io.tutti.internal.proto.Reply;
import io.tutti.internal.spi.Buffer;
import io.tutti.internal.spi.Call;
import io.tutti.internal.spi.GroupBackend;
import io.tutti.internal.spi.PlanBackend;
import io.tutti.internal.spi.PreparedCall;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.spi.Withdrawable;
import io.tutti.internal.wire.CallCodec;
import io.tutti.internal.wire.Lane;
import io.tutti.internal.wire.Window;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * An attached rank: what its client has made, and the commands on those things.
 *
 * <p>Operations and aborts start on the thread that delivers them, which keeps their order, and
 * which other ranks share. All that may block runs on a thread of its own.
 */
final class HostedRank {
  private static final int MOST_GROUPS = 1 << 16;
  private static final int MOST_PLANS = 1 << 16;
  private static final int MOST_CHORES = 1024;

  private record Plan(HostedGroup group, PlanBackend backend) {
    void close() {
      backend.close();
    }
  }

  private final RankBackend backend;
  private final String job;
  private final Outbox outbox;
  private final Chores chores;
  private final Chores operations;
  private final HostedBuffers buffers;
  private final Courier courier;

  /** One object for each of the client's arrays, for as long as any call refers to it. */
  private final Map<Long, ClientMemory> arrays = new MapMaker().weakValues().makeMap();

  private final Handles<HostedGroup> groups =
      new Handles<>("group", MOST_GROUPS, group -> group.backend().close());
  private final Handles<Plan> plans = new Handles<>("plan", MOST_PLANS, Plan::close);
  private final Handles<LaneServer> lanes =
      new Handles<>("lane", Lane.MOST_PER_RANK, LaneServer::discard);

  /** The unfinished submitted receives, by their commands' ids. */
  private final Map<Long, Withdrawable> receives = new ConcurrentHashMap<>();

  private volatile boolean ended;

  HostedRank(RankBackend backend, String job, Outbox outbox, Executor executor, int maxOperations) {
    this.backend = backend;
    this.job = job;
    this.outbox = outbox;
    this.chores =
        new Chores(outbox, executor, new Quota(MOST_CHORES, "requests in flight", "wait for some"));
    this.operations =
        new Chores(
            outbox,
            executor,
            new Quota(
                maxOperations,
                "operations in flight",
                "wait for some, or raise the worker's --max-operations"));
    this.buffers = new HostedBuffers(backend, chores);
    this.courier = new Courier(outbox);
  }

  /** Carries out a command from the stream, or throws why not. Does not block. */
  void accept(Command command) {
    long id = command.getId();
    switch (command.getActionCase()) {
      case OPERATION -> start(id, command.getOperation());
      case WAKE_LANE -> lanes.get(command.getWakeLane()).wake();
      case ALLOCATE -> buffers.allocate(id, command.getAllocate());
      case WRITE -> buffers.write(id, command.getWrite());
      case READ -> buffers.read(id, command.getRead());
      case FILL -> buffers.fill(id, command.getFill());
      case FREE_BUFFER -> buffers.free(command.getFreeBuffer());
      case OPEN_GROUP -> outbox.reply(id, openGroup(id));
      case BIND -> outbox.reply(id, bind(command.getBind()));
      case ABORT -> abort(id, command.getAbort());
      case CLOSE_GROUP -> chores.start(id, () -> closeGroup(command.getCloseGroup()));
      case PREPARE -> chores.run(id, () -> prepare(id, command.getPrepare()));
      case FREE_PLAN -> freePlan(command.getFreePlan());
      case OPEN_LANE -> chores.run(id, () -> openLane(id));
      case OPEN_WINDOW -> chores.run(id, this::openWindow);
      case SERVED -> courier.served(command.getServed());
      case TROUBLE -> backend.noteTrouble(command.getTrouble());
      case WITHDRAW -> withdraw(command.getWithdraw());
      default -> throw new IllegalArgumentException("this worker does not know that command");
    }
  }

  private void start(long id, Command.Operation request) {
    Operation operation = operation(request);
    try {
      operations.start(id, () -> operation.submit(id).thenApply(HostedRank::result));
    } catch (RuntimeException | Error e) {
      operation.group.abort(e);
      outbox.refuse(id, e);
    }
  }

  private void withdraw(long id) {
    Withdrawable receive = receives.get(id);
    if (receive != null) {
      receive.withdraw();
    }
  }

  private static Reply.Builder result(@Nullable Object result) {
    return CallCodec.result(result instanceof Receipt receipt ? receipt : null);
  }

  /** Starts what the client has queued in its lanes. Does not block. */
  void emptyLanes() {
    lanes.all().forEach(LaneServer::startAll);
  }

  boolean isDraining() {
    return backend.isDraining();
  }

  void drive(BooleanSupplier wanted) {
    backend.drive(wanted);
  }

  Operation operation(Command.Operation request) {
    return new Operation(request);
  }

  /** An operation as its client sent it, to run any number of times. */
  final class Operation {
    private final Command.Operation request;
    private final HostedGroup group;
    private volatile @Nullable PreparedCall prepared;

    private Operation(Command.Operation request) {
      this.request = request;
      this.group = groups.get(request.getGroup());
    }

    /** Runs it on this thread. */
    @Nullable Receipt run() {
      long timeoutNanos = checkedTimeout(request);
      if (request.getPlan() == 0) {
        return call().run(timeoutNanos);
      }
      plan(request).run(request.getTimes(), timeoutNanos);
      return null;
    }

    /**
     * The client may have sent further operations already. So a refusal fails the group before the
     * next command is read, or that one would take this one's place among the other ranks' calls.
     */
    CompletableFuture<?> submit(long id) {
      try {
        long timeoutNanos = checkedTimeout(request);
        if (request.getPlan() != 0) {
          return plan(request).submit(request.getTimes(), timeoutNanos);
        }
        if (request.getCallsCount() != 1) {
          return group.bound().submit(decode(group, request.getCallsList()), timeoutNanos);
        }
        CompletableFuture<?> started = call().submit(timeoutNanos);
        if (request.getCalls(0).getKind() == CallSpec.Kind.KIND_RECV
            && started instanceof Withdrawable receive) {
          receives.put(id, receive);
          var _ = started.whenComplete((_, _) -> receives.remove(id));
        }
        return started;
      } catch (RuntimeException | Error e) {
        group.abort(e);
        throw e;
      }
    }

    private PreparedCall call() {
      PreparedCall call = prepared;
      if (call == null) {
        checkArgument(request.getCallsCount() == 1, "a blocking operation is one call or a plan");
        Call decoded = group.decode(request.getCalls(0), HostedRank.this::bufferOf);
        prepared = call = group.backend().prepare(decoded);
      }
      return call;
    }
  }

  private static long checkedTimeout(Command.Operation operation) {
    if (operation.getTimeoutNanos() < 0) {
      throw new IllegalArgumentException(
          "a timeout cannot be negative: " + operation.getTimeoutNanos() + " ns");
    }
    return operation.getTimeoutNanos();
  }

  private PlanBackend plan(Command.Operation operation) {
    if (operation.getTimes() < 0) {
      throw new IllegalArgumentException("a plan cannot run " + operation.getTimes() + " times");
    }
    return plans.get(operation.getPlan()).backend();
  }

  private List<Call> decode(HostedGroup group, List<CallSpec> specs) {
    return specs.stream().map(spec -> group.decode(spec, this::bufferOf)).toList();
  }

  private Buffer bufferOf(CallSpec.Elements elements) {
    if (!elements.hasArrayBytes()) {
      return buffers.get(elements.getBuffer());
    }
    long bytes = elements.getArrayBytes();
    checkArgument(bytes >= 0, "an array cannot have %s bytes", bytes);
    return arrays.computeIfAbsent(
        elements.getBuffer(), number -> new ClientMemory(courier, number, bytes));
  }

  private Reply.Builder openWindow() {
    Buffer buffer = backend.allocate(Device.cpu(), Window.BYTES);
    try {
      courier.openWindow(
          buffer.location().orElseThrow(() -> new IOException("there is no shared memory")));
    } catch (IOException | RuntimeException e) {
      buffer.close();
      throw new TuttiException("cannot open a window: " + e, e);
    }
    return HostedBuffers.locate(buffer);
  }

  private Reply.Builder openGroup(long id) {
    GroupBackend group = groups.add(id, () -> new HostedGroup(backend.openGroup())).backend();
    var _ =
        group
            .failure()
            .thenAccept(
                failure ->
                    outbox.send(
                        Event.newBuilder()
                            .setGroupFailed(
                                Event.GroupFailed.newBuilder().setGroup(id).setFailure(failure))));
    return Reply.newBuilder().setMailbox(group.mailbox());
  }

  private Reply.Builder bind(Command.Bind request) {
    groups.get(request.getGroup()).bind(request.getMembership(), request.getRank(), job);
    return Reply.newBuilder();
  }

  private void abort(long id, Command.Abort request) {
    groups.get(request.getGroup()).backend().abort(request.getFailure());
    outbox.reply(id, Reply.newBuilder());
  }

  private CompletableFuture<Reply.Builder> closeGroup(long handle) {
    HostedGroup group = groups.remove(handle);
    if (group == null) {
      return CompletableFuture.completedFuture(Reply.newBuilder());
    }
    CompletableFuture<?> closing = group.backend().closeAsync();
    // Looked for here, since the end may come on another job's thread.
    List<Plan> own = plans.removeIf(plan -> plan.group().equals(group));
    return closing
        .whenComplete((_, _) -> own.forEach(Plan::close))
        .thenApply(_ -> Reply.newBuilder());
  }

  private Reply.Builder prepare(long id, Command.Prepare request) {
    HostedGroup group = groups.get(request.getGroup());
    List<Call> calls = decode(group, request.getCallsList());
    var _ = plans.add(id, () -> new Plan(group, group.bound().plan(calls)));
    return Reply.newBuilder();
  }

  private void freePlan(long handle) {
    Plan plan = plans.remove(handle);
    if (plan != null) {
      buffers.release(plan::close);
    }
  }

  private Reply.Builder openLane(long id) {
    LaneServer lane =
        lanes.add(
            id, () -> LaneServer.start(backend.allocate(Device.cpu(), Lane.BYTES), this, outbox));
    if (ended) {
      lane.stop();
    }
    return HostedBuffers.locate(lane.buffer());
  }

  /** Ends the rank as a failure. */
  void fail(String reason) {
    stopLanes();
    try {
      backend.fail(reason);
    } finally {
      courier.close();
    }
  }

  /** Ends the rank in good order. */
  void close() {
    stopLanes();
    try {
      backend.close();
    } finally {
      courier.close();
    }
  }

  private void stopLanes() {
    ended = true;
    lanes.all().forEach(LaneServer::stop);
  }
}
