package io.tutti.internal.coordinator.server;

import com.google.common.util.concurrent.Uninterruptibles;
import io.tutti.internal.coordinator.persistence.StateStorage;
import io.tutti.internal.coordinator.state.Events;
import io.tutti.internal.coordinator.state.Limits;
import io.tutti.internal.coordinator.state.Reply;
import io.tutti.internal.coordinator.state.RetryException;
import io.tutti.internal.coordinator.state.RunningClock;
import io.tutti.internal.coordinator.state.Sequencer;
import io.tutti.internal.coordinator.state.StateMachine;
import io.tutti.internal.rpc.Protocol;
import java.time.Duration;
import java.time.InstantSource;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The one thread that owns the sequencer and its storage. Any thread may hand it work. */
final class EventLoop implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(EventLoop.class);
  private static final long LONGEST_SLEEP_MILLIS = 100;
  private static final int MAX_QUEUED_CALLS = 1 << 16;
  private static final int MAX_BATCH = 1024;
  private static final String STOPPING = "the coordinator is shutting down";

  private final StateStorage storage;
  private final Sequencer sequencer;
  private final long sleepMillis;
  private final BlockingQueue<Consumer<Sequencer>> tasks = new LinkedBlockingQueue<>();
  private final Thread thread = new Thread(this::run, "tutti-coordinator");
  private volatile Consumer<Boolean> onServingChange = serving -> {};
  private volatile boolean serving = true;
  private volatile boolean closing;

  /** Loads the state. The storage is the loop's to close once it has started. */
  EventLoop(StateStorage storage, Limits limits, Duration liveness, Events events) {
    this.storage = storage;
    long livenessMillis = liveness.toMillis();
    sleepMillis = Math.min(LONGEST_SLEEP_MILLIS, livenessMillis / 10);
    RunningClock clock = new RunningClock(System::nanoTime, 2 * sleepMillis);
    sequencer =
        new Sequencer(
            storage,
            limits,
            livenessMillis,
            Protocol::randomId,
            events,
            clock,
            InstantSource.system());
  }

  void start() {
    thread.setDaemon(true);
    thread.start();
  }

  boolean isServing() {
    return serving;
  }

  void onServingChange(Consumer<Boolean> listener) {
    onServingChange = listener;
  }

  /** Queues a task that cannot be refused. Each open call or stream has few of those at a time. */
  void execute(Consumer<Sequencer> task) {
    tasks.add(task);
  }

  /** Queues a call, or throws {@link RetryException}. The reply is the loop's from here on. */
  <T> void call(BiConsumer<StateMachine, Reply<T>> method, Reply<T> reply) {
    if (closing) {
      throw new RetryException(STOPPING);
    } else if (tasks.size() >= MAX_QUEUED_CALLS) {
      throw new RetryException("the coordinator is overloaded");
    }
    execute(sequencer -> sequencer.call(method, reply));
  }

  /** Makes a call and waits. The result is empty if it fails, takes too long or is interrupted. */
  <T> Optional<T> await(BiConsumer<StateMachine, Reply<T>> method, Duration limit) {
    CompletableFuture<T> answer = new CompletableFuture<>();
    Reply<T> reply = new Reply<>(answer::complete, answer::completeExceptionally);
    try {
      call(method, reply);
      return Optional.of(answer.get(TimeUnit.NANOSECONDS.convert(limit), TimeUnit.NANOSECONDS));
    } catch (RetryException | ExecutionException e) {
      return Optional.empty();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } catch (TimeoutException e) {
      LOG.trace("no answer within {}", limit, e);
    }
    execute(sequencer -> sequencer.cancel(reply));
    return Optional.empty();
  }

  /** Asks all that wait to call again, and lets go of the storage. */
  @Override
  public void close() {
    closing = true;
    execute(sequencer -> {});
    Uninterruptibles.joinUninterruptibly(thread, Duration.ofSeconds(10));
  }

  private void run() {
    try (storage) {
      while (!closing) {
        runBatch();
        if (serving != sequencer.isServing()) {
          setServing(!serving);
        }
      }
    } catch (InterruptedException e) {
      LOG.warn("the coordinator was interrupted, and stops");
    } finally {
      closing = true;
      setServing(false);
      sequencer.stop(STOPPING);
      for (Consumer<Sequencer> task = tasks.poll(); task != null; task = tasks.poll()) {
        task.accept(sequencer);
      }
    }
  }

  private void runBatch() throws InterruptedException {
    Consumer<Sequencer> task =
        tasks.poll(Math.min(sleepMillis, sequencer.idleMillis()), TimeUnit.MILLISECONDS);
    for (int done = 1; task != null; done++) {
      task.accept(sequencer);
      task = done < MAX_BATCH ? tasks.poll() : null;
    }
    sequencer.flush();
  }

  private void setServing(boolean now) {
    serving = now;
    onServingChange.accept(now);
  }
}
