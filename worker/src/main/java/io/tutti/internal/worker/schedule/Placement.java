package io.tutti.internal.worker.schedule;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Interner;
import com.google.common.collect.Interners;
import com.google.common.collect.Multiset;
import com.google.common.primitives.ImmutableIntArray;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Where a group's members are. Every member must give the same answer.
 *
 * <p>A host is a set of ranks that share memory and a network card. A run is a longest stretch of
 * consecutive ranks on one host. Both are numbered by their first rank.
 */
public final class Placement {
  /** The ranks of a group on one worker share it, since it is as long as the group. */
  private static final Interner<Placement> KNOWN = Interners.newWeakInterner();

  private final int[] hostOf;
  private final List<ImmutableIntArray> hosts;

  /** Each run's first rank, and then the group's size. */
  private final int[] runStarts;

  private final int crowd;
  private final int cpus;

  private Placement(List<?> hostOfRank, int crowd, int cpus) {
    this.crowd = crowd;
    this.cpus = cpus;
    Map<Object, ImmutableIntArray.Builder> members = new LinkedHashMap<>();
    int size = hostOfRank.size();
    for (int rank = 0; rank < size; rank++) {
      members.computeIfAbsent(hostOfRank.get(rank), _ -> ImmutableIntArray.builder(1)).add(rank);
    }
    hosts = new ArrayList<>();
    hostOf = new int[size];
    for (ImmutableIntArray.Builder host : members.values()) {
      ImmutableIntArray ranks = host.build();
      ranks.forEach(rank -> hostOf[rank] = hosts.size());
      hosts.add(ranks);
    }
    runStarts =
        IntStream.rangeClosed(0, size)
            .filter(rank -> rank == 0 || rank == size || hostOf[rank] != hostOf[rank - 1])
            .toArray();
  }

  /**
   * Takes anything that names each rank's host.
   *
   * @param crowd the most ranks that share a worker
   * @param cpus the fewest that a worker may use
   */
  public static Placement of(List<?> hostOfRank, int crowd, int cpus) {
    return KNOWN.intern(new Placement(hostOfRank, crowd, cpus));
  }

  public boolean oneHost() {
    return hosts() == 1;
  }

  int hosts() {
    return hosts.size();
  }

  int hostOf(int rank) {
    return hostOf[rank];
  }

  /** Returns a host's ranks, in order. */
  ImmutableIntArray ranksOn(int host) {
    return hosts.get(host);
  }

  int mostOnAHost() {
    return hosts.stream().mapToInt(ImmutableIntArray::length).max().orElseThrow();
  }

  int fewestOnAHost() {
    return hosts.stream().mapToInt(ImmutableIntArray::length).min().orElseThrow();
  }

  int crowd() {
    return crowd;
  }

  int cpus() {
    return cpus;
  }

  int runs() {
    return runStarts.length - 1;
  }

  int runOf(int rank) {
    int found = Arrays.binarySearch(runStarts, rank);
    return found >= 0 ? found : -found - 2;
  }

  /** Returns a run's first rank or, just past the last run, the group's size. */
  int startOf(int run) {
    return runStarts[run];
  }

  int shortestRun() {
    return IntStream.range(0, runs())
        .map(run -> startOf(run + 1) - startOf(run))
        .min()
        .orElseThrow();
  }

  int mostRunsOnAHost() {
    Multiset<Integer> runs = HashMultiset.create();
    IntStream.range(0, runs()).forEach(run -> runs.add(hostOf(startOf(run))));
    return runs.entrySet().stream().mapToInt(Multiset.Entry::getCount).max().orElseThrow();
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Placement that
        && crowd == that.crowd
        && cpus == that.cpus
        && Arrays.equals(hostOf, that.hostOf);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(hostOf);
  }

  @Override
  public String toString() {
    return "hosts " + hosts;
  }
}
