package io.tutti.internal.worker.engine;

import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.executor.Task;
import io.tutti.internal.worker.link.LinkSettings;
import io.tutti.internal.worker.link.SimulatedNetwork;
import io.tutti.internal.worker.memory.SharedFolder;
import java.io.IOException;
import java.time.Duration;
import java.util.function.LongSupplier;

/** A real engine that moves only when it is stepped, by a clock and a network that are not real. */
final class SimulatedWorker implements AutoCloseable {
  static final Duration LIVENESS = Duration.ofSeconds(3);

  final WorkerInfo info;
  final SimulatedNetwork.Host host;
  final Engine engine;

  private final SharedFolder folder;
  private final LongSupplier clock;
  private long tickNanos;

  SimulatedWorker(
      String name,
      String hostId,
      boolean tcp,
      String algorithms,
      SimulatedNetwork network,
      LongSupplier clock)
      throws IOException {
    this.clock = clock;
    long id = Protocol.randomId();
    info =
        WorkerInfo.newBuilder()
            .setId(id)
            .setName(name)
            .setHostId(hostId)
            .setTcpOnly(tcp)
            .setAlgorithms(algorithms)
            .setCpus(16)
            .build();
    folder = new SharedFolder(id);
    var links = new LinkSettings(id, name, folder, tcp, Security.NONE, () -> LIVENESS);
    host = network.add(links);
    var settings = new EngineSettings(1L << 30, 1L << 30, 0, 128, 1000);
    engine = new Engine(settings, links, host, clock, departure -> {});
  }

  boolean isRunning() {
    return !host.isDead() && !host.paused;
  }

  /** Adds a task that never rests, so that the short path spends no real time waiting for peers. */
  void keepBusy() {
    Task endless =
        new Task(engine.executor().turnsOf("")) {
          @Override
          protected void advance() {}

          @Override
          protected long tick(long nowNanos) {
            return nowNanos + Duration.ofDays(1).toNanos();
          }
        };
    engine.executor().locked(() -> engine.executor().submit(endless));
  }

  /** Does what its progress thread would in one turn, and returns whether an operation moved. */
  boolean step() {
    Executor executor = engine.executor();
    long before = executor.movement();
    long now = clock.getAsLong();
    host.markReadable(engine.links());
    boolean draining =
        executor.lockedGet(
            () -> {
              boolean unsent = executor.pass(false) && engine.links().hasUnsent();
              if (now - tickNanos >= Executor.TICK_NANOS) {
                executor.tick(now);
                tickNanos = now;
              }
              return unsent;
            });
    // The real thread does not rest while a backlog moves, so the clock must not leap then.
    return draining || executor.movement() != before;
  }

  /** Frees everything, without waiting for frames to leave. */
  @Override
  public void close() {
    engine.close(Duration.ZERO);
    folder.close();
  }
}
