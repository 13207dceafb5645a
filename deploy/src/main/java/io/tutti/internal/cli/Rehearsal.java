package io.tutti.internal.cli;

import io.tutti.Cluster;
import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.JoinOptions;
import io.tutti.Op;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import io.tutti.Tutti;
import io.tutti.internal.coordinator.server.CoordinatorServer;
import io.tutti.internal.foreign.ForeignEntry;
import io.tutti.internal.launch.UserProgram;
import io.tutti.internal.logging.LogLevel;
import io.tutti.internal.settings.CoordinatorOptions;
import io.tutti.internal.settings.Values;
import io.tutti.internal.settings.WorkerOptions;
import io.tutti.internal.worker.Worker;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/**
 * Does a little of what every Tutti process does, in one JVM, so that the launcher can cache the
 * classes that were loaded and later processes start sooner.
 */
final class Rehearsal {
  private static final String PROGRAM =
      """
      void main() {
        try (var world = io.tutti.Tutti.init()) {
          List.of(1).forEach(each -> IO.println("rank " + world.rank()));
        }
      }
      """;

  private Rehearsal() {}

  /** Takes a folder to write in. */
  static void main(String[] arguments) throws IOException {
    Signals.interruptOnStop();
    var _ = ForeignEntry.open();
    Main.commandLine().parseArgs("run", "-n", "2", "Program.java");
    Path folder = Files.createDirectories(Path.of(arguments[0]));
    if (ModuleLayer.boot().findModule("jdk.compiler").isPresent()) { // the wheel's runtime has none
      Path source = Files.writeString(folder.resolve("Program.java"), PROGRAM);
      UserProgram.prepare(source.toString(), "", folder).command(List.of(), LogLevel.INFO);
    }

    Values anyPort = new Values(System.getenv(), Map.of("--listen", "127.0.0.1:0"));
    try (var coordinator = CoordinatorServer.start(CoordinatorOptions.temporary(anyPort))) {
      String address = coordinator.address().toString();
      try (Worker _ = daemon("w0", address);
          Worker _ = daemon("w1", address);
          Cluster cluster = Tutti.connect(address);
          Job job = cluster.createJob("driven", 2);
          Group alone =
              Tutti.init(
                  JoinOptions.builder().coordinator(address).job("j").rank(0).size(1).build())) {
        job.run(Rehearsal::communicate);
        communicate(alone);
      }
    }
  }

  private static Worker daemon(String name, String coordinator) {
    Values values =
        new Values(
            System.getenv(),
            Map.of("--name", name, "--coordinator", coordinator, "--warm-up", "200ms"));
    return Worker.start(WorkerOptions.daemon(values));
  }

  private static void communicate(Group world) {
    world.allReduce(new float[1], ReduceOp.SUM);
    try (Tensor tensor = world.allocate(DType.FLOAT32, 1 << 16)) {
      world.allReduce(tensor.fill(1), ReduceOp.SUM);
      world.plan(Op.broadcast(tensor, 0), Op.barrier()).run(1);
    }
  }
}
