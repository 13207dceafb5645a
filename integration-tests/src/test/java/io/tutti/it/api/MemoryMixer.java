package io.tutti.it.api;

import static io.tutti.ReduceOp.SUM;
import static java.util.concurrent.TimeUnit.MICROSECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.tutti.Cluster;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Op;
import io.tutti.Plan;
import io.tutti.Tensor;
import io.tutti.Tutti;
import io.tutti.TuttiException;
import io.tutti.it.api.Guarded.Home;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;

/**
 * One rank's part in a round of random calls on two ranges of random kinds of memory. Every rank
 * follows all ranks' values in plain arrays.
 */
final class MemoryMixer {
  private static final long SEED = Long.getLong("tutti.seed", 14);
  private static final int ROUNDS = Integer.getInteger("tutti.rounds", 20);
  private static final int RANKS = 3;

  /** From nothing to several of any path's pieces. */
  private static final int[] LONGEST_BLOCKS = {2, 300, 20_000, 200_000};

  private final Group group;
  private final int rank;
  private final String what;
  private final Random shared;
  private final Random own;
  private final int block;
  private final Guarded[] memory = new Guarded[2];

  /** By range, and then by rank. */
  private final int[][][] model = new int[2][RANKS][];

  private MemoryMixer(Group group, List<Home> homes, long seed) {
    this.group = group;
    rank = group.rank();
    shared = new Random(seed);
    own = new Random(shared.nextLong() + rank * 0x9e3779b97f4a7c15L);
    block = shared.nextInt(LONGEST_BLOCKS[shared.nextInt(LONGEST_BLOCKS.length)]);
    what = "seed %s, rank %s, blocks of %s".formatted(seed, rank, block);
    for (int range = 0; range < 2; range++) {
      for (int each = 0; each < RANKS; each++) {
        int factor = shared.nextInt() | 1;
        model[range][each] = new int[block * RANKS];
        Arrays.setAll(model[range][each], index -> (index + 1) * factor);
      }
      memory[range] = Guarded.of(group, homes.get(own.nextInt(homes.size())), block * RANKS);
      memory[range].set(model[range][rank]);
    }
  }

  /** Runs on embedded workers, as the environment sets them up. */
  public static void main(String[] args) {
    try (Cluster cluster = Tutti.local(2)) {
      mix(cluster, List.of(Home.values()));
    }
  }

  static void mix(Cluster cluster, List<Home> homes) {
    try (Job job = cluster.createJob("mixed", RANKS)) {
      job.run(
          world -> {
            Random seeds = new Random(SEED);
            for (int round = 0; round < ROUNDS; round++) {
              try (Group group = world.withTimeout(Duration.ofSeconds(30)).duplicate()) {
                MemoryMixer mixer = new MemoryMixer(group, homes, seeds.nextLong());
                mixer.succeed();
                mixer.failIn(world, round % 4);
              }
            }
          });
    }
  }

  private void succeed() {
    List<CompletableFuture<?>> pending = new ArrayList<>();
    for (int call = 0; call < 6; call++) {
      Op<?> op = nextCollective();
      switch (own.nextInt(4)) {
        case 0 -> group.run(op);
        case 1 -> pending.add(group.submit(op));
        default -> {
          try (Plan plan = group.plan(op)) {
            if (own.nextBoolean()) {
              plan.run(1);
            } else {
              pending.add(plan.submit(1));
            }
          }
        }
      }
    }
    pending.forEach(CompletableFuture::join);
    check();

    int previous = (rank + RANKS - 1) % RANKS;
    var sent = group.submit(Op.send(memory[0].tensor().slice(0, block), (rank + 1) % RANKS, 0));
    assertThat(group.recv(memory[1].tensor(), previous, 0).count()).isEqualTo(block);
    sent.join();
    System.arraycopy(model[0][previous], 0, model[1][rank], 0, block);
    check();
  }

  private void check() {
    memory[0].check(model[0][rank], what);
    memory[1].check(model[1][rank], what);
  }

