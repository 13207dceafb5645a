package io.tutti.internal.worker.schedule;

import static io.tutti.internal.worker.schedule.CostModel.BETWEEN;
import static io.tutti.internal.worker.schedule.CostModel.WITHIN;

import io.tutti.internal.worker.link.transport.Medium;
import io.tutti.internal.worker.schedule.CostModel.Way;
import io.tutti.internal.worker.schedule.Schedule.From;
import io.tutti.internal.worker.schedule.Schedule.Offer;
import io.tutti.internal.worker.schedule.Schedule.Round;
import io.tutti.internal.worker.schedule.Schedule.Source;
import io.tutti.internal.worker.schedule.Schedule.Take;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.stream.IntStream;

/**
 * Times a collective by playing every rank's real schedule, message by message, on the network that
 * {@link CostModel} assumes. Each host has one full-duplex card, and nothing between the cards is a
 * bottleneck. A message too long to go unasked takes two latencies more.
 */
final class Playback {
  private final Placement where;
  private final List<Player> players;
  private final double[] sendsUntil;
  private final double[] receivesUntil;
  private final PriorityQueue<Player> ready =
      new PriorityQueue<>(Comparator.comparingDouble(player -> player.micros));

  private Playback(Algorithm algorithm, Collective call, Placement where) {
    this.where = where;
    sendsUntil = new double[where.hosts()];
    receivesUntil = new double[where.hosts()];
    players =
        IntStream.range(0, call.size())
            .mapToObj(rank -> new Player(rank, algorithm.schedule(call.problem(rank), where)))
            .toList();
  }

  /** Returns when the last rank finishes. */
  static double micros(Algorithm algorithm, Collective call, Placement where) {
    Playback playback = new Playback(algorithm, call, where);
    playback.ready.addAll(playback.players);
    while (!playback.ready.isEmpty()) {
      playback.ready.remove().move();
    }
    return playback.players.stream().mapToDouble(player -> player.micros).max().orElseThrow();
  }

  private final class Player {
    final int rank;
    final ArrayDeque<Round> rounds;
    final ArrayDeque<Offer> offers = new ArrayDeque<>();
    final ArrayDeque<Map.Entry<Source, Long>> reads = new ArrayDeque<>();
    final Map<Integer, ArrayDeque<Double>> arrivals = new HashMap<>();
    double micros;
    int awaited = -1;

    Player(int rank, Schedule schedule) {
      this.rank = rank;
      rounds = new ArrayDeque<>(schedule.rounds());
    }

    /** Does one thing, so that the cards are asked for in order of time. */
    void move() {
      if (!offers.isEmpty()) {
        send(offers.remove());
      } else if (!reads.isEmpty()) {
        if (!read(reads.element().getKey(), reads.element().getValue())) {
          return;
        }
        reads.remove();
      } else if (!rounds.isEmpty()) {
        Round round = rounds.remove();
        offers.addAll(round.offers());
        for (Take take : round.takes()) {
          take.sources().forEach(source -> reads.add(Map.entry(source, take.target().bytes())));
        }
      } else {
        return;
      }
      ready.add(this);
    }

    private void send(Offer offer) {
      Way way = wayTo(offer.peer());
      micros += way.overhead();
      double arrival = micros + way.latency();
      if (way.equals(BETWEEN)) {
        long bytes = offer.range().bytes();
        double asked = micros + (bytes > Medium.TCP.inlineBytes() ? 2 * way.latency() : 0);
        double wire = bytes / way.bytesPerMicro();
        int from = where.hostOf(rank);
        int to = where.hostOf(offer.peer());
        double start = Math.max(sendsUntil[from], asked);
        sendsUntil[from] = start + wire;
        receivesUntil[to] = Math.max(receivesUntil[to], start) + wire;
        arrival = receivesUntil[to] + way.latency();
      }
      Player reader = players.get(offer.peer());
      reader.arrivalsFrom(rank).add(arrival);
      if (reader.awaited == rank) {
        reader.awaited = -1;
        ready.add(reader);
      }
    }

    private boolean read(Source source, long bytes) {
      if (source instanceof From(int peer)) {
        if (arrivalsFrom(peer).isEmpty()) {
          awaited = peer;
          return false;
        }
        micros = Math.max(micros, arrivalsFrom(peer).remove()) + wayTo(peer).overhead();
      }
      micros += bytes / WITHIN.bytesPerMicro();
      return true;
    }

    private ArrayDeque<Double> arrivalsFrom(int peer) {
      return arrivals.computeIfAbsent(peer, _ -> new ArrayDeque<>(2));
    }

    private Way wayTo(int peer) {
      return where.hostOf(peer) == where.hostOf(rank) ? WITHIN : BETWEEN;
    }
  }
}
