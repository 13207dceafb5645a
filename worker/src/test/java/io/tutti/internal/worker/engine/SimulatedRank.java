package io.tutti.internal.worker.engine;

import io.tutti.DType;
import io.tutti.internal.spi.RankBackend;
import io.tutti.internal.worker.engine.GuardedRange.Home;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.List;
import java.util.random.RandomGenerator;

/** An application's rank: its memory, and a thread for each of its groups. */
final class SimulatedRank {
  /** What memory a rank may use. */
  private static final List<List<Home>> HABITS =
      List.of(
          List.of(Home.TENSOR),
          List.of(Home.values()),
          List.of(Home.ARRAY),
          List.of(Home.ARRAY, Home.HEAP_BUFFER, Home.DIRECT_BUFFER, Home.ADDRESS));

  final int worldRank;
  final SimulatedWorker worker;
  final RankBackend backend;
  final List<SimulatedMember> members = new ArrayList<>();

  int life;

  /** Whether it expects another group when it has left those that it has. */
  boolean stays;

  private final Arena arena;
  private final RandomGenerator random;
  private final List<Home> homes;

  /** The memory of calls that have ended. */
  private final List<GuardedRange> retired = new ArrayList<>();

  private boolean ended;

  SimulatedRank(int worldRank, SimulatedWorker worker, Arena arena, RandomGenerator random) {
    this.worldRank = worldRank;
    this.worker = worker;
    this.arena = arena;
    this.random = random;
    homes = HABITS.get(random.nextInt(HABITS.size()));
    backend = worker.engine.attach("simulated", worldRank, worldRank + 1);
  }

  boolean hasEnded() {
    return ended || worker.host.isDead();
  }

  /** Does what its application would do next, and returns whether there was anything. */
  boolean step(long nowNanos) {
    if (ended) {
      return false;
    }
    boolean moved = false;
    boolean allLeft = true;
    for (SimulatedMember member : members) {
      moved |= member.step(nowNanos);
      allLeft &= member.hasLeft();
    }
    if (allLeft && !stays) {
      end(backend::close);
    }
    return moved;
  }

  GuardedRange allocate(DType type, byte[] contents) {
    Home home = homes.get(random.nextInt(homes.size()));
    return new GuardedRange(home, backend, type, contents, arena, random);
  }

  /** Overwrites memory whose call has ended. It is then watched, or else freed for another call. */
  void retire(GuardedRange range) {
    range.scribble();
    if (isTensor(range) && random.nextInt(4) == 0) {
      range.span.buffer().close();
    } else {
      retired.add(range);
    }
  }

  /** Loses its client, while its worker lives on. */
  void crash() {
    if (!ended) {
      end(() -> backend.fail("its client is gone"));
    }
  }

  private void end(Runnable ending) {
    retired.stream().filter(SimulatedRank::isTensor).forEach(GuardedRange::checkUntouched);
    ended = true;
    ending.run();
  }

  /** Checks the memory that outlives the rank. Its tensors were checked before they were freed. */
  void checkOwnMemory() {
    retired.stream().filter(range -> !isTensor(range)).forEach(GuardedRange::checkUntouched);
  }

  private static boolean isTensor(GuardedRange range) {
    return range.home == Home.TENSOR;
  }
}
