package io.tutti.internal.worker.operation;

import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.executor.Waker;
import io.tutti.internal.worker.group.History;
import io.tutti.internal.worker.group.Inbox;
import io.tutti.internal.worker.group.Members;
import io.tutti.internal.worker.kernel.Reducer;
import io.tutti.internal.worker.memory.Pool;
import io.tutti.internal.worker.meter.Meters;
import io.tutti.internal.worker.tensor.RankMemory;
import java.util.function.Consumer;

/** Makes a worker's operations, and gives each what it needs. */
public final class Operations {
  private final Executor executor;
  private final Pool pool;
  private final Meters meters;
  private final Reducer reducer = new Reducer();

  /** In order of preference. The last takes anything. */
  private final Route route;

  public Operations(Executor executor, Pool pool, Meters meters) {
    this.executor = executor;
    this.pool = pool;
    this.meters = meters;
    route =
        Route.firstOf(
            new TrayRoute(meters),
            new InlineRoute(meters),
            new DeviceRoute(new Replica.Shelf(executor)),
            new OfferRoute());
  }

  public ScheduleRunner newRunner(
      Members members, History history, Inbox inbox, RankMemory memory) {
    return new ScheduleRunner(
        members, history, inbox, memory, executor, route, this::newParcel, this::newTransfer);
  }

  public InlineRunner newInlineRunner(
      Members members, History history, Inbox inbox, Matcher matcher, ScheduleRunner general) {
    return new InlineRunner(members, history, inbox, matcher, general, executor, reducer, meters);
  }

  public Send newSend(Members members, Waker waker) {
    Parcel parcel =
        newParcel(
            _ -> {
              waker.wake();
              executor.stopDelivering();
            });
    return new Send(members, waker, route, parcel);
  }

  public Receive newReceive(Members members, Matcher matcher, Waker waker) {
    return new Receive(members, matcher, waker, executor, newTransfer());
  }

  public Operation newProbe(BoundCall call, Members members, Matcher matcher) {
    return new Probe(call, members, matcher, executor);
  }

  public LocalOperation newLocal() {
    return new LocalOperation(newTransfer());
  }

  private Parcel newParcel(Consumer<Parcel> onRelease) {
    return new Parcel(new HostCopy(pool), executor, onRelease);
  }

  private Transfer newTransfer() {
    return new Transfer(reducer, executor);
  }
}
