package io.tutti.it.cases;

import static io.tutti.it.cases.Case.newJob;
import static io.tutti.it.cases.Case.onRanks;

import io.tutti.Cluster;
import io.tutti.DType;
import io.tutti.Device;
import io.tutti.Group;
import io.tutti.Job;
import io.tutti.Op;
import io.tutti.RankFailedException;
import io.tutti.Receipt;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Tags, outstanding operations, subgroups, threads and jobs that must not disturb each other. */
public final class MessageCases {
  private static final Duration POLL_LIMIT = Duration.ofMinutes(1);

  private MessageCases() {}

  public static List<Case> all() {
    return List.of(
        new Case("tags-out-of-order", MessageCases::tagsOutOfOrder),
        new Case("large-exchange", MessageCases::largeExchange),
        new Case("polled-future", MessageCases::polledFuture),
        new Case("disjoint-subgroups", MessageCases::disjointSubgroups),
        new Case("thread-per-group", MessageCases::threadPerGroup),
        new Case("one-of-nine-jobs-fails", (cluster, device) -> nineJobs(cluster, device, true)),
        new Case("one-of-nine-jobs-closes", (cluster, device) -> nineJobs(cluster, device, false)));
  }

  private static void tagsOutOfOrder(Cluster cluster, Device device) {
    onRanks(
        cluster,
        2,
        world -> {
          for (int count : new int[] {1, 1 << 18}) {
            Tensor first = world.allocate(device, DType.FLOAT32, count);
            Tensor second = world.allocate(device, DType.FLOAT32, count);
            if (world.rank() == 0) {
              CompletableFuture.allOf(
                      world.submit(Op.send(first.fill(10), 1, 1)),
                      world.submit(Op.send(second.fill(20), 1, 2)))
                  .join();
            } else {
              Expect.equal(world.recv(second, 0, 2), new Receipt(0, 2, count), "the first receipt");
              Expect.equal(world.recv(first, 0, 1), new Receipt(0, 1, count), "the last receipt");
            }
            Expect.all(first.toFloatArray(), 10, "tag 1");
            Expect.all(second.toFloatArray(), 20, "tag 2");
          }
        });
  }

  private static void largeExchange(Cluster cluster, Device device) {
    onRanks(
        cluster,
        2,
        world -> {
          int peer = 1 - world.rank();
          Tensor sent = world.allocate(device, DType.UINT8, 256 << 20);
          Tensor received = world.allocate(device, DType.UINT8, 256 << 20);
          new Stripes(residue -> residue + world.rank()).writeTo(sent);
          Stripes peers = new Stripes(residue -> residue + peer);
          List<Op<?>> sendFirst = List.of(Op.send(sent, peer, 0), Op.recv(received, peer, 0));
          for (List<Op<?>> ops : List.of(sendFirst, sendFirst.reversed())) {
            received.fill(0);
            CompletableFuture.allOf(world.submit(ops.get(0)), world.submit(ops.get(1))).join();
            peers.expectIn(received, "rank " + world.rank());
          }
        });
  }

  private static void polledFuture(Cluster cluster, Device device) {
    try (Job job = newJob(cluster, 2)) {
      List<Tensor> tensors = job.map(world -> world.allocate(device, DType.FLOAT32, 100));
      CompletableFuture<Receipt> receipt = job.rank(0).submit(Op.recv(tensors.get(0), 1, 3));
      Expect.equal(receipt.isDone(), false, "done before the send");
      job.rank(1).send(tensors.get(1).fill(7), 0, 3);
      long deadline = System.nanoTime() + POLL_LIMIT.toNanos();
      while (!receipt.isDone() && System.nanoTime() - deadline < 0) {
        Thread.yield();
      }
      Expect.equal(receipt.getNow(null), new Receipt(1, 3, 100), "the receipt");
      Expect.all(tensors.get(0).toFloatArray(), 7, "the message");
    }
  }

