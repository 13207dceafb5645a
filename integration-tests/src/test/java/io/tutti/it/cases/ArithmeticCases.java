package io.tutti.it.cases;

import static io.tutti.it.cases.Case.newJob;
import static io.tutti.it.cases.Case.onRanks;

import com.google.common.collect.Collections2;
import io.tutti.Cluster;
import io.tutti.DType;
import io.tutti.Device;
import io.tutti.Job;
import io.tutti.Nested;
import io.tutti.Op;
import io.tutti.Plan;
import io.tutti.ReduceOp;
import io.tutti.Tensor;
import io.tutti.TensorLists;
import io.tutti.internal.spi.Kind;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Rounding, order, wrapping and odd sizes: results that other libraries have got wrong. */
public final class ArithmeticCases {
  /** Needs 4 GiB on the workers, so it is apart from the others. */
  public static final Case PAST_TWO_GIB = new Case("past-two-gib", ArithmeticCases::pastTwoGib);

  /** The same size with one writing and one reading, which take most of a remote client's time. */
  public static final Case SEND_PAST_TWO_GIB =
      new Case("send-past-two-gib", ArithmeticCases::sendPastTwoGib);

  private static final long HUGE_COUNT = (1L << 31) + 5;

  private ArithmeticCases() {}

  public static List<Case> all() {
    return List.of(
        new Case("bfloat16-rounds-once", ArithmeticCases::bfloat16RoundsOnce),
        new Case("float16-average", ArithmeticCases::float16Average),
        new Case("rank-order", ArithmeticCases::rankOrder),
        new Case("nan-wins", ArithmeticCases::nanWins),
        new Case("int16-wraps", ArithmeticCases::int16Wraps),
        new Case("int64-average", ArithmeticCases::int64Average),
        new Case("reduce-changes-the-root", ArithmeticCases::reduceChangesTheRoot),
        new Case("no-elements", ArithmeticCases::noElements),
        new Case("byte-buffers", ArithmeticCases::byteBuffers));
  }

  private static void bfloat16RoundsOnce(Cluster cluster, Device device) {
    onRanks(
        cluster,
        5,
        world -> {
          float[] values = {1, 1, 1, 1, 1};
          values[world.rank()] = 256;
          Tensor tensor = world.allocate(device, DType.BFLOAT16, 5).copyFrom(values);
          world.allReduce(tensor, ReduceOp.SUM);
          Expect.all(tensor.toFloatArray(), 260, "the sum");
        });
  }

  private static void float16Average(Cluster cluster, Device device) {
    float[] extremes = {60000, 0x1p-24f};
    onRanks(
        cluster,
        4,
        world -> {
          Tensor tensor = world.allocate(device, DType.FLOAT16, 2).copyFrom(extremes);
          world.allReduce(tensor, ReduceOp.AVG);
          Expect.equal(tensor.toFloatArray(), extremes, "the average");
        });
  }

  private static void rankOrder(Cluster cluster, Device device) {
    double[] values = {1e8, 1, -1e8, 1};
    try (Job job = newJob(cluster, 4)) {
      for (int count : new int[] {1, 1 << 20}) {
        List<Tensor> tensors = job.map(world -> world.allocate(device, DType.FLOAT32, count));
        byte[] ones = Expect.bytesOf(tensors.getFirst().fill(1.0));
        for (List<Integer> arrivals : Collections2.permutations(List.of(0, 1, 2, 3))) {
          arrivals.forEach(rank -> tensors.get(rank).fill(values[rank]));
          arrivals.stream()
              .map(rank -> job.rank(rank).submit(Op.allReduce(tensors.get(rank), ReduceOp.SUM)))
              .toList()
              .forEach(CompletableFuture::join);
          tensors.forEach(tensor -> Expect.holds(tensor, ones, "arriving as " + arrivals));
        }
      }
    }
  }

  private static void nanWins(Cluster cluster, Device device) {
    onRanks(
        cluster,
        4,
        world -> {
          for (DType type : Model.FLOATS) {
            for (int count : new int[] {1, 1024}) {
              Tensor tensor = world.allocate(device, type, count);
              for (ReduceOp op : List.of(ReduceOp.MIN, ReduceOp.MAX)) {
                for (int holder = 0; holder < 4; holder++) {
                  tensor.fill(world.rank() == holder ? Double.NaN : world.rank() + 1.0);
                  world.allReduce(tensor, op);
                  Expect.all(floats(tensor), Float.NaN, type + " " + op + ", NaN on " + holder);
                }
              }
            }
          }
        });
  }

