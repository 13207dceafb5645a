package io.tutti.it.operations;

import io.tutti.Codec;
import io.tutti.DType;
import io.tutti.Group;
import io.tutti.Op;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import io.tutti.Tutti;
import java.time.Duration;

/** Two ranks' calls of every sort. Rank 1 is late for the first allreduce, and halts in the end. */
public final class TracedProgram {
  static final Duration LATENESS = Duration.ofMillis(300);

  private TracedProgram() {}

  /** Takes how many barriers come first. */
  public static void main(String[] arguments) throws InterruptedException {
    Group world = Tutti.init();
    int other = 1 - world.rank();
    for (int round = 0; round < Integer.parseInt(arguments[0]); round++) {
      world.barrier();
    }
    Group named = world.duplicate("halo \"é\"");
    Tensor small = world.allocate(DType.INT16, 10);
    if (world.rank() == 1) {
      Thread.sleep(LATENESS);
    }
    world.allReduce(new float[16_384], ReduceOp.SUM);
    var receipt =
        named.submit(Op.recv(world.allocate(DType.INT16, 50), Group.ANY_SOURCE, Group.ANY_TAG));
    world.plan(Op.barrier(), Op.broadcast(small, 1)).run(3);
    named.send(small, other, 5);
    receipt.join();
    world.objects(Codec.strings()).allGather("text");
    var _ = named.submit(Op.recv(small, other, 6));
    world.barrier("end");
    if (world.rank() == 1) {
      Runtime.getRuntime().halt(0);
    }
    world.close();
  }
}
