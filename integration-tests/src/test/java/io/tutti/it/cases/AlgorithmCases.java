package io.tutti.it.cases;

import io.tutti.Cluster;
import io.tutti.DType;
import io.tutti.Device;
import io.tutti.Job;
import io.tutti.ReduceOp;
import io.tutti.internal.spi.Kind;
import java.util.Collection;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/** Holds collectives to the {@link Model}, with whichever algorithms the workers choose. */
public final class AlgorithmCases {
  /** Groups of these sizes leave a tree incomplete. */
  public static final List<Integer> SIZES = List.of(1, 3, 5, 6, 7);

  private static final int FOLDS_PER_OPERATION = 8;
  private static final List<ReduceOp> ROUNDING =
      List.of(ReduceOp.SUM, ReduceOp.AVG, ReduceOp.PRODUCT);

  private AlgorithmCases() {}

  /** Returns the checks of these collectives. */
  public static List<Case> of(Collection<Kind> kinds, List<Integer> sizes, long seed) {
    return List.of(
        new Case("every-root", (cluster, device) -> everyRoot(cluster, device, kinds, sizes, seed)),
        new Case("left-fold", (cluster, device) -> leftFold(cluster, device, kinds, seed)));
  }

  /** Returns a check of every collective on so many ranks, whose floats show a wrong order. */
  public static Case everyCollective(int size) {
    return new Case(
        "every-collective",
        (cluster, device) -> {
          SplittableRandom random = new SplittableRandom(size);
          try (Job job = Case.newJob(cluster, size)) {
            for (Kind kind : Stream.of(Kind.values()).filter(Kind::collective).toList()) {
              for (DType type : Model.FLOATS) {
                for (int count : new int[] {5, random.nextInt(40_000, 60_000)}) {
                  ReduceOp reduction = ROUNDING.get(random.nextInt(ROUNDING.size()));
                  int root = random.nextInt(size);
                  check(
                      job,
                      device,
                      new Collective(kind, type, count, reduction, root, size),
                      random);
                }
              }
            }
          }
        });
  }

  /** Counts that the group's size does not divide, at sizes that are no power of two. */
  private static void everyRoot(
      Cluster cluster, Device device, Collection<Kind> kinds, List<Integer> sizes, long seed) {
    SplittableRandom random = new SplittableRandom(seed);
    for (int size : sizes) {
      try (Job job = Case.newJob(cluster, size)) {
        for (int count : new int[] {1, size - 1, size + 1, 1_000_003}) {
          DType type = count > size + 1 ? DType.UINT8 : DType.INT32;
          for (Kind kind : kinds) {
            for (int root = 0; root < (Collective.isRooted(kind) ? size : 1); root++) {
              check(
                  job, device, new Collective(kind, type, count, ReduceOp.SUM, root, size), random);
            }
          }
        }
      }
    }
  }

  /** Inexact floats, on which any other order or any extra rounding gives other bits. */
  private static void leftFold(Cluster cluster, Device device, Collection<Kind> kinds, long seed) {
    SplittableRandom random = new SplittableRandom(seed);
    for (int size : new int[] {3, 4, random.nextInt(5, 10)}) {
      try (Job job = Case.newJob(cluster, size)) {
        for (Kind kind : kinds.stream().filter(Collective::reduces).toList()) {
          for (int i = 0; i < FOLDS_PER_OPERATION; i++) {
            DType type = Model.FLOATS.get(i % Model.FLOATS.size());
            int count = 16 + random.nextInt(1 << random.nextInt(4, 18));
            ReduceOp reduction = ROUNDING.get(random.nextInt(ROUNDING.size()));
            int root = random.nextInt(size);
            check(job, device, new Collective(kind, type, count, reduction, root, size), random);
          }
        }
      }
    }
  }

  private static void check(Job job, Device device, Collective call, SplittableRandom random) {
    List<byte[]> inputs =
        Model.each(call.size(), rank -> Model.random(call.type(), call.inCount(rank), random));
    List<byte[]> outputs = Model.outputs(call, inputs);
    job.run(
        world -> call.check(world, device, inputs.get(world.rank()), outputs.get(world.rank())));
  }
}
