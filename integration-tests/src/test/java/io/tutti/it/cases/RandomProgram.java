package io.tutti.it.cases;

import io.tutti.Cluster;
import io.tutti.Device;
import io.tutti.Group;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.BiConsumer;

/** A program drawn from a seed: on each rank, a few threads that each follow a {@link Track}. */
public final class RandomProgram {
  /** The last two are just past where the algorithms for few ranks end. */
  private static final int[] SIZES = {2, 3, 4, 5, 2, 9, 3, 17};

  private RandomProgram() {}

  /** Consecutive seeds go through all the job sizes. */
  public static Case of(int seed) {
    return new Case("random-program-" + seed, (cluster, device) -> run(cluster, device, seed));
  }

  private static void run(Cluster cluster, Device device, int seed) {
    int size = SIZES[Math.floorMod(seed, SIZES.length)];
    List<Track> tracks = tracks(size, seed);
    Case.onRanks(
        cluster,
        size,
        world ->
            follow(
                world,
                tracks,
                (track, groups) ->
                    track.follow(
                        world, groups, (type, count) -> world.allocate(device, type, count))));
  }

  static List<Track> tracks(int size, int seed) {
    SplittableRandom random = new SplittableRandom(seed);
    List<SplittableRandom> draws = Model.each(random.nextInt(1, 4), _ -> random.split());
    return draws.parallelStream().map(draw -> new Track(size, draw)).toList();
  }

  /** Gives each track its groups and a thread. */
  static void follow(Group world, List<Track> tracks, BiConsumer<Track, List<Group>> follower) {
    List<List<Group>> groups = tracks.stream().map(track -> track.groups(world)).toList();
    try (ExecutorService threads = Executors.newCachedThreadPool()) {
      Model.each(
              tracks.size(),
              index ->
                  CompletableFuture.runAsync(
                      () -> follower.accept(tracks.get(index), groups.get(index)), threads))
          .forEach(CompletableFuture::join);
    }
  }
}