  private static float[] floats(Tensor tensor) {
    if (tensor.dtype() != DType.FLOAT64) {
      return tensor.toFloatArray();
    }
    double[] wide = tensor.toDoubleArray();
    float[] narrow = new float[wide.length];
    for (int i = 0; i < wide.length; i++) {
      narrow[i] = (float) wide[i];
    }
    return narrow;
  }

  private static void int16Wraps(Cluster cluster, Device device) {
    onRanks(
        cluster,
        2,
        world -> {
          for (int count : new int[] {1, 8, 33, 1025}) {
            Tensor tensor = world.allocate(device, DType.INT16, count).fill(16384);
            world.allReduce(tensor, ReduceOp.SUM);
            short[] expected = new short[count];
            Arrays.fill(expected, Short.MIN_VALUE);
            Expect.equal(tensor.toShortArray(), expected, "the sum");
          }
        });
  }

  private static void int64Average(Cluster cluster, Device device) {
    int size = 3;
    long[][] values = extremeLongs(4 * size, 3000);
    long[] mean = means(values, size);
    onRanks(
        cluster,
        size,
        world -> {
          IntFunction<Tensor> replica =
              index ->
                  world
                      .allocate(index == 2 ? Device.cpu() : device, DType.INT64, mean.length)
                      .copyFrom(values[index * size + world.rank()]);
          Tensor tensor = replica.apply(0);
          try (Nested nested = Nested.of(List.of(tensor)).allReduce(world, ReduceOp.AVG)) {
            Expect.equal(nested.tensor(0).toLongArray(), mean, "a container's mean");
          }
          world.allReduce(tensor, ReduceOp.AVG);
          Expect.equal(tensor.toLongArray(), mean, "a tensor's mean");
          long[] array = values[world.rank()].clone();
          world.allReduce(array, ReduceOp.AVG);
          Expect.equal(array, mean, "an array's mean");

          for (int count : new int[] {1, 2, 4}) {
            List<Tensor> replicas = Model.each(count, replica);
            try (Plan plan = world.plan(TensorLists.allReduceReplicas(replicas, ReduceOp.AVG))) {
              // The second run averages equal values, with the scratch that the first left.
              plan.run(2);
            }
            long[] expected = means(values, count * size);
            replicas.forEach(it -> Expect.equal(it.toLongArray(), expected, count + " replicas"));
          }
        });
  }

  /** Returns rows whose columns lie near one edge, near several, or anywhere. */
  private static long[][] extremeLongs(int rows, int columns) {
    long[] edges = {Long.MIN_VALUE, Long.MAX_VALUE, 5_000_000_000_000_000_000L, -1L << 62, 0};
    SplittableRandom random = new SplittableRandom(1);
    long[][] values = new long[rows][columns];
    for (int column = 0; column < columns; column++) {
      long common = edges[random.nextInt(edges.length)];
      int spread = 1 << random.nextInt(8);
      for (long[] row : values) {
        row[column] =
            switch (column % 4) {
              case 0 -> common ^ random.nextInt(spread);
              case 1 -> common + random.nextInt(-spread, spread);
              case 2 -> edges[random.nextInt(edges.length)] ^ random.nextInt(spread);
              default -> random.nextLong();
            };
      }
    }
    return values;
  }

  private static long[] means(long[][] values, int rows) {
    return IntStream.range(0, values[0].length)
        .mapToLong(
            i -> Model.mean(Arrays.stream(values, 0, rows).mapToLong(row -> row[i]).toArray()))
        .toArray();
  }

  private static void reduceChangesTheRoot(Cluster cluster, Device device) {
    onRanks(
        cluster,
        3,
        world -> {
          for (int count : new int[] {1, 1 << 18}) {
            Tensor tensor = world.allocate(device, DType.FLOAT32, count).fill(1);
            world.reduce(tensor, ReduceOp.SUM, 0);
            world.barrier();
            Expect.all(tensor.toFloatArray(), world.rank() == 0 ? 3 : 1, "rank " + world.rank());
          }
        });
  }

