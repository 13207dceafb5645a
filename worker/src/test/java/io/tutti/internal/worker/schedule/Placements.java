package io.tutti.internal.worker.schedule;

import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/** Placements of ranks that each have a worker of their own. */
final class Placements {
  private Placements() {}

  static Placement oneHost(int size) {
    return inBlocks(size, size);
  }

  static Placement apart(int size) {
    return inBlocks(size, 1);
  }

  /** The last host may have fewer. */
  static Placement inBlocks(int size, int onEach) {
    return Placement.of(IntStream.range(0, size).mapToObj(rank -> rank / onEach).toList(), 1);
  }

  static Placement roundRobin(int size, int hosts) {
    return Placement.of(IntStream.range(0, size).mapToObj(rank -> rank % hosts).toList(), 1);
  }

  static Placement withSizes(int... sizes) {
    return Placement.of(
        IntStream.range(0, sizes.length)
            .mapToObj(host -> Collections.nCopies(sizes[host], host))
            .flatMap(List::stream)
            .toList(),
        1);
  }

  /** Takes a letter for each rank's host. */
  static Placement spelt(String hosts) {
    return Placement.of(hosts.chars().boxed().toList(), 1);
  }

  static int size(Placement where) {
    return where.startOf(where.runs());
  }
}
