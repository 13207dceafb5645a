package io.tutti;

import io.tutti.internal.client.control.Cleanup;
import io.tutti.internal.client.control.CoordinatorClient;
import io.tutti.internal.client.join.Embeddings;
import io.tutti.internal.client.join.Environment;
import io.tutti.internal.client.session.Aftermath;
import io.tutti.internal.client.session.GroupSession;
import io.tutti.internal.client.session.RankSession;
import io.tutti.internal.client.session.RankSession.Identity;
import io.tutti.internal.client.session.RankThreads;
import io.tutti.internal.proto.PlaceRequest;
import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.remote.RemoteWorker;
import io.tutti.internal.rpc.HostPort;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.spi.Embedding;
import io.tutti.internal.spi.WorkerBackend;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.IntFunction;

/** A driver's connection to a coordinator and its workers. */
public final class Cluster implements AutoCloseable {
  private static final Duration CONNECT_TIMEOUT = Duration.ofSeconds(3);

  /** The driver starts all ranks itself, so only an absent coordinator can take this long. */
  private static final Duration CREATE_TIMEOUT = Duration.ofSeconds(30);

  private final CoordinatorClient coordinator;
  private final Security security;
  private final RankSession.Preferences preferences;

  /** Empty where the workers are daemons. */
  private final List<WorkerBackend> embeddedWorkers;

  private final Cleanup services;

  // Guarded by this.
  private final Set<Job> jobs = new LinkedHashSet<>();
  private boolean closed;

  private Cluster(
      HostPort address, Environment environment, List<WorkerBackend> embedded, Cleanup started) {
    this.security = environment.security();
    this.preferences = environment.preferences();
    this.embeddedWorkers = embedded;
    this.coordinator = new CoordinatorClient(address, security, false);
    started.add(coordinator::close);
    if (embedded.isEmpty()) {
      coordinator.reach(CONNECT_TIMEOUT);
    }
    this.services = started.transfer();
  }

  static Cluster connect(HostPort address, Map<String, String> variables) {
    Aftermath.callOff();
    try (Cleanup started = new Cleanup()) {
      return new Cluster(address, new Environment(variables), List.of(), started);
    }
  }

  static Cluster embed(int workerCount, Map<String, String> variables) {
    Aftermath.callOff();
    Embedding embedding = Embeddings.load();
    try (Cleanup started = new Cleanup()) {
      Embedding.Coordinator server =
          embedding.startCoordinator(new HostPort("127.0.0.1", 0), variables);
      started.add(server::close);
      List<WorkerBackend> workers = new ArrayList<>();
      for (int index = 0; index < workerCount; index++) {
        WorkerBackend worker = embedding.startWorker("local-" + index, server.address(), variables);
        started.add(worker::close);
        workers.add(worker);
      }
      return new Cluster(server.address(), new Environment(variables), workers, started);
    }
  }

  /**
   * Starts a job, all of whose ranks this program controls. Ranks are dealt to the least loaded
   * workers in blocks, host by host, and among equals by name.
   *
   * @param name must not be a running job's. A finished or failed job's name starts a new attempt,
   *     which shares nothing with the old one. An aborted job that still has the name is closed.
   */
  public Job createJob(String name, int size) {
    Aftermath.callOff();
    Arguments.name(name, "the job's name");
    Arguments.atLeast(1, size, "the job's size");
    List<Job> aborted;
    synchronized (this) {
      checkOpen();
      aborted = jobs.stream().filter(job -> job.isAbortedAttemptAt(name)).toList();
    }
    // To the coordinator an aborted job is still running, until its ranks leave.
    aborted.forEach(Job::close);
    try (Cleanup started = new Cleanup()) {
      IntFunction<WorkerBackend> workerOf =
          embeddedWorkers.isEmpty()
              ? connectDaemons(name, size, started)::get
              : rank -> embeddedWorkers.get(rank % embeddedWorkers.size());
      long driverId = Protocol.randomId();
      List<RankSession> ranks = new ArrayList<>();
      for (int number = 0; number < size; number++) {
        Identity identity = new Identity(name, 0, size, number, driverId);
        RankSession rank =
            new RankSession(identity, coordinator, workerOf.apply(number), preferences);
        started.add(rank::close);
        ranks.add(rank);
      }
      RankThreads threads = new RankThreads(name, ranks);
      List<GroupSession> worlds = threads.map(rank -> ranks.get(rank).join(CREATE_TIMEOUT));
      synchronized (this) {
        checkOpen();
        Cleanup resources = started.transfer();
        Job job = new Job(worlds, threads, resources);
        resources.add(() -> forget(job));
        jobs.add(job);
        return job;
      }
    }
  }

  /** Closes the jobs created here, and stops any services that {@link Tutti#local} started. */
  @Override
  public void close() {
    try (Cleanup steps = new Cleanup()) {
      synchronized (this) {
        if (!closed) {
          closed = true;
          steps.add(services::close);
          jobs.forEach(job -> steps.add(job::close));
        }
      }
    }
  }

  @Override
  public String toString() {
    return "the cluster at " + coordinator.address();
  }

  private synchronized void forget(Job job) {
    jobs.remove(job);
  }

  /** Returns each rank's worker. Ranks on one daemon share a connection. */
  private List<WorkerBackend> connectDaemons(String job, int size, Cleanup started) {
    PlaceRequest request = PlaceRequest.newBuilder().setJob(job).setSize(size).build();
    Map<Long, WorkerBackend> connections = new HashMap<>();
    List<WorkerBackend> workers = new ArrayList<>();
    for (WorkerInfo daemon : coordinator.place(request, CREATE_TIMEOUT)) {
      WorkerBackend worker = connections.get(daemon.getId());
      if (worker == null) {
        worker = RemoteWorker.connect(daemon, security);
        started.add(worker::close);
        connections.put(daemon.getId(), worker);
      }
      workers.add(worker);
    }
    return workers;
  }

  private void checkOpen() {
    if (closed) {
      throw new IllegalStateException("the connection to " + this + " is closed");
    }
  }
}
