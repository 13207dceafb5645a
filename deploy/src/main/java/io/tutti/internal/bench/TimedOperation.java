package io.tutti.internal.bench;

import io.tutti.Op;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import java.util.Locale;
import java.util.Optional;

/**
 * What can be timed, and what each should give. The root is rank 0, and reductions are sums. A
 * block is the tensor, or the part of one, that belongs to one rank.
 */
public enum TimedOperation {
  BARRIER,
  /** From rank 0 to rank 1. */
  SENDRECV,
  BROADCAST,
  REDUCE,
  ALLREDUCE,
  SCATTER,
  GATHER,
  ALLGATHER,
  REDUCESCATTER,
  ALLTOALL;

  /** Whether the output tensor is the input too. */
  boolean isInPlace() {
    return switch (this) {
      case BARRIER, SENDRECV, BROADCAST, REDUCE, ALLREDUCE -> true;
      case SCATTER, GATHER, ALLGATHER, REDUCESCATTER, ALLTOALL -> false;
    };
  }

  int inputBlocks(int rank, int ranks) {
    return switch (this) {
      case BARRIER, SENDRECV, BROADCAST, REDUCE, ALLREDUCE -> 0;
      case GATHER, ALLGATHER -> 1;
      case SCATTER -> rank == 0 ? ranks : 0;
      case REDUCESCATTER, ALLTOALL -> ranks;
    };
  }

  int outputBlocks(int rank, int ranks) {
    return switch (this) {
      case BARRIER, SENDRECV, BROADCAST, REDUCE, ALLREDUCE, SCATTER, REDUCESCATTER -> 1;
      case GATHER -> rank == 0 ? ranks : 0;
      case ALLGATHER, ALLTOALL -> ranks;
    };
  }

  /** Whether a rank's data goes into the call. */
  boolean takesFrom(int rank) {
    return switch (this) {
      case BARRIER -> false;
      case SENDRECV, BROADCAST, SCATTER -> rank == 0;
      case REDUCE, ALLREDUCE, GATHER, ALLGATHER, REDUCESCATTER, ALLTOALL -> true;
    };
  }

  /** Whether a rank gets a result. */
  boolean givesTo(int rank) {
    return switch (this) {
      case BARRIER -> false;
      case SENDRECV -> rank == 1;
      case BROADCAST -> rank != 0;
      case REDUCE, GATHER -> rank == 0;
      case ALLREDUCE, SCATTER, ALLGATHER, REDUCESCATTER, ALLTOALL -> true;
    };
  }

  /** Returns a rank's call, if it has a part to play. */
  Optional<Op<?>> call(int rank, Tensor in, Tensor out) {
    if (this == SENDRECV && rank > 1) {
      return Optional.empty();
    }
    return Optional.of(
        switch (this) {
          case BARRIER -> Op.barrier();
          case SENDRECV -> rank == 0 ? Op.send(out, 1, 0) : Op.recv(out, 0, 0);
          case BROADCAST -> Op.broadcast(out, 0);
          case REDUCE -> Op.reduce(out, ReduceOp.SUM, 0);
          case ALLREDUCE -> Op.allReduce(out, ReduceOp.SUM);
          case SCATTER -> Op.scatter(rank == 0 ? in : null, out, 0);
          case GATHER -> Op.gather(in, rank == 0 ? out : null, 0);
          case ALLGATHER -> Op.allGather(in, out);
          case REDUCESCATTER -> Op.reduceScatter(in, out, ReduceOp.SUM);
          case ALLTOALL -> Op.allToAll(in, out);
        });
  }

  /** Returns an element of a rank's output, after one call on blocks of {@code count} elements. */
  long expected(TestData data, int rank, long count, long index) {
    return switch (this) {
      case BARRIER -> data.value(rank, index);
      case SENDRECV -> data.value(rank == 1 ? 0 : rank, index);
      case BROADCAST -> data.value(0, index);
      case REDUCE -> rank == 0 ? data.sum(index) : data.value(rank, index);
      case ALLREDUCE -> data.sum(index);
      case SCATTER -> data.value(0, rank * count + index);
      case GATHER, ALLGATHER -> data.value((int) (index / count), index % count);
      case REDUCESCATTER -> data.sum(rank * count + index);
      case ALLTOALL -> data.value((int) (index / count), rank * count + index % count);
    };
  }

  /** Returns the blocks that nccl-tests counts for algorithm bandwidth: the largest tensor's. */
  int algorithmBlocks(int ranks) {
    return isInPlace() ? 1 : ranks;
  }

  /** Returns nccl-tests' ratio of bus bandwidth to algorithm bandwidth. */
  double busFactor(int ranks) {
    return switch (this) {
      case BARRIER, SENDRECV, BROADCAST, REDUCE -> 1;
      case ALLREDUCE -> 2.0 * (ranks - 1) / ranks;
      case SCATTER, GATHER, ALLGATHER, REDUCESCATTER, ALLTOALL -> (ranks - 1.0) / ranks;
    };
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