  private static void noElements(Cluster cluster, Device device) {
    onRanks(
        cluster,
        4,
        world -> {
          byte[] none = {};
          for (Kind kind : Kind.values()) {
            if (kind.collective()) {
              new Collective(kind, DType.FLOAT32, 0, ReduceOp.SUM, 1, 4)
                  .check(world, device, none, none);
            }
          }
          Tensor empty = world.allocate(device, DType.FLOAT32, 0);
          world.run(Op.copy(empty, world.allocate(device, DType.FLOAT32, 0)));
          if (world.rank() % 2 == 0) {
            world.send(empty, world.rank() + 1, 0);
          } else {
            Expect.equal(world.recv(empty, world.rank() - 1, 0).count(), 0L, "the receipt");
          }
          Tensor ones = world.allocate(device, DType.FLOAT32, 3).fill(1);
          world.allReduce(ones, ReduceOp.SUM);
          Expect.all(ones.toFloatArray(), 4, "the sum after empty operations");
        });
  }

  private static void pastTwoGib(Cluster cluster, Device device) {
    Stripes once = new Stripes(residue -> residue);
    Stripes twice = new Stripes(residue -> 2 * residue);
    onRanks(
        cluster,
        2,
        world -> {
          Tensor tensor = world.allocate(device, DType.UINT8, HUGE_COUNT);
          // The bytes go out by send and come back by broadcast, so one reading checks both.
          if (world.rank() == 0) {
            once.writeTo(tensor);
            world.send(tensor, 1, 0);
            world.broadcast(tensor.fill(255), 1);
            once.expectIn(tensor, "after send and broadcast");
          } else {
            Expect.equal(world.recv(tensor, 0, 0).count(), tensor.count(), "the receipt");
            world.broadcast(tensor, 1);
          }
          world.allReduce(tensor, ReduceOp.SUM);
          twice.expectIn(tensor, "after allreduce, rank " + world.rank());
        });
  }

  private static void sendPastTwoGib(Cluster cluster, Device device) {
    Stripes stripes = new Stripes(residue -> residue);
    onRanks(
        cluster,
        2,
        world -> {
          Tensor tensor = world.allocate(device, DType.UINT8, HUGE_COUNT);
          if (world.rank() == 0) {
            stripes.writeTo(tensor);
            world.send(tensor, 1, 0);
          } else {
            world.recv(tensor, 0, 0);
            stripes.expectIn(tensor, "after send");
          }
        });
  }

  private static void byteBuffers(Cluster cluster, Device device) {
    byte[] padded = {9, 9, 9, 1, 2, 3, 4, 5, 6, 7, 8};
    byte[] whole = {0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 0, 0, 0};
    onRanks(
        cluster,
        2,
        world -> {
          ByteBuffer direct = ByteBuffer.allocateDirect(padded.length).put(0, padded);
          for (ByteBuffer source :
              List.of(
                  ByteBuffer.wrap(padded),
                  ByteBuffer.wrap(padded).asReadOnlyBuffer(),
                  direct.asReadOnlyBuffer(),
                  direct)) {
            Tensor tensor = world.allocate(device, DType.INT16, 9);
            Tensor slice = tensor.slice(3, 5);
            if (world.rank() == 0) {
              slice.write(1, source.order(ByteOrder.LITTLE_ENDIAN).position(3));
            }
            world.broadcast(slice, 0);
            Expect.holds(tensor, whole, source);

            ByteBuffer target = ByteBuffer.wrap(new byte[] {9, 9, 9, 0, 0, 0, 0, 0, 0, 0, 0});
            slice.read(1, target.order(ByteOrder.LITTLE_ENDIAN).position(3));
            Expect.equal(target.array(), padded, "what was read");
          }
          Tensor bytes = world.allocate(device, DType.UINT8, 4).fill(1);
          world.allReduce(bytes.slice(1, 2), ReduceOp.SUM);
          Expect.holds(bytes, new byte[] {1, 2, 2, 1}, "a sum at an odd byte");
        });
  }
}
