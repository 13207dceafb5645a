package io.tutti.internal.worker.engine;

import io.tutti.internal.proto.WorkerInfo;
import io.tutti.internal.rpc.Protocol;
import io.tutti.internal.rpc.Security;
import io.tutti.internal.worker.executor.Executor;
import io.tutti.internal.worker.link.LinkSettings;
import io.tutti.internal.worker.link.SimulatedNetwork;
import io.tutti.internal.worker.memory.SharedFolder;
import io.tutti.internal.worker.schedule.Selection;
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

  SimulatedWorker(
      String name, boolean tcp, String algorithms, SimulatedNetwork network, LongSupplier clock)
      throws IOException {
    this.clock = clock;
    long id = Protocol.randomId();
    info = WorkerInfo.newBuilder().setId(id).setName(name).setTcpOnly(tcp).build();
    folder = new SharedFolder(id);
    var links = new LinkSettings(id, name, folder, tcp, Security.NONE, () -> LIVENESS);
    host = network.add(links);
    var settings = new EngineSettings(Selection.parse(algorithms), 1L << 30, 1L << 30, 0, 64, 1000);
    engine = new Engine(settings, links, host, clock, departure -> {});
  }

  boolean isRunning() {
    return !host.isDead() && !host.paused;
  }

  /** Does what its progress thread would in one turn, and returns whether an operation moved. */
  boolean step() {
    Executor executor = engine.executor();
    long before = executor.movement();
    long now = clock.getAsLong();
    host.markReadable(engine.links());
    executor.locked(
        () -> {
          executor.pass(false);
          executor.tick(now);
        });
    return executor.movement() != before;
  }

  /** Frees everything, without waiting for frames to leave. */
  @Override
  public void close() {
    engine.close(Duration.ZERO);
    folder.close();
  }
}
