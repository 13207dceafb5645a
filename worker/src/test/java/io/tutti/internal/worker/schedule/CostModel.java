package io.tutti.internal.worker.schedule;

import io.tutti.internal.spi.Kind;
import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.schedule.Schedule.From;
import io.tutti.internal.worker.schedule.Schedule.Offer;
import io.tutti.internal.worker.schedule.Schedule.Round;
import io.tutti.internal.worker.schedule.Schedule.Take;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * Projects an allreduce's time across hosts, by playing every rank's real schedule.
 *
 * <p>Each host has one full-duplex link, and the network between them is never the bottleneck. A
 * message costs its sender and its receiver an overhead each, and arrives one latency after it has
 * left; one that must be pulled takes two latencies more. Folding is free.
 */
record CostModel(double latencyMicros, double overheadMicros, double bytesPerMicro) {
  /** Measured between two workers on TCP, as docs/performance.md describes. */
  static final CostModel MEASURED = new CostModel(2, 4, 3000);

  private static final Placement MANY_HOSTS = new Placement(false);

  /** Prints the projection. Arguments, if any: latency and overhead in us, and GB/s. */
  public static void main(String[] args) {
    CostModel model =
        args.length == 0
            ? MEASURED
            : new CostModel(
                Double.parseDouble(args[0]),
                Double.parseDouble(args[1]),
                Double.parseDouble(args[2]) * 1000);
    System.out.println("A projection, in milliseconds, for " + model);
    System.out.println("hosts      bytes  algorithm           Tutti       ring");
    for (int hosts : new int[] {8, 64, 256, 1024}) {
      for (long bytes : new long[] {1 << 10, 1 << 20, 128 << 20}) {
        Algorithm chosen = chosen(hosts, bytes);
        System.out.printf(
            Locale.ROOT,
            "%5d %10d  %-14s %10.3f %10.3f%n",
            hosts,
            bytes,
            chosen.label(),
            model.micros(chosen, hosts, bytes) / 1000,
            model.ringMicros(hosts, bytes) / 1000);
      }
    }
  }

  static Problem allReduce(int rank, int hosts, long bytes) {
    return new Problem(
        Kind.ALL_REDUCE, rank, hosts, 0, Float.BYTES, bytes / Float.BYTES, null, null, false);
  }

  static Algorithm chosen(int hosts, long bytes) {
    return Selection.parse("").choose(allReduce(0, hosts, bytes), MANY_HOSTS);
  }

  /** A ring takes 2(P-1) steps, each a message of S/P bytes that needs no pulling. */
  double ringMicros(int hosts, long bytes) {
    return 2.0 * (hosts - 1) * (latencyMicros + 2 * overheadMicros + bytes / bytesPerMicro / hosts);
  }

  /** Returns when the last rank finishes. */
  double micros(Algorithm algorithm, int hosts, long bytes) {
    List<Host> all =
        IntStream.range(0, hosts)
            .mapToObj(rank -> algorithm.schedule(allReduce(rank, hosts, bytes), MANY_HOSTS))
            .map(schedule -> new Host(new ArrayDeque<>(schedule.rounds())))
            .toList();
    while (all.stream().anyMatch(host -> !host.rounds.isEmpty())) {
      for (int rank = 0; rank < hosts; rank++) {
        play(rank, all);
      }
    }
    return all.stream().mapToDouble(host -> host.micros).max().orElseThrow();
  }

  private void play(int rank, List<Host> all) {
    Host host = all.get(rank);
    Round round = host.rounds.peek();
    if (round == null) {
      return;
    }
    if (!host.offered) {
      host.offered = true;
      double wireFree = host.micros;
      host.roundStart = host.micros;
      for (Offer offer : round.offers()) {
        long bytes = offer.range().bytes();
        host.micros += overheadMicros;
        wireFree = Math.max(wireFree, host.micros) + bytes / bytesPerMicro;
        double arrival = wireFree + latencyMicros * (bytes > Medium.TCP.inlineBytes() ? 3 : 1);
        all.get(offer.peer()).inbox(rank).add(new Arrival(arrival, bytes));
      }
    }
    List<ArrayDeque<Arrival>> inboxes =
        round.takes().stream()
            .map(Take::sources)
            .flatMap(List::stream)
            .filter(From.class::isInstance)
            .map(source -> host.inbox(((From) source).peer()))
            .toList();
    if (inboxes.stream().noneMatch(ArrayDeque::isEmpty)) {
      double wireFree = host.roundStart;
      for (Arrival arrival : inboxes.stream().map(ArrayDeque::remove).sorted().toList()) {
        wireFree = Math.max(wireFree + arrival.bytes / bytesPerMicro, arrival.micros);
        host.micros = Math.max(host.micros, wireFree) + overheadMicros;
      }
      host.rounds.remove();
      host.offered = false;
    }
  }

  private record Arrival(double micros, long bytes) implements Comparable<Arrival> {
    @Override
    public int compareTo(Arrival other) {
      return Double.compare(micros, other.micros);
    }
  }

  private static final class Host {
    final ArrayDeque<Round> rounds;
    final Map<Integer, ArrayDeque<Arrival>> inboxes = new HashMap<>();
    double micros;
    double roundStart;
    boolean offered;

    Host(ArrayDeque<Round> rounds) {
      this.rounds = rounds;
    }

    ArrayDeque<Arrival> inbox(int sender) {
      return inboxes.computeIfAbsent(sender, rank -> new ArrayDeque<>(2));
    }
  }
}
