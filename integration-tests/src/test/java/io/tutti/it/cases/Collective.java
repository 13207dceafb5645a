package io.tutti.it.cases;

import io.tutti.DType;
import io.tutti.Device;
import io.tutti.Group;
import io.tutti.Op;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import io.tutti.internal.spi.Kind;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;

/**
 * A collective without its tensors.
 *
 * @param count the elements of one rank's block
 * @param reduction ignored where the operation has none, as is the root
 */
record Collective(Kind kind, DType type, int count, ReduceOp reduction, int root, int size) {
  Collective {
    // A scan refuses AVG.
    reduction = isScan(kind) && reduction == ReduceOp.AVG ? ReduceOp.SUM : reduction;
  }

  static boolean isRooted(Kind kind) {
    return List.of(Kind.BROADCAST, Kind.REDUCE, Kind.GATHER, Kind.SCATTER).contains(kind);
  }

  static boolean reduces(Kind kind) {
    return List.of(Kind.REDUCE, Kind.ALL_REDUCE, Kind.REDUCE_SCATTER).contains(kind)
        || isScan(kind);
  }

  static boolean isScan(Kind kind) {
    return kind == Kind.SCAN || kind == Kind.EXCLUSIVE_SCAN;
  }

  static boolean isInPlace(Kind kind) {
    return List.of(Kind.BARRIER, Kind.BROADCAST, Kind.REDUCE, Kind.ALL_REDUCE).contains(kind)
        || isScan(kind);
  }

  int inCount(int rank) {
    return switch (kind) {
      case SCATTER -> rank == root ? count * size : 0;
      case REDUCE_SCATTER, ALL_TO_ALL -> count * size;
      default -> count;
    };
  }

  int outCount(int rank) {
    return switch (kind) {
      case GATHER -> rank == root ? count * size : 0;
      case ALL_GATHER, ALL_TO_ALL -> count * size;
      default -> count;
    };
  }

  /** Returns a rank's operation. One that works in place uses the output alone. */
  Op<?> op(int rank, Tensor in, Tensor out) {
    return switch (kind) {
      case BARRIER -> Op.barrier();
      case BROADCAST -> Op.broadcast(out, root);
      case REDUCE -> Op.reduce(out, reduction, root);
      case ALL_REDUCE -> Op.allReduce(out, reduction);
      case GATHER -> Op.gather(in, rank == root ? out : null, root);
      case SCATTER -> Op.scatter(rank == root ? in : null, out, root);
      case ALL_GATHER -> Op.allGather(in, out);
      case REDUCE_SCATTER -> Op.reduceScatter(in, out, reduction);
      case ALL_TO_ALL -> Op.allToAll(in, out);
      case SCAN -> Op.scan(out, reduction);
      case EXCLUSIVE_SCAN -> Op.exclusiveScan(out, reduction);
      default -> throw new IllegalArgumentException(kind + " is not a collective");
    };
  }

  /** Runs one rank's part on new tensors, and checks its output and that its input is unchanged. */
  void check(Group group, Device device, byte[] input, byte[] output) {
    int rank = group.rank();
    try (Tensor in = group.allocate(device, type, inCount(rank));
        Tensor out = isInPlace(kind) ? in : group.allocate(device, type, outCount(rank))) {
      in.write(0, ByteBuffer.wrap(input).order(ByteOrder.LITTLE_ENDIAN));
      group.run(op(rank, in, out));
      Expect.holds(out, output, "rank " + rank + "'s output of " + this);
      if (!isInPlace(kind)) {
        Expect.holds(in, input, "rank " + rank + "'s input of " + this);
      }
    }
  }
}