  private static void disjointSubgroups(Cluster cluster, Device device) {
    onRanks(
        cluster,
        4,
        world -> {
          boolean outer = world.rank() % 3 == 0;
          Tensor tensor = world.allocate(device, DType.FLOAT32, 1).fill(Math.pow(10, world.rank()));
          try (Group pair = outer ? world.subgroup(0, 3) : world.subgroup(1, 2)) {
            pair.allReduce(tensor, ReduceOp.SUM);
          }
          Expect.all(tensor.toFloatArray(), outer ? 1001 : 110, "rank " + world.rank());
        });
  }

  private static void threadPerGroup(Cluster cluster, Device device) {
    // A client cannot map a GPU's tensor, so there each fill and each check is a remote call.
    int rounds = device.isCuda() ? 1_000 : 10_000;
    onRanks(
        cluster,
        2,
        world -> {
          Group second = world.duplicate();
          try (ExecutorService helper = Executors.newSingleThreadExecutor()) {
            Future<?> messages = helper.submit(() -> exchangeMessages(second, device, rounds));
            sumRounds(world, device, 0, rounds);
            messages.get();
          }
        });
  }

  private static void exchangeMessages(Group pair, Device device, int rounds) {
    Tensor tensor = pair.allocate(device, DType.FLOAT32, 9);
    int peer = 1 - pair.rank();
    for (int round = 0; round < rounds; round++) {
      if (round % 2 == pair.rank()) {
        pair.send(tensor.fill(-round), peer, round);
      } else {
        Expect.equal(pair.recv(tensor, peer, Group.ANY_TAG).tag(), round, "the tag");
        Expect.all(tensor.toFloatArray(), (float) -round, "the message");
      }
    }
  }

  private static void sumRounds(Group pair, Device device, int base, int rounds) {
    Tensor tensor = pair.allocate(device, DType.FLOAT32, 9);
    for (int round = base; round < base + rounds; round++) {
      pair.allReduce(tensor.fill(round + pair.rank()), ReduceOp.SUM);
      Expect.all(tensor.toFloatArray(), 2 * round + 1f, "the sum");
    }
  }

  /** Each of eight jobs has an allreduce half made while the ninth ends. */
  private static void nineJobs(Cluster cluster, Device device, boolean fails) throws Exception {
    CountDownLatch running = new CountDownLatch(9);
    CountDownLatch ended = new CountDownLatch(1);
    try (ExecutorService drivers = Executors.newCachedThreadPool()) {
      List<Future<?>> others = new ArrayList<>();
      for (int index = 1; index < 9; index++) {
        int base = 1000 * index;
        others.add(drivers.submit(() -> outlive(cluster, device, base, running, ended)));
      }
      try {
        endInMidCall(newJob(cluster, 2), fails, running);
      } finally {
        ended.countDown();
      }
      for (Future<?> other : others) {
        other.get();
      }
    }
  }

  private static void outlive(
      Cluster cluster, Device device, int base, CountDownLatch running, CountDownLatch ended) {
    try (Job job = newJob(cluster, 2)) {
      job.run(
          world -> {
            sumRounds(world, device, base, 20);
            if (world.rank() == 0) {
              running.countDown();
              ended.await();
            }
            sumRounds(world, device, base, 20);
          });
    } finally {
      running.countDown();
    }
  }

  private static void endInMidCall(Job job, boolean fails, CountDownLatch running)
      throws InterruptedException {
    CompletableFuture<?> unmatched;
    try (job) {
      unmatched = job.rank(0).submit(Op.barrier());
      running.countDown();
      running.await();
      if (fails) {
        job.rank(1).abort(new IllegalStateException("planned"));
        Throwable thrown = unmatched.handle((none, cause) -> cause).join();
        Expect.equal(thrown instanceof RankFailedException, true, "a failed rank: " + thrown);
      }
    }
    Expect.equal(unmatched.handle((none, cause) -> cause != null).join(), true, "the call failed");
  }
}
