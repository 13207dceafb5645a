package io.tutti.internal.worker.service;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.common.cache.CacheBuilder;
import com.google.common.cache.CacheLoader;
import com.google.common.cache.LoadingCache;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import io.tutti.internal.proto.Command;
import io.tutti.internal.proto.Event;
import io.tutti.internal.proto.IdentifyRequest;
import io.tutti.internal.proto.WorkerGrpc;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.spi.WorkerBackend;
import io.tutti.internal.wire.Pulse;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/** Serves a worker to clients in other processes. Its handlers never block gRPC's threads. */
public final class WorkerService implements BindableService, AutoCloseable {
  private static final Duration CLOSE_LIMIT = Duration.ofSeconds(5);
  private static final long IDLE_THREAD_SECONDS = 5;

  private final WorkerBackend worker;
  private final Supplier<Duration> liveness;
  private final int maxOperationsInFlight;
  private final Set<ClientSession> sessions = ConcurrentHashMap.newKeySet();

  /** Runs whatever may block. Each rank bounds its own share of it. */
  private final ExecutorService chores =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          IDLE_THREAD_SECONDS,
          TimeUnit.SECONDS,
          new SynchronousQueue<>(),
          Thread.ofPlatform().daemon().name("tutti-service-", 0).factory(),
          new ThreadPoolExecutor.DiscardPolicy());

  private final LoadingCache<String, CommandQueues> queues =
      CacheBuilder.newBuilder()
          .weakValues()
          .build(CacheLoader.from(() -> new CommandQueues(chores)));

  private final ScheduledExecutorService timer =
      Executors.newSingleThreadScheduledExecutor(
          Thread.ofPlatform().daemon().name("tutti-service-pulse").factory());
  private volatile boolean closed;

  /**
   * Creates the service.
   *
   * @param liveness how long a client may be silent, which the coordinator may change
   * @param maxOperationsInFlight for each rank
   */
  public WorkerService(
      WorkerBackend worker, Supplier<Duration> liveness, int maxOperationsInFlight) {
    this.worker = worker;
    this.liveness = liveness;
    this.maxOperationsInFlight = maxOperationsInFlight;
    tickLater();
  }

  private void tickLater() {
    long millis = Pulse.tickMillis(liveness.get());
    var _ = timer.schedule(() -> tick(millis), millis, MILLISECONDS);
  }

  private void tick(long millis) {
    sessions.forEach(session -> session.tick(millis));
    tickLater();
  }

  @Override
  public ServerServiceDefinition bindService() {
    return WorkerGrpc.bindService(
        new WorkerGrpc.AsyncService() {
          @Override
          public StreamObserver<Command> host(StreamObserver<Event> events) {
            return open((ServerCallStreamObserver<Event>) events);
          }

          @Override
          public void identify(IdentifyRequest request, StreamObserver<WorkerInfo> answer) {
            answer.onNext(worker.info());
            answer.onCompleted();
          }
        });
  }

  private ClientSession open(ServerCallStreamObserver<Event> events) {
    ClientSession session =
        new ClientSession(
            worker,
            events,
            chores,
            job -> queues.getUnchecked(job).deal(),
            liveness,
            maxOperationsInFlight);
    sessions.add(session);
    var _ = session.ended().thenRun(() -> sessions.remove(session));
    if (closed) {
      stop(session);
    }
    return session;
  }

  private void stop(ClientSession session) {
    session.end("its worker " + worker.info().getName() + " was stopped");
  }

  /** Fails the ranks that are still attached, and tells their clients. Leaves the worker open. */
  @Override
  public void close() {
    closed = true;
    timer.shutdownNow();
    sessions.forEach(this::stop);
    CompletableFuture.allOf(
            sessions.stream().map(ClientSession::ended).toArray(CompletableFuture[]::new))
        .completeOnTimeout(null, CLOSE_LIMIT.toMillis(), MILLISECONDS)
        .join();
    chores.shutdown();
  }
}
