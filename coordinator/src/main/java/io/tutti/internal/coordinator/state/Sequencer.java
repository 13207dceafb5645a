package io.tutti.internal.coordinator.state;

import com.google.protobuf.ByteString;
import io.tutti.internal.coordinator.persistence.Journal;
import io.tutti.internal.coordinator.persistence.Records;
import io.tutti.internal.coordinator.persistence.StateStorage;
import io.tutti.internal.coordinator.persistence.StorageException;
import io.tutti.internal.proto.WorkerReport;
import io.tutti.internal.rpc.FailureException;
import java.time.InstantSource;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs the state machine over its storage, for one thread. No answer leaves before {@link #flush}
 * has stored the changes that led to it, so calls that arrive together share one write.
 *
 * <p>When a write fails the machine is ahead of its storage, and is thrown away. What follows is a
 * restart like any other, as soon as the storage works again.
 */
public final class Sequencer {
  /** How often the storage is renewed or, during an outage, tried again. */
  private static final long UPKEEP_MILLIS = 500;

  /** For this much of an outage callers are asked to retry; after that they get its cause. */
  private static final long OUTAGE_GRACE_MILLIS = 3000;

  private static final Logger LOG = LoggerFactory.getLogger(Sequencer.class);

  private final StateStorage storage;
  private final Supplier<MachineContext> contexts;
  private final Set<Reply<?>> waiting = new LinkedHashSet<>();
  private final Set<Reply<?>> held = new LinkedHashSet<>();
  private final Set<WorkerStream> streams = new LinkedHashSet<>();
  private MachineContext context;
  private @Nullable StateMachine machine;
  private long lastUpkeepMillis;
  private long outageStartMillis;
  private String outage = "";

  /**
   * Loads the state, or throws {@link StorageException}.
   *
   * @param ids gives random ids, never 0
   */
  public Sequencer(
      StateStorage storage,
      Limits limits,
      long livenessMillis,
      LongSupplier ids,
      Events events,
      LongSupplier clockMillis,
      InstantSource calendar) {
    this.storage = storage;
    contexts =
        () ->
            new MachineContext(
                limits,
                livenessMillis,
                ids,
                calendar,
                events,
                new Timers(clockMillis),
                new Journal());
    context = contexts.get();
    machine = new StateMachine(context, Records.load(storage));
    lastUpkeepMillis = context.timers().nowMillis();
  }

  public boolean isServing() {
    return machine != null;
  }

  /** Runs a call. Cancel it through {@link #cancel}. */
  public <T> void call(BiConsumer<StateMachine, Reply<T>> method, Reply<T> caller) {
    if (machine == null) {
      boolean brief = context.timers().nowMillis() - outageStartMillis < OUTAGE_GRACE_MILLIS;
      caller.fail(brief ? new RetryException(outage) : Refusals.other("%s", outage));
      return;
    }
    Reply<T> reply =
        new Reply<>(
            value -> hold(caller, () -> caller.send(value)),
            error -> hold(caller, () -> caller.fail(error)));
    waiting.add(caller);
    caller.onCancel(
        () -> {
          waiting.remove(caller);
          reply.cancel();
        });
    apply(running -> method.accept(running, reply), reply::fail);
  }

  public void cancel(Reply<?> caller) {
    apply(running -> caller.cancel(), unexpected -> {});
  }

  public void report(WorkerStream stream, WorkerReport report) {
    if (machine == null) {
      stream.close(new RetryException(outage));
      return;
    }
    streams.add(stream);
    apply(
        running -> running.report(stream, report),
        refusal -> {
          disconnected(stream);
          stream.close(refusal);
        });
  }

  public void disconnected(WorkerStream stream) {
    streams.remove(stream);
    apply(running -> running.disconnected(stream), unexpected -> {});
  }

  /** Runs the timers that are due, stores all changes, and sends the answers. */
  public void flush() {
    long now = context.timers().nowMillis();
    if (now - lastUpkeepMillis >= UPKEEP_MILLIS) {
      lastUpkeepMillis = now;
      if (machine == null) {
        recover();
      } else {
        apply(running -> storage.renew(), unexpected -> {});
      }
    }
    apply(
        running -> {
          context.timers().runDue();
          context.journal().commit(this::store);
        },
        unexpected -> {});
  }

  /** Returns how long {@link #flush} can wait if no call comes. */
  public long idleMillis() {
    return machine == null ? UPKEEP_MILLIS : context.timers().millisUntilNext();
  }

  /** Drops the machine with what it has not stored, and asks everyone to call again. */
  public void stop(String reason) {
    machine = null;
    outage = reason;
    outageStartMillis = context.timers().nowMillis();
    RetryException retry = new RetryException(reason);
    failAll(held, retry);
    failAll(waiting, retry);
    List.copyOf(streams).forEach(stream -> stream.close(retry));
    streams.clear();
  }

  private void store(Map<String, Optional<ByteString>> changes) {
    try {
      storage.commit(changes);
    } catch (StorageException e) {
      // These may be the cause, as a value too large for the disk is, so they must not retry.
      failAll(held, Refusals.other("%s", describe(e)));
      throw e;
    }
  }

  private void hold(Reply<?> caller, Runnable answer) {
    waiting.remove(caller);
    held.add(caller);
    context
        .journal()
        .afterCommit(
            () -> {
              held.remove(caller);
              answer.run();
            });
  }

  private void apply(Consumer<StateMachine> action, Consumer<RuntimeException> onRefusal) {
    try {
      if (machine != null) {
        action.accept(machine);
      }
    } catch (FailureException | RetryException refusal) {
      onRefusal.accept(refusal);
    } catch (StorageException e) {
      LOG.error("{}", describe(e));
      context.events().count(Events.Kind.STORAGE_FAILURES);
      stop(describe(e));
    } catch (RuntimeException bug) {
      LOG.error("the coordinator has met an internal error, and reloads its state", bug);
      String reason = "the coordinator has met an internal error: " + bug;
      onRefusal.accept(Refusals.other("%s", reason));
      failAll(held, Refusals.other("%s", reason));
      stop(reason);
    }
  }

  private void recover() {
    try {
      Records records = Records.load(storage);
      context = contexts.get();
      machine = new StateMachine(context, records);
      LOG.info("the coordinator is serving again, from {}", storage);
    } catch (StorageException e) {
      if (!outage.equals(describe(e))) {
        outage = describe(e);
        LOG.error("{}", outage);
      }
    }
  }

  private static String describe(StorageException cause) {
    return "the coordinator cannot store its state: " + cause.getMessage();
  }

  private static void failAll(Set<Reply<?>> replies, RuntimeException cause) {
    List<Reply<?>> all = List.copyOf(replies);
    replies.clear();
    all.forEach(reply -> reply.fail(cause));
  }
}
