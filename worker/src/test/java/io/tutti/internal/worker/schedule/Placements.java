package io.tutti.internal.worker.schedule;

import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/** Placements of ranks that each have a worker of their own, on hosts with CPUs to spare. */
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
    return of(IntStream.range(0, size).mapToObj(rank -> rank / onEach).toList());
  }

  static Placement roundRobin(int size, int hosts) {
    return of(IntStream.range(0, size).mapToObj(rank -> rank % hosts).toList());
  }

  static Placement withSizes(int... sizes) {
    return of(
        IntStream.range(0, sizes.length)
            .mapToObj(host -> Collections.nCopies(sizes[host], host))
            .flatMap(List::stream)
            .toList());
  }

  /** Takes a letter for each rank's host. */
  static Placement spelt(String hosts) {
    return of(hosts.chars().boxed().toList());
  }

  private static Placement of(List<?> hostOfRank) {
    return Placement.of(hostOfRank, 1, 16);
  }

  static int size(Placement where) {
    return where.startOf(where.runs());
  }
}