  /** Returns a random collective, having applied it to the model. */
  private Op<?> nextCollective() {
    int source = shared.nextInt(2);
    int root = shared.nextInt(RANKS);
    int[][] from = model[source];
    int[][] to = model[1 - source];
    Tensor in = memory[source].tensor();
    Tensor out = memory[1 - source].tensor();
    int[] sum = new int[block * RANKS];
    Arrays.setAll(sum, index -> from[0][index] + from[1][index] + from[2][index]);
    return switch (shared.nextInt(9)) {
      case 0 -> {
        Arrays.setAll(from, _ -> from[root].clone());
        yield Op.broadcast(in, root);
      }
      case 1 -> {
        from[root] = sum;
        yield Op.reduce(in, SUM, root);
      }
      case 2 -> {
        Arrays.setAll(from, _ -> sum.clone());
        yield Op.allReduce(in, SUM);
      }
      case 3 -> {
        ranks().forEach(each -> move(from[each], 0, to[root], each));
        yield Op.gather(in.slice(0, block), out, root);
      }
      case 4 -> {
        ranks().forEach(each -> move(from[root], each, to[each], 0));
        yield Op.scatter(in, out.slice(0, block), root);
      }
      case 5 -> {
        ranks().forEach(i -> ranks().forEach(j -> move(from[i], i, from[j], i)));
        yield Op.allGather(in.slice((long) rank * block, block), in);
      }
      case 6 -> {
        ranks().forEach(each -> move(sum, each, from[each], each));
        yield Op.reduceScatter(in, in.slice((long) rank * block, block), SUM);
      }
      case 7 -> {
        ranks().forEach(each -> move(sum, each, to[each], 0));
        yield Op.reduceScatter(in, out.slice(0, block), SUM);
      }
      default -> {
        ranks().forEach(i -> ranks().forEach(j -> move(from[i], j, to[j], i)));
        yield Op.allToAll(in, out);
      }
    };
  }

  /** Fails a call that is under way, and at once reuses its memory, which must then stay put. */
  private void failIn(Group world, int how) {
    world.barrier();
    Tensor tensor = memory[0].tensor();
    Op<Void> op = Op.allReduce(how == 3 && rank == 0 ? tensor.slice(0, 0) : tensor, SUM);
    boolean mismatch = how == 3 && block > 0;
    long delayMicros = shared.nextInt(3000);
    try (Plan plan = group.plan(op)) {
      if (rank != 0 || mismatch) {
        assertThat(catchThrowable(() -> repeatForEver(op, plan)))
            .as(what)
            .isInstanceOf(TuttiException.class);
      } else {
        CompletableFuture<Void> future = plan.submit(Long.MAX_VALUE);
        LockSupport.parkNanos(MICROSECONDS.toNanos(delayMicros));
        switch (how) {
          case 0 -> future.cancel(false);
          case 1 -> future = future.orTimeout(1, MICROSECONDS);
          default -> group.abort(new ArithmeticException());
        }
        assertThat(catchThrowable(future::join)).as(what).isNotNull();
      }
    } catch (TuttiException failedAlready) {
      // Another rank was quicker to fail the group than this one was to make its plan.
    }
    memory[0].check(memory[0].get(), what);
    memory[0].set(model[0][rank]);
    world.barrier();
    world.barrier();
    check();
  }

  private void repeatForEver(Op<Void> op, Plan plan) throws Throwable {
    for (int way = own.nextInt(3); ; ) {
      switch (way) {
        case 0 -> group.run(op);
        case 1 -> plan.run(Long.MAX_VALUE);
        default -> {
          Throwable failure = group.submit(op).handle((_, thrown) -> thrown).join();
          if (failure != null) {
            throw failure instanceof CompletionException ? failure.getCause() : failure;
          }
        }
      }
    }
  }

  private void move(int[] from, int fromBlock, int[] to, int toBlock) {
    System.arraycopy(from, fromBlock * block, to, toBlock * block, block);
  }

  private static IntStream ranks() {
    return IntStream.range(0, RANKS);
  }
}
